#include "simulator.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "../../../native/simulator/nvml_abi.h"

namespace standin::simulator {
namespace {

void* FindExport(const char* name) {
  static const char* const path = std::getenv("GPUSCOPE_NVML");
  static void* const library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function != nullptr) return function;
  std::fprintf(stderr, "The CUDA stand-in needs %s from the simulator that GPUSCOPE_NVML names.\n", name);
  std::abort();
}

// The arguments' types must be exactly those of the function's parameters.
template <typename Result = int, typename... Arguments>
Result Call(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(FindExport(name))(arguments...);
}

::simulator::MemoryV2 ReadMemory(void* handle) {
  ::simulator::MemoryV2 memory{};
  memory.version = ::simulator::kMemoryV2Version;
  Call("nvmlDeviceGetMemoryInfo_v2", handle, &memory);
  return memory;
}

std::array<uint8_t, 16> ParseUuid(const std::string& text) {
  std::array<uint8_t, 16> bytes{};
  size_t at = sizeof "GPU";
  for (uint8_t& byte : bytes) {
    if (text.at(at) == '-') ++at;
    byte = static_cast<uint8_t>(std::stoi(text.substr(at, 2), nullptr, 16));
    at += 2;
  }
  return bytes;
}

Card ReadCard(uint32_t index) {
  void* handle = nullptr;
  Call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
  constexpr uint32_t kTextBytes = 96;
  char name[kTextBytes] = {};
  char uuid[kTextBytes] = {};
  ::simulator::PciInfo pci{};
  Call("nvmlDeviceGetName", handle, name, kTextBytes);
  Call("nvmlDeviceGetUUID", handle, uuid, kTextBytes);
  Call("nvmlDeviceGetPciInfo_v3", handle, &pci);
  const ::simulator::MemoryV2 memory = ReadMemory(handle);
  return {handle, name, ParseUuid(uuid), static_cast<int>(pci.bus), memory.total - memory.reserved};
}

}  // namespace

const std::vector<Card>& VisibleCards() {
  // Never destroyed: frameworks still call in from their own destructors.
  static const auto* const cards = [] {
    Call("nvmlInit_v2");
    auto* found = new std::vector<Card>;
    for (uint32_t ordinal = 0;; ++ordinal) {
      const int index = Call("gpuscopeSimulatedCardIndex", ordinal);
      if (index < 0) return found;
      found->push_back(ReadCard(static_cast<uint32_t>(index)));
    }
  }();
  return *cards;
}

size_t FreeBytes(int ordinal) { return ReadMemory(VisibleCards().at(ordinal).nvml_handle).free; }

bool Allocate(int ordinal, int64_t bytes) {
  return Call("gpuscopeSimulatedAllocate", static_cast<uint32_t>(ordinal), bytes) == 0;
}

int64_t QueueWork(int ordinal, int64_t duration_us) {
  return Call<int64_t>("gpuscopeSimulatedWork", static_cast<uint32_t>(ordinal), duration_us);
}

int ListProcesses(void* nvml_handle, uint32_t* count, void* entries) {
  return Call("nvmlDeviceGetComputeRunningProcesses", nvml_handle, count, entries);
}

}  // namespace standin::simulator
