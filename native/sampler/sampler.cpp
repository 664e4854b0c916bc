#include "sampler.h"

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>

#include "registry.h"

namespace gpuscope {
namespace {

constexpr int64_t kWatchPeriodNs = 200 * kMillisecondNs;
constexpr int64_t kAlertWatchPeriodNs = 5 * kMillisecondNs;
// Ticks move on from a slow card early, so that the other cards lose little.
constexpr int64_t kTickTimeoutNs = 250 * kMillisecondNs;

}  // namespace

bool Sampler::Spawn(const char* name, std::function<void(Executor::Lock&)> body) {
  try {
    std::thread([self = shared_from_this(), name, body = std::move(body)] {
      PrepareThread(name);
      Executor::Lock lock(self->machine_.mutex);
      body(lock);
      // The last thread, so no call of this sampler's is in flight.
      if (self->threads_ == 1 && !self->exiting_ && std::exchange(self->in_session_, false)) {
        lock.unlock();
        self->ReleaseDriver();
        lock.lock();
      }
      self->threads_--;
    }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  threads_++;
  return true;
}

void Sampler::ReleaseDriver() {
  for (CardReader& reader : readers_) reader.Release();
  driver_.session->Leave();
}

void Sampler::Open(const std::string& library, const std::shared_ptr<Listener>& listener) {
  const std::lock_guard guard(machine_.mutex);
  const bool spawned = Spawn("gpuscope-watch", [this, library, listener](Executor::Lock& lock) {
    lock.unlock();
    nvml::Driver driver = nvml::OpenDriver(library);
    StopSamplersAtExit(driver.path);
    lock.lock();
    driver_ = std::move(driver);
    stage_ = Stage::kFailed;
    in_session_ = driver_.init_code == nvml::kSuccess;
    if (in_session_ && !machine_.stopping) StartExecutors();
    listener->Wake();
    if (stage_ == Stage::kRunning) Watch(lock);
  });
  if (spawned) return;
  driver_.init_code = nvml::kNoThread;
  stage_ = Stage::kFailed;
}

void Sampler::AddDevice(unsigned index) {
  machine_.AddCard(index);
  readers_.emplace_back(driver_, index, *process_table_);  // NOLINT(bugprone-unchecked-optional-access)
}

void Sampler::StartExecutors() {
  process_table_.emplace(driver_);
  for (unsigned index = 0; index < driver_.device_count; index++) AddDevice(index);
  const auto start = [this](const char* name, Schedule& schedule, Wakeup& wakeup, int64_t timeout_ns) {
    const auto spawn = [this, name](auto body) { return Spawn(name, std::move(body)); };
    return executors_.emplace_back(machine_, readers_, schedule, wakeup, timeout_ns, spawn).Start();
  };
  if (start("gpuscope-tick", ticks_, machine_.tick_wakeup, kTickTimeoutNs) &&
      start("gpuscope-slow", slow_cards_, machine_.slow_card_wakeup, kStalledAfterNs) &&
      start("gpuscope-sensor", sensors_, machine_.sensor_wakeup, kStalledAfterNs) &&
      start("gpuscope-lists", processes_, machine_.process_wakeup, kStalledAfterNs) &&
      start("gpuscope-fresh", requests_, machine_.request_wakeup, kStalledAfterNs)) {
    stage_ = Stage::kRunning;
  } else {
    driver_.init_code = nvml::kNoThread;
  }
}

void Sampler::Watch(Executor::Lock& lock) {
  int64_t wake_ns = kNeverNs;
  while (!machine_.stopping) {
    const int64_t now_ns = NowNs();
    const int64_t suspended_ns = now_ns - wake_ns > kWatchPeriodNs ? now_ns - wake_ns : 0;
    bool alert = false;
    bool active = !machine_.streams.empty() || now_ns - requested_ns_ < kSecondNs;
    for (Executor& executor : executors_) {
      alert |= executor.Supervise(now_ns, suspended_ns);
      active |= executor.CallsInFlight() > executor.StuckCalls();
    }
    for (auto& [id, stream] : machine_.streams) stream.WakeIfReady(now_ns);
    watchdog_dormant_ = !active && !alert;
    wake_ns = watchdog_dormant_ ? kNeverNs : now_ns + (alert ? kAlertWatchPeriodNs : kWatchPeriodNs);
    lock.unlock();
    watchdog_wakeup_.SleepUntil(wake_ns);
    lock.lock();
  }
}

std::optional<Opening> Sampler::opening() {
  const std::lock_guard lock(machine_.mutex);
  if (stage_ == Stage::kLoading) return {};
  return Opening{driver_.init_code,
                 driver_.load_errors,
                 driver_.skipped_paths,
                 driver_.path,
                 driver_.version,
                 driver_.simulated_host != nullptr,
                 process_table_ ? process_table_->host() : HostFacts{},
                 located_,
                 machine_.State()};
}

uint64_t Sampler::Select(const std::vector<unsigned>& indices, std::shared_ptr<Listener> listener) {
  Executor::Lock lock(machine_.mutex);
  const std::vector<Card>& cards = machine_.cards;
  machine_.selected.clear();
  for (const unsigned index : indices) {
    if (machine_.stopping || nvml::CardIndexOf(index) >= driver_.device_count) continue;
    const auto has_index = [index](const Card& card) { return card.state.index == index; };
    const auto place =
        static_cast<size_t>(std::find_if(cards.begin(), cards.end(), has_index) - cards.begin());
    if (place == cards.size()) AddDevice(index);
    machine_.selected.push_back(place);
  }
  return Submit({{}, {}, Request::kMissing, true, std::move(listener)}, lock);
}

void Sampler::Locate(std::vector<std::string> uuids, const std::shared_ptr<Listener>& listener) {
  const std::lock_guard guard(machine_.mutex);
  const size_t count = uuids.size();
  const auto locate = [this, uuids = std::move(uuids), listener](Executor::Lock& lock) {
    lock.unlock();
    std::vector<double> located;
    located.reserve(uuids.size());
    for (const std::string& uuid : uuids) located.push_back(nvml::FindCardIndex(driver_, uuid).value);
    lock.lock();
    located_ = std::move(located);
    listener->Wake();
  };
  if (machine_.stopping || !Spawn("gpuscope-locate", locate)) located_.assign(count, nvml::kUnknown);
}

uint64_t Sampler::Submit(Request request, Executor::Lock& lock) {
  const uint64_t ticket = requests_.Submit(std::move(request));
  requested_ns_ = NowNs();
  if (watchdog_dormant_) watchdog_wakeup_.Notify();
  lock.unlock();  // Or the thread that we wake would at once wait for us.
  machine_.request_wakeup.Notify();
  return ticket;
}

int Sampler::Subscribe(StreamConfig&& config, const std::shared_ptr<Listener>& listener) {
  Executor::Lock lock(machine_.mutex);
  const bool lists_kept_up =
      std::any_of(machine_.streams.begin(), machine_.streams.end(), [](const auto& entry) {
        return entry.second.config.processes && entry.second.periodic() &&
               entry.second.config.process_interval_ns == 0;
      });
  if (config.faults) machine_.ForgetUnwatchedFaults();
  const int id = ++last_stream_id_;
  Stream& stream =
      machine_.streams.try_emplace(id, std::move(config), machine_.selected, machine_.cards.size(), listener)
          .first->second;
  Request::Lists lists = Request::kAll;
  if (stream.periodic()) {
    const Request::Lists when_kept_up = stream.config.exact_start ? Request::kChanged : Request::kMissing;
    lists = lists_kept_up ? when_kept_up : Request::kChangedOrOld;
    stream.next_tick_ns = NextOnGridNs(NowNs(), stream.config.interval_ns);
    machine_.tick_wakeup.Notify();
    machine_.sensor_wakeup.Notify();
  }
  Submit({{id}, {}, lists, false, nullptr, stream.config.exact_start}, lock);
  return id;
}

std::optional<Delivery> Sampler::Take(int stream_id, bool at_once) {
  const std::lock_guard lock(machine_.mutex);
  const auto found = machine_.streams.find(stream_id);
  return found == machine_.streams.end() ? std::nullopt : found->second.Take(NowNs(), at_once);
}

std::optional<Delivery> Sampler::Unsubscribe(int stream_id) {
  const std::lock_guard lock(machine_.mutex);
  const auto found = machine_.streams.find(stream_id);
  if (found == machine_.streams.end()) return {};
  const int64_t now_ns = NowNs();
  requests_.FlushMarks(stream_id, found->second, machine_.StampMs(now_ns));
  std::optional<Delivery> rest = found->second.Take(now_ns, true);
  if (rest && !rest->state) rest->state = machine_.State();
  machine_.streams.erase(found);
  return rest;
}

void Sampler::SetJobPids(int stream_id, std::vector<uint32_t> pids) {
  std::sort(pids.begin(), pids.end());
  const std::lock_guard lock(machine_.mutex);
  const auto found = machine_.streams.find(stream_id);
  if (found != machine_.streams.end()) found->second.job_pids = std::move(pids);
}

void Sampler::ReadJobTags() {
  const std::lock_guard lock(machine_.mutex);
  if (process_table_) process_table_->ReadJobTags();
}

std::vector<int> Sampler::StreamsOn(int channel) const {
  std::vector<int> ids;
  for (const auto& [id, stream] : machine_.streams) {
    const bool hears = channel == 0 || stream.config.channel == 0 || stream.config.channel == channel;
    if (hears && !stream.config.latest_only) ids.push_back(id);
  }
  return ids;
}

void Sampler::AddMark(int channel, Mark mark) {
  const std::lock_guard lock(machine_.mutex);
  mark.time_ms = machine_.StampMs(NowNs());
  for (const int id : StreamsOn(channel)) machine_.streams.at(id).AddMark(mark);
}

uint64_t Sampler::MarkEdge(int channel, std::vector<Mark> marks, std::shared_ptr<Listener> listener) {
  Executor::Lock lock(machine_.mutex);
  return Submit({StreamsOn(channel), std::move(marks), Request::kChanged, false, std::move(listener), true},
                lock);
}

uint64_t Sampler::Refresh(int stream_id, std::shared_ptr<Listener> listener) {
  Executor::Lock lock(machine_.mutex);
  return Submit({{stream_id}, {}, Request::kChanged, false, std::move(listener)}, lock);
}

uint64_t Sampler::finished_ticket() {
  const std::lock_guard lock(machine_.mutex);
  return machine_.stopping ? std::numeric_limits<uint64_t>::max() : requests_.finished_ticket();
}

std::vector<std::array<QueryRecord, kQueryCount>> Sampler::Records() {
  const std::lock_guard lock(machine_.mutex);
  std::vector<std::array<QueryRecord, kQueryCount>> records;
  records.reserve(machine_.cards.size());
  for (const Card& card : machine_.cards) records.push_back(card.records);
  return records;
}

void Sampler::Stop(bool exiting) {
  const std::lock_guard lock(machine_.mutex);
  machine_.stopping = true;
  exiting_ |= exiting;
  for (Wakeup* wakeup : {&machine_.tick_wakeup, &machine_.slow_card_wakeup, &machine_.sensor_wakeup,
                         &machine_.process_wakeup, &machine_.request_wakeup, &watchdog_wakeup_}) {
    wakeup->Notify();
  }
}

int Sampler::ResponsiveThreads() {
  const std::lock_guard lock(machine_.mutex);
  int responsive = threads_;
  for (const Executor& executor : executors_) responsive -= executor.StuckCalls();
  return responsive;
}

}  // namespace gpuscope
