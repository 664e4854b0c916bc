// The process schedule and its budget, on a clock of the test's own.
#include <algorithm>
#include <random>

#include "../../native/sampler/process_schedule.h"
#include "check.h"

namespace gpuscope {
namespace {

constexpr int64_t kListCostNs = 13'500'000;  // Three lists at 4.5 ms.
constexpr int64_t kTickNs = 10 * kMillisecondNs;
constexpr size_t kCards = 8;
constexpr size_t kJobCard = 1;
constexpr uint32_t kJobPid = 7;
constexpr int64_t kRunNs = 40 * kSecondNs;

class Silence : public Listener {
  void Wake() override {}
};

struct Read {
  size_t card;
  int64_t end_ns;
};

// `used_bytes` gives a card's memory at a time.
template <typename UsedBytes>
std::vector<Read> Simulate(int64_t start_ns, UsedBytes used_bytes) {
  Machine machine;
  for (unsigned card = 0; card < kCards; card++) {
    machine.AddCard(card);
    machine.selected.push_back(card);
    machine.cards[card].state.description.handle_code = nvml::kSuccess;
  }
  StreamConfig config;
  config.interval_ns = kTickNs;
  config.processes = true;
  config.process_budget_share = 0.05;
  Stream& stream =
      machine.streams.try_emplace(1, config, machine.selected, kCards, std::make_shared<Silence>())
          .first->second;
  stream.job_pids = {kJobPid};
  stream.AddRow(machine.cards, 0, start_ns, machine.State(), true);

  ProcessSchedule schedule(machine);
  std::vector<Read> reads;
  int64_t busy_until_ns = 0;
  Answer answer;
  for (int64_t now_ns = start_ns; now_ns < start_ns + kRunNs; now_ns += kMillisecondNs) {
    for (size_t card = 0; now_ns % kTickNs == 0 && card < kCards; card++) {
      answer.code = nvml::kSuccess;
      answer.memory = {nvml::kSuccess, 1e12, used_bytes(card, now_ns - start_ns), 0};
      machine.Apply({card, Query::kMemory}, answer, now_ns, now_ns);
    }
    std::vector<Job> jobs;
    if (now_ns < busy_until_ns || schedule.Plan(now_ns, jobs) != Schedule::kNow) continue;
    busy_until_ns = now_ns + kListCostNs;
    machine.cards[jobs[0].card].processes_stale = false;
    const auto identity =
        std::make_shared<const Identity>(Identity{1, jobs[0].card == kJobCard ? kJobPid : 8});
    answer.processes =
        std::make_shared<const ProcessList>(ProcessList{nvml::kSuccess, {{identity}}, now_ns, kListCostNs});
    machine.Apply(jobs[0], answer, now_ns, now_ns);
    reads.push_back({jobs[0].card, busy_until_ns - start_ns});
  }
  return reads;
}

void CheckEveryWindow(const std::vector<Read>& reads) {
  for (size_t first = 0, last = 0; last < reads.size(); last++) {
    while (reads[first].end_ns <= reads[last].end_ns - 10 * kSecondNs) first++;
    CHECK(static_cast<int64_t>(last - first + 1) * kListCostNs <= 500 * kMillisecondNs);
  }
}

void IsolatedChangesAreFollowedUnderChurn(int64_t start_ns, int64_t every_ns) {
  const auto reads = Simulate(start_ns, [&](size_t card, int64_t elapsed_ns) {
    const int64_t changes = card == 0 ? elapsed_ns / every_ns : elapsed_ns;
    return static_cast<double>(changes);
  });
  CheckEveryWindow(reads);
  for (int64_t change_ns = every_ns; change_ns < kRunNs - kSecondNs; change_ns += every_ns) {
    CHECK(std::any_of(reads.begin(), reads.end(), [&](const Read& read) {
      return read.card == 0 && read.end_ns - kListCostNs >= change_ns &&
             read.end_ns <= change_ns + 100 * kMillisecondNs;
    }));
  }
  for (size_t card = 0; card < kCards; card++) {
    CHECK(std::count_if(reads.begin(), reads.end(), [&](const Read& read) { return read.card == card; }) >=
          7);
  }
}

void NeighboursStarveNobody(int64_t start_ns, int64_t every_ns) {
  const auto reads = Simulate(start_ns, [&](size_t card, int64_t elapsed_ns) {
    const int64_t changes = card == 0 ? 0 : card == kJobCard ? elapsed_ns : elapsed_ns / every_ns;
    return static_cast<double>(changes);
  });
  CheckEveryWindow(reads);
  const auto turns = [&](size_t card) {
    return std::count_if(reads.begin(), reads.end(), [&](const Read& read) { return read.card == card; });
  };
  CHECK(turns(kJobCard) >= 12 && turns(0) >= 3);
}

void BurstsNeverOverspend(int64_t start_ns, int64_t every_ns) {
  const auto reads = Simulate(start_ns, [&](size_t /*card*/, int64_t elapsed_ns) {
    const int64_t changes = elapsed_ns / every_ns;
    return static_cast<double>(changes);
  });
  CheckEveryWindow(reads);
  CHECK(reads.size() > 85);  // And most of the budget is put to use.
}

}  // namespace
}  // namespace gpuscope

int main() {
  using namespace gpuscope;
  std::mt19937 random(1);
  for (int round = 0; round < 4; round++) {
    const auto draw = [&](int64_t least_ms, int64_t most_ms) {
      return (least_ms + static_cast<int64_t>(random() % (most_ms - least_ms))) * kMillisecondNs;
    };
    IsolatedChangesAreFollowedUnderChurn(draw(100'000, 200'000), draw(1000, 5000));
    BurstsNeverOverspend(draw(100'000, 200'000), draw(20, 3000));
    NeighboursStarveNobody(draw(100'000, 200'000), draw(200 + 300 * round, 300 + 300 * round));
  }
}
