// Our own declarations of the parts of NVML that we call. CI checks them against NVIDIA's header.
#pragma once

#include <cstdint>

namespace gpuscope::nvml {

using Code = int;
constexpr Code kSuccess = 0;
constexpr Code kUninitialized = 1;
constexpr Code kNotSupported = 3;
constexpr Code kNoPermission = 4;
constexpr Code kNotFound = 6;
constexpr Code kInsufficientSize = 7;
constexpr Code kDriverNotLoaded = 9;
constexpr Code kTimeout = 10;
constexpr Code kFunctionNotFound = 13;
constexpr Code kGpuIsLost = 15;
constexpr Code kResetRequired = 16;
constexpr Code kOperatingSystem = 17;
constexpr Code kArgumentVersionMismatch = 25;
constexpr Code kDeprecated = 26;

using DeviceHandle = struct OpaqueDevice*;
using EventSetHandle = struct OpaqueEventSet*;

constexpr unsigned kClockSm = 1;
constexpr unsigned kClockMemory = 2;
constexpr unsigned kTemperatureGpu = 0;
constexpr unsigned kMemoryErrorUncorrected = 1;
constexpr unsigned kVolatileEcc = 0;
constexpr unsigned kFieldPowerInstant = 186;
constexpr unsigned kFieldRecoveryAction = 230;
constexpr unsigned kRecoveryReset = 1;
constexpr unsigned kRecoveryDrainAndReset = 4;
constexpr unsigned kMigEnabled = 1;
constexpr unsigned kArchitectureVolta = 5;
constexpr unsigned kArchitectureTuring = 6;
constexpr unsigned kArchitectureAmpere = 7;
constexpr unsigned kArchitectureHopper = 9;
constexpr unsigned long long kEventXid = 0x8;
constexpr unsigned long long kValueNotAvailable = ~0ULL;
constexpr unsigned kTextBufferSize = 96;

constexpr unsigned kValueDouble = 0;
constexpr unsigned kValueUnsignedInt = 1;
constexpr unsigned kValueUnsignedLong = 2;
constexpr unsigned kValueUnsignedLongLong = 3;
constexpr unsigned kValueSignedLongLong = 4;
constexpr unsigned kValueSignedInt = 5;

struct Memory {
  unsigned long long total, free, used;
};

struct MemoryV2 {
  unsigned version;
  unsigned long long total, reserved, free, used;
};
constexpr unsigned kMemoryV2Version = sizeof(MemoryV2) | (2U << 24U);

struct ProcessInfoV1 {
  unsigned pid;
  unsigned long long used_gpu_memory;
};

// The entry of the _v2 and _v3 lists.
struct ProcessInfoV2 {
  unsigned pid;
  unsigned long long used_gpu_memory;
  unsigned gpu_instance_id, compute_instance_id;
};

struct ProcessUtilizationSample {
  unsigned pid;
  unsigned long long time_stamp;
  unsigned sm_util, mem_util, enc_util, dec_util;
};

struct Utilization {
  unsigned gpu, memory;
};

struct Temperature {
  unsigned version;
  unsigned sensor_type;
  int temperature;
};
constexpr unsigned kTemperatureVersion = sizeof(Temperature) | (1U << 24U);

struct PciInfo {
  char bus_id_legacy[16];
  unsigned domain, bus, device, pci_device_id, pci_sub_system_id;
  char bus_id[32];
};

struct FieldValue {
  unsigned field_id, scope_id;
  long long timestamp, latency_usec;
  unsigned value_type;
  Code nvml_return;
  union {
    double as_double;
    int as_int;
    unsigned as_unsigned;
    unsigned long as_unsigned_long;
    unsigned long long as_unsigned_long_long;
    long long as_long_long;
  } value;
};

struct EventData {
  DeviceHandle device;
  unsigned long long event_type, event_data;
  unsigned gpu_instance_id, compute_instance_id;
};

// X(symbol, parameters). Every one returns a Code, and any may be missing.
#define GPUSCOPE_NVML_FUNCTIONS(X)                                                         \
  X(nvmlInit_v2, ())                                                                       \
  X(nvmlShutdown, ())                                                                      \
  X(nvmlSystemGetDriverVersion, (char*, unsigned))                                         \
  X(nvmlSystemGetProcessName, (unsigned, char*, unsigned))                                 \
  X(nvmlDeviceGetCount_v2, (unsigned*))                                                    \
  X(nvmlDeviceGetHandleByIndex_v2, (unsigned, DeviceHandle*))                              \
  X(nvmlDeviceGetHandleByUUID, (const char*, DeviceHandle*))                               \
  X(nvmlDeviceGetIndex, (DeviceHandle, unsigned*))                                         \
  X(nvmlDeviceGetMigMode, (DeviceHandle, unsigned*, unsigned*))                            \
  X(nvmlDeviceGetMaxMigDeviceCount, (DeviceHandle, unsigned*))                             \
  X(nvmlDeviceGetMigDeviceHandleByIndex, (DeviceHandle, unsigned, DeviceHandle*))          \
  X(nvmlDeviceGetDeviceHandleFromMigDeviceHandle, (DeviceHandle, DeviceHandle*))           \
  X(nvmlDeviceGetGpuInstanceId, (DeviceHandle, unsigned*))                                 \
  X(nvmlDeviceGetComputeInstanceId, (DeviceHandle, unsigned*))                             \
  X(nvmlDeviceGetNumaNodeId, (DeviceHandle, unsigned*))                                    \
  X(nvmlDeviceGetName, (DeviceHandle, char*, unsigned))                                    \
  X(nvmlDeviceGetUUID, (DeviceHandle, char*, unsigned))                                    \
  X(nvmlDeviceGetPciInfo_v3, (DeviceHandle, PciInfo*))                                     \
  X(nvmlDeviceGetArchitecture, (DeviceHandle, unsigned*))                                  \
  X(nvmlDeviceGetMemoryInfo, (DeviceHandle, Memory*))                                      \
  X(nvmlDeviceGetMemoryInfo_v2, (DeviceHandle, MemoryV2*))                                 \
  X(nvmlDeviceGetComputeRunningProcesses, (DeviceHandle, unsigned*, ProcessInfoV1*))       \
  X(nvmlDeviceGetComputeRunningProcesses_v2, (DeviceHandle, unsigned*, ProcessInfoV2*))    \
  X(nvmlDeviceGetComputeRunningProcesses_v3, (DeviceHandle, unsigned*, ProcessInfoV2*))    \
  X(nvmlDeviceGetGraphicsRunningProcesses, (DeviceHandle, unsigned*, ProcessInfoV1*))      \
  X(nvmlDeviceGetGraphicsRunningProcesses_v2, (DeviceHandle, unsigned*, ProcessInfoV2*))   \
  X(nvmlDeviceGetGraphicsRunningProcesses_v3, (DeviceHandle, unsigned*, ProcessInfoV2*))   \
  X(nvmlDeviceGetMPSComputeRunningProcesses, (DeviceHandle, unsigned*, ProcessInfoV1*))    \
  X(nvmlDeviceGetMPSComputeRunningProcesses_v2, (DeviceHandle, unsigned*, ProcessInfoV2*)) \
  X(nvmlDeviceGetMPSComputeRunningProcesses_v3, (DeviceHandle, unsigned*, ProcessInfoV2*)) \
  X(nvmlDeviceGetProcessUtilization,                                                       \
    (DeviceHandle, ProcessUtilizationSample*, unsigned*, unsigned long long))              \
  X(nvmlDeviceGetUtilizationRates, (DeviceHandle, Utilization*))                           \
  X(nvmlDeviceGetFieldValues, (DeviceHandle, int, FieldValue*))                            \
  X(nvmlDeviceGetPowerUsage, (DeviceHandle, unsigned*))                                    \
  X(nvmlDeviceGetEnforcedPowerLimit, (DeviceHandle, unsigned*))                            \
  X(nvmlDeviceGetTotalEnergyConsumption, (DeviceHandle, unsigned long long*))              \
  X(nvmlDeviceGetTemperature, (DeviceHandle, unsigned, unsigned*))                         \
  X(nvmlDeviceGetTemperatureV, (DeviceHandle, Temperature*))                               \
  X(nvmlDeviceGetClockInfo, (DeviceHandle, unsigned, unsigned*))                           \
  X(nvmlDeviceGetMaxClockInfo, (DeviceHandle, unsigned, unsigned*))                        \
  X(nvmlDeviceGetCurrentClocksEventReasons, (DeviceHandle, unsigned long long*))           \
  X(nvmlDeviceGetCurrentClocksThrottleReasons, (DeviceHandle, unsigned long long*))        \
  X(nvmlDeviceGetCurrPcieLinkWidth, (DeviceHandle, unsigned*))                             \
  X(nvmlDeviceGetMaxPcieLinkWidth, (DeviceHandle, unsigned*))                              \
  X(nvmlDeviceGetTotalEccErrors, (DeviceHandle, unsigned, unsigned, unsigned long long*))  \
  X(nvmlDeviceRegisterEvents, (DeviceHandle, unsigned long long, EventSetHandle))          \
  X(nvmlEventSetCreate, (EventSetHandle*))                                                 \
  X(nvmlEventSetWait_v2, (EventSetHandle, EventData*, unsigned))                           \
  X(nvmlEventSetFree, (EventSetHandle))

struct Functions {
#define GPUSCOPE_DECLARE(symbol, parameters) Code(*symbol) parameters = nullptr;  // NOLINT: no expression
  GPUSCOPE_NVML_FUNCTIONS(GPUSCOPE_DECLARE)
#undef GPUSCOPE_DECLARE
};

}  // namespace gpuscope::nvml
