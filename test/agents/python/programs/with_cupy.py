"""Allocates on the second card alone, after giving the agent time to start CUDA too soon."""

import ctypes
import json
import time

import cupy

time.sleep(0.3)
cupy.cuda.Device(1).use()
kept = cupy.empty(5 * 2**20, dtype=cupy.uint8)
cupy.empty(3 * 2**20, dtype=cupy.uint8)
time.sleep(0.3)

contexts = []
for card in (0, 1):
    flags, active = ctypes.c_uint(), ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxGetState(card, ctypes.byref(flags), ctypes.byref(active))
    contexts.append(active.value)
print(json.dumps(contexts))
