"""Prints every card as NVIDIA's own bindings read it, under the names of a gpuscope snapshot."""

import json

import pynvml as nvml


def first_answer(*readers):
    for read in readers:
        try:
            return read()
        except (nvml.NVMLError, nvml.NVMLLibraryMismatchError):
            pass
    return None


def instant_milliwatts(card):
    [field] = nvml.nvmlDeviceGetFieldValues(card, [nvml.NVML_FI_DEV_POWER_INSTANT])
    if field.nvmlReturn != nvml.NVML_SUCCESS:
        raise nvml.NVMLError(field.nvmlReturn)
    assert field.valueType == nvml.NVML_VALUE_TYPE_UNSIGNED_INT
    return field.value.uiVal


def processes_of(card):
    listed = (
        nvml.nvmlDeviceGetComputeRunningProcesses(card)
        + nvml.nvmlDeviceGetGraphicsRunningProcesses(card)
        + nvml.nvmlDeviceGetMPSComputeRunningProcesses(card)
    )
    memory = {process.pid: process.usedGpuMemory for process in listed}
    return [
        {"pid": pid, "name": nvml.nvmlSystemGetProcessName(pid), "memoryBytes": memory[pid]} for pid in sorted(memory)
    ]


def read_card(index):
    card = nvml.nvmlDeviceGetHandleByIndex(index)
    memory = first_answer(
        lambda: nvml.nvmlDeviceGetMemoryInfo(card, version=nvml.nvmlMemory_v2),
        lambda: nvml.nvmlDeviceGetMemoryInfo(card),
    )
    busy = first_answer(lambda: nvml.nvmlDeviceGetUtilizationRates(card))
    power = first_answer(lambda: instant_milliwatts(card), lambda: nvml.nvmlDeviceGetPowerUsage(card))
    return {
        "index": nvml.nvmlDeviceGetIndex(card),
        "uuid": nvml.nvmlDeviceGetUUID(card),
        "name": nvml.nvmlDeviceGetName(card),
        "pciBusId": nvml.nvmlDeviceGetPciInfo(card).busId,
        "driverVersion": nvml.nvmlSystemGetDriverVersion(),
        "memoryTotalBytes": memory.total,
        "memoryUsedBytes": memory.used,
        "memoryFreeBytes": memory.free,
        "utilizationPercent": busy and busy.gpu,
        "memoryBusyPercent": busy and busy.memory,
        "powerWatts": power / 1000,
        "powerLimitWatts": nvml.nvmlDeviceGetEnforcedPowerLimit(card) / 1000,
        "energyJoules": nvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000,
        "temperatureCelsius": first_answer(
            lambda: nvml.nvmlDeviceGetTemperatureV(card, nvml.NVML_TEMPERATURE_GPU),
            lambda: nvml.nvmlDeviceGetTemperature(card, nvml.NVML_TEMPERATURE_GPU),
        ),
        "smClockMhz": nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM),
        "maxSmClockMhz": nvml.nvmlDeviceGetMaxClockInfo(card, nvml.NVML_CLOCK_SM),
        "memoryClockMhz": nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_MEM),
        "clockReasons": first_answer(
            lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(card),
            lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card),
        ),
        "linkWidth": nvml.nvmlDeviceGetCurrPcieLinkWidth(card),
        "maxLinkWidth": nvml.nvmlDeviceGetMaxPcieLinkWidth(card),
        # These bindings know only the _v3 lists, which older drivers lack.
        "processes": first_answer(lambda: processes_of(card)),
    }


nvml.nvmlInit()
print(json.dumps([read_card(index) for index in range(nvml.nvmlDeviceGetCount())]))
nvml.nvmlShutdown()
