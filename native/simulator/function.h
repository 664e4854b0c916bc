#pragma once

#include <cstdint>

namespace simulator {

// Every NVML function that can be counted, delayed or made to fail, in the order of lib/testing/calls.ts.
enum class Function : uint8_t {
  kInitV2,
  kInitWithFlags,
  kShutdown,
  kDriverVersion,
  kProcessName,
  kCountV2,
  kHandleByIndexV2,
  kHandleByUuid,
  kIndex,
  kName,
  kUuid,
  kPciInfoV2,
  kPciInfoV3,
  kArchitecture,
  kNumaNodeId,
  kMigMode,
  kMaxMigDeviceCount,
  kMigDeviceHandleByIndex,
  kDeviceHandleFromMigDeviceHandle,
  kGpuInstanceId,
  kComputeInstanceId,
  kMemoryInfo,
  kMemoryInfoV2,
  kComputeProcesses,
  kComputeProcessesV2,
  kComputeProcessesV3,
  kGraphicsProcesses,
  kGraphicsProcessesV2,
  kGraphicsProcessesV3,
  kMpsProcesses,
  kMpsProcessesV2,
  kMpsProcessesV3,
  kProcessUtilization,
  kUtilizationRates,
  kEncoderUtilization,
  kDecoderUtilization,
  kFieldValues,
  kPowerUsage,
  kEnforcedPowerLimit,
  kPowerManagementLimit,
  kTotalEnergyConsumption,
  kTemperature,
  kTemperatureV,
  kFanSpeed,
  kClockInfo,
  kMaxClockInfo,
  kCurrentClocksEventReasons,
  kCurrentClocksThrottleReasons,
  kCurrPcieLinkWidth,
  kMaxPcieLinkWidth,
  kTotalEccErrors,
  kSupportedEventTypes,
  kRegisterEvents,
  kEventSetCreate,
  kEventSetWait,
  kEventSetWaitV2,
  kEventSetFree,
};

constexpr int kFunctionCount = static_cast<int>(Function::kEventSetFree) + 1;
static_assert(kFunctionCount <= 64, "A set of functions is one 64-bit mask");

constexpr uint64_t BitOf(Function function) { return uint64_t{1} << static_cast<unsigned>(function); }

// The calls that hold the driver-wide lock for as long as they cost.
constexpr bool IsProcessList(Function function) {
  return function >= Function::kComputeProcesses && function <= Function::kMpsProcessesV3;
}

}  // namespace simulator
