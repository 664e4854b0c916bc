#include "visible_cards.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <string>
#include <vector>

#include "machine.h"

namespace simulator {
namespace {

// An entry is an index, or the start of exactly one card's or instance's UUID.
uint32_t CardOfEntry(const std::string& entry, const std::vector<Card>& cards) {
  if (std::isdigit(static_cast<unsigned char>(entry[0])) != 0) {
    const uint64_t index = std::strtoull(entry.c_str(), nullptr, 10);
    return index < cards.size() && !cards[index].IsInstance() ? static_cast<uint32_t>(index) : kNoCard;
  }
  const auto matches = [&](const Card& card) { return card.uuid.rfind(entry, 0) == 0; };
  if ((entry.rfind("GPU-", 0) != 0 && entry.rfind("MIG-", 0) != 0) ||
      std::count_if(cards.begin(), cards.end(), matches) != 1)
    return kNoCard;
  return static_cast<uint32_t>(std::find_if(cards.begin(), cards.end(), matches) - cards.begin());
}

// As in CUDA, the list ends at its first bad entry, and a repeat hides every card.
std::vector<uint32_t> ParseVisibleCards(const std::string& list, const std::vector<Card>& cards) {
  std::vector<uint32_t> visible;
  for (size_t start = 0; (start = list.find_first_not_of(' ', start)) != std::string::npos;) {
    const size_t end = std::min(list.find(',', start), list.size());
    const uint32_t card = CardOfEntry(list.substr(start, end - start), cards);
    if (card == kNoCard) break;
    if (std::count(visible.begin(), visible.end(), card) > 0) return {};
    visible.push_back(card);
    start = end + 1;
  }
  return visible;
}

}  // namespace

uint32_t CardOfOrdinal(uint32_t ordinal) {
  const WorldLease world(FindSharedState());
  if (!world) return kNoCard;
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  const uint32_t count = world->CardCount();
  // Where there are instances, CUDA sees the first and nothing else.
  if (list == nullptr && count < world->cards.size()) return ordinal == 0 ? count : kNoCard;
  if (list == nullptr) return ordinal < count ? ordinal : kNoCard;
  const std::vector<uint32_t> visible = ParseVisibleCards(list, world->cards);
  return ordinal < visible.size() ? visible[ordinal] : kNoCard;
}

// NVML's index of a CUDA ordinal, or -1.
SIMULATOR_EXPORT int32_t gpuscopeSimulatedCardIndex(uint32_t ordinal) {
  const uint32_t card = CardOfOrdinal(ordinal);
  return card == kNoCard ? -1 : static_cast<int32_t>(card);
}

}  // namespace simulator
