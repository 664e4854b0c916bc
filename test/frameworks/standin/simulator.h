// The simulated machine that GPUSCOPE_NVML names. It alone knows the cards, so CUDA and NVML cannot disagree.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace standin::simulator {

struct Card {
  void* nvml_handle;
  std::string name;
  std::array<uint8_t, 16> uuid;
  int pci_bus;
  size_t total_bytes;  // Without the driver's reservation, which CUDA does not count.
};

// By CUDA ordinal. Like CUDA, this reads CUDA_VISIBLE_DEVICES once.
const std::vector<Card>& VisibleCards();

size_t FreeBytes(int ordinal);

// Negative bytes free. False when the card has no room.
bool Allocate(int ordinal, int64_t bytes);

// Gives the microseconds until the card has done this work.
int64_t QueueWork(int ordinal, int64_t duration_us);

int ListProcesses(void* nvml_handle, uint32_t* count, void* entries);

}  // namespace standin::simulator
