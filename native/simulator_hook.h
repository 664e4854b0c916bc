// What the simulator exports beyond NVML's symbols. Their presence labels readings as simulated, and they
// stand in for the operating system, which knows nothing about the invented machine.
#pragma once

#include <cstdint>

extern "C" {

struct GpuscopeSimulatedHost {
  int32_t in_container;  // Whether the caller seems to run in a PID namespace of its own.
};

struct GpuscopeSimulatedProcess {
  char name[64];  // Any bytes, ended by a zero.
  uint32_t parent_pid;
  int32_t holds_gpu;  // Whether it has the driver's device files open.
  double start_ms;    // Unix time.
  double cpu_ms;      // CPU time used so far.
};

enum GpuscopeProcessAnswer : int32_t {
  kGpuscopeProcessReal = 0,       // Not invented: ask the operating system.
  kGpuscopeProcessDescribed = 1,  // The struct is filled in.
  kGpuscopeProcessAbsent = 2,     // No such process, as seen from the caller's PID namespace.
};

// A display adapter, as Windows describes it.
struct GpuscopeAdapter {
  uint64_t luid;
  uint32_t bus, device;
};

// Told of one instance of Windows' "GPU Process Memory" counters.
using GpuscopeCounterVisitor = void (*)(void* context, const char* instance, double local_bytes,
                                        double non_local_bytes);

// No call takes the simulated driver's lock, costs time, fails or hangs.
using GpuscopeSimulatedHostFn = void (*)(GpuscopeSimulatedHost*);  // gpuscopeSimulatedHost
using GpuscopeSimulatedProcessFn = int32_t (*)(uint32_t,
                                               GpuscopeSimulatedProcess*);  // gpuscopeSimulatedProcess
using GpuscopeSimulatedSystemMemoryFn = void (*)(double* total_bytes, double* available_bytes);
// Zero past the last adapter, and where there are no counters.
using GpuscopeSimulatedAdapterFn = int32_t (*)(uint32_t position, GpuscopeAdapter*);
using GpuscopeSimulatedCountersFn = void (*)(GpuscopeCounterVisitor, void* context);
}
