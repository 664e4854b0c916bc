"""One full sample through a Python peer. Arguments: pynvml or gpustat; seconds."""

import json
import sys
import time
from collections.abc import Callable

import pynvml as nv


def read_card(handle: object) -> tuple[object, ...]:
    """The same driver calls as a snapshot, without the processes' names, parents or CPU use."""
    try:
        busy = nv.nvmlDeviceGetProcessUtilization(handle, 0)
    except nv.NVMLError_NotFound:
        busy = []
    return (
        nv.nvmlDeviceGetMemoryInfo(handle, nv.nvmlMemory_v2),
        nv.nvmlDeviceGetUtilizationRates(handle),
        nv.nvmlDeviceGetPowerUsage(handle),
        nv.nvmlDeviceGetEnforcedPowerLimit(handle),
        nv.nvmlDeviceGetTotalEnergyConsumption(handle),
        nv.nvmlDeviceGetTemperatureV(handle, nv.NVML_TEMPERATURE_GPU),
        nv.nvmlDeviceGetClockInfo(handle, nv.NVML_CLOCK_SM),
        nv.nvmlDeviceGetClockInfo(handle, nv.NVML_CLOCK_MEM),
        nv.nvmlDeviceGetCurrentClocksEventReasons(handle),
        nv.nvmlDeviceGetCurrPcieLinkWidth(handle),
        nv.nvmlDeviceGetComputeRunningProcesses(handle),
        nv.nvmlDeviceGetGraphicsRunningProcesses(handle),
        nv.nvmlDeviceGetMPSComputeRunningProcesses(handle),
        busy,
    )


def sampler_for(peer: str) -> Callable[[], object]:
    if peer == "gpustat":
        import gpustat

        return lambda: gpustat.new_query()
    nv.nvmlInit()
    handles = [nv.nvmlDeviceGetHandleByIndex(index) for index in range(nv.nvmlDeviceGetCount())]
    return lambda: [read_card(handle) for handle in handles]


sample = sampler_for(sys.argv[1])
sample()
calls, started, end = 0, time.process_time(), time.monotonic() + float(sys.argv[2])
while time.monotonic() < end:
    sample()
    calls += 1
print(json.dumps({"cpuUs": (time.process_time() - started) * 1e6 / calls}))
