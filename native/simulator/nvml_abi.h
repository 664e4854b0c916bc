// NVML's types, as the simulator sees them. They are kept apart from the addon's on purpose, so that one
// mistake cannot hide on both sides. test/conformance checks both against NVIDIA's header.
#pragma once

#include <cstdint>

#if defined(_WIN32)
#define SIMULATOR_EXPORT extern "C" __declspec(dllexport)
#else
#define SIMULATOR_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace simulator {

enum Result : uint32_t {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kGpuIsLost = 15,
  kResetRequired = 16,
  kOperatingSystem = 17,
  kVersionMismatch = 18,
  kOutOfMemory = 20,
  kWrongStructVersion = 25,
  kDeprecated = 26,
  kUnknown = 999,
};

using Device = struct OpaqueDevice*;
struct EventSet;

struct PciInfo {
  char bus_id_legacy[16];
  uint32_t domain;
  uint32_t bus;
  uint32_t device;
  uint32_t pci_device_id;
  uint32_t pci_sub_system_id;
  char bus_id[32];
};

struct Memory {
  uint64_t total;
  uint64_t free;
  uint64_t used;
};

struct MemoryV2 {
  uint32_t version;
  uint64_t total;
  uint64_t reserved;
  uint64_t free;
  uint64_t used;
};

struct ProcessInfoV1 {
  uint32_t pid;
  uint64_t used_gpu_memory;
};

struct ProcessInfoV2 {
  uint32_t pid;
  uint64_t used_gpu_memory;
  uint32_t gpu_instance_id;
  uint32_t compute_instance_id;
};

// What drivers 535.43 to 535.86 wrote into the buffers of the _v3 lists.
struct ProcessInfoEarly535 {
  ProcessInfoV2 common;
  uint64_t used_protected_memory;
};

struct Utilization {
  uint32_t gpu;
  uint32_t memory;
};

struct ProcessUtilizationSample {
  uint32_t pid;
  uint64_t time_stamp;
  uint32_t sm_util;
  uint32_t mem_util;
  uint32_t enc_util;
  uint32_t dec_util;
};

union Value {
  double d_val;
  uint32_t ui_val;
};

struct FieldValue {
  uint32_t field_id;
  uint32_t scope_id;
  int64_t timestamp;
  int64_t latency_usec;
  uint32_t value_type;
  Result nvml_return;
  Value value;
};

struct Temperature {
  uint32_t version;
  uint32_t sensor_type;
  int32_t temperature;
};

struct EventData {
  Device device;
  uint64_t event_type;
  uint64_t event_data;
  uint32_t gpu_instance_id;
  uint32_t compute_instance_id;
};

constexpr uint32_t kMemoryV2Version = sizeof(MemoryV2) | 2U << 24U;
constexpr uint32_t kTemperatureVersion = sizeof(Temperature) | 1U << 24U;
constexpr uint64_t kValueNotAvailable = ~uint64_t{0};
constexpr uint32_t kNoInstance = 0xFFFFFFFF;
constexpr uint32_t kFieldPowerAverage = 185;
constexpr uint32_t kFieldPowerInstant = 186;
constexpr uint32_t kFieldRecoveryAction = 230;
constexpr uint32_t kValueTypeUnsignedInt = 1;
constexpr uint32_t kClockGraphics = 0;
constexpr uint32_t kClockSm = 1;
constexpr uint32_t kClockMemory = 2;
constexpr uint32_t kSensorGpu = 0;
constexpr uint32_t kEccUncorrected = 1;
constexpr uint32_t kEccAggregate = 1;
constexpr uint64_t kEventXid = 0x8;

}  // namespace simulator
