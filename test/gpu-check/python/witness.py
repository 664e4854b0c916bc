"""Reads one card through NVIDIA's own bindings, and shares no code with gpuscope. It only ever reads."""

import importlib
import importlib.util
import sys
import time

from serve import serve

nvml = None
card = None


def start(uuid, module_path):
    global nvml, card
    if module_path:
        spec = importlib.util.spec_from_file_location("pynvml", module_path)
        nvml = sys.modules["pynvml"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(nvml)
    else:
        nvml = importlib.import_module("pynvml")
    nvml.nvmlInit()
    card = nvml.nvmlDeviceGetHandleByUUID(uuid)
    return {"exclusive": bool(attempt(lambda: nvml.nvmlDeviceGetComputeMode(card)))}


def attempt(*readers):
    """The first answer, or None. Old drivers lack calls, and old bindings lack names."""
    for reader in readers:
        try:
            return reader()
        except Exception:
            pass
    return None


def memory():
    return attempt(
        lambda: nvml.nvmlDeviceGetMemoryInfo(card, version=nvml.nvmlMemory_v2),
        lambda: nvml.nvmlDeviceGetMemoryInfo(card),
    )


def instant_watts():
    [field] = nvml.nvmlDeviceGetFieldValues(card, [nvml.NVML_FI_DEV_POWER_INSTANT])
    if field.nvmlReturn != nvml.NVML_SUCCESS:
        raise nvml.NVMLError(field.nvmlReturn)
    return field.value.uiVal / 1000


def clock_reasons():
    return attempt(
        lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(card),
        lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card),
    )


# Under the names that `gpuscope doctor` gives its calls, where it has them.
CALLS = {
    "memory": lambda: memory().used,
    "utilization": lambda: nvml.nvmlDeviceGetUtilizationRates(card).gpu,
    "power": lambda: nvml.nvmlDeviceGetPowerUsage(card) / 1000,
    "instant power": instant_watts,
    "power limit": lambda: nvml.nvmlDeviceGetEnforcedPowerLimit(card) / 1000,
    "energy": lambda: nvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000,
    "temperature": lambda: nvml.nvmlDeviceGetTemperature(card, nvml.NVML_TEMPERATURE_GPU),
    "SM clock": lambda: nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM),
    "memory clock": lambda: nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_MEM),
    "clock reasons": clock_reasons,
    "link width": lambda: nvml.nvmlDeviceGetCurrPcieLinkWidth(card),
    "process list": lambda: [
        {"pid": process.pid, "memoryBytes": process.usedGpuMemory}
        for process in nvml.nvmlDeviceGetComputeRunningProcesses(card)
    ],
}


def read(instant_power):
    return {
        "memoryTotalBytes": attempt(lambda: memory().total),
        "memoryUsedBytes": attempt(CALLS["memory"]),
        "utilizationPercent": attempt(CALLS["utilization"]),
        "powerWatts": attempt(CALLS["instant power" if instant_power else "power"]),
        "energyJoules": attempt(CALLS["energy"]),
        "processes": attempt(CALLS["process list"]),
    }


def time_calls(most_calls, most_seconds):
    """The milliseconds that each call took, by name; none for a call that fails."""
    costs = {name: [] for name in CALLS}
    for name, call in CALLS.items():
        deadline = time.perf_counter() + most_seconds
        while len(costs[name]) < most_calls and time.perf_counter() < deadline:
            began = time.perf_counter()
            if attempt(call) is None:
                break
            costs[name].append(1000 * (time.perf_counter() - began))
    return costs


def watch_changes(names, seconds):
    """Polls the sensors in turn, and gives the times at which each one's value changed."""
    last = {name: attempt(CALLS[name]) for name in names}
    changes = {name: [] for name in names if last[name] is not None}
    began = time.perf_counter()
    polls = 0
    while time.perf_counter() < began + seconds:
        for name, times in changes.items():
            value = attempt(CALLS[name])
            if value is not None and value != last[name]:
                times.append(1000 * (time.perf_counter() - began))
                last[name] = value
        polls += 1
        time.sleep(0.001)
    return {"changesMs": changes, "pollMs": 1000 * (time.perf_counter() - began) / polls}


if __name__ == "__main__":
    serve(start, read, time_calls, watch_changes)
