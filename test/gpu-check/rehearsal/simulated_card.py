"""The simulator's library, for the stand-in nvidia-smi."""

import ctypes
import os
from ctypes import byref, c_uint, c_ulonglong

library = ctypes.CDLL(os.environ["GPUSCOPE_NVML"])
library.nvmlInit_v2()


class Memory(ctypes.Structure):
    _fields_ = [("version", c_uint)] + [(name, c_ulonglong) for name in ("total", "reserved", "free", "used")]


def ask(function, index, *answers):
    handle = ctypes.c_void_p()
    result = library.nvmlDeviceGetHandleByIndex_v2(index, byref(handle))
    result = result or getattr(library, function)(handle, *map(byref, answers))
    if result != 0:
        raise RuntimeError(f"The simulator answered {function} with {result}.")
    return answers[0]


def card_memory(index):
    return ask("nvmlDeviceGetMemoryInfo_v2", index, Memory(version=2 << 24 | ctypes.sizeof(Memory)))
