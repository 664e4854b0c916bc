"""A stand-in for nvidia-smi, which refuses the simulator. It knows only the queries that the check makes."""

import argparse
import ctypes
import os
from ctypes import c_uint, c_ulonglong

from simulated_card import ask, card_memory

CARD = int(os.environ["REHEARSAL_CARD"])
MIB = 1 << 20
# The planted fault.
EXCESS_MIB = int(os.environ["REHEARSAL_EXCESS_MIB"])


class Process(ctypes.Structure):
    _fields_ = (("pid", c_uint), ("used", c_ulonglong), ("instances", c_uint * 2))


def watts():
    return f"{ask('nvmlDeviceGetPowerUsage', CARD, c_uint()).value / 1000:.2f}"


FIELDS = {
    "memory.total": lambda: card_memory(CARD).total // MIB,
    "memory.used": lambda: card_memory(CARD).used // MIB + EXCESS_MIB,
    "utilization.gpu": lambda: ask("nvmlDeviceGetUtilizationRates", CARD, (c_uint * 2)())[0],
    "power.draw": watts,
    "power.draw.instant": watts,
}

parser = argparse.ArgumentParser()
parser.add_argument("--id", required=True)
parser.add_argument("--format", required=True, choices=["csv,noheader,nounits"])
parser.add_argument("--query-gpu")
parser.add_argument("--query-compute-apps", choices=["pid,used_memory"])
arguments = parser.parse_args()

if arguments.query_gpu:
    print(", ".join(str(FIELDS[field]()) for field in arguments.query_gpu.split(",")))
else:
    processes = (Process * 64)()
    count = ask("nvmlDeviceGetComputeRunningProcesses_v2", CARD, c_uint(len(processes)), processes)
    for process in processes[: count.value]:
        print(f"{process.pid}, {process.used // MIB}")
