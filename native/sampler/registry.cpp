#include "registry.h"

#include <cstdlib>
#include <set>
#include <thread>

#include "sampler.h"

namespace gpuscope {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<int, std::weak_ptr<Sampler>> samplers;
  std::set<std::string> guarded_libraries;
  int last_id = 0;
  bool stopped = false;
};

// Never destroyed: threads may outlive the static destructors.
Registry& TheRegistry() {
  static auto* registry = new Registry;
  return *registry;
}

[[maybe_unused]] void StopAll() {
  constexpr int64_t kLongestWaitNs = 250 * kMillisecondNs;
  constexpr int64_t kLongestShutdownNs = 5 * kSecondNs;  // Without persistence mode it stops the cards.
  std::vector<std::shared_ptr<Sampler>> samplers;
  {
    Registry& registry = TheRegistry();
    const std::lock_guard lock(registry.mutex);
    if (registry.stopped) return;
    registry.stopped = true;
    for (const auto& [id, weak] : registry.samplers) {
      if (auto sampler = weak.lock()) samplers.push_back(std::move(sampler));
    }
  }
  for (const auto& sampler : samplers) sampler->Stop(true);
  const int64_t deadline_ns = NowNs() + kLongestWaitNs;
  for (const auto& sampler : samplers) {
    while (sampler->ResponsiveThreads() > 0 && NowNs() < deadline_ns) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
  while (nvml::Session::AnyShuttingDown() && NowNs() < deadline_ns + kLongestShutdownNs) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

int RegisterSampler(const std::shared_ptr<Sampler>& sampler) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  for (auto it = registry.samplers.begin(); it != registry.samplers.end();) {
    it = it->second.expired() ? registry.samplers.erase(it) : std::next(it);
  }
  registry.samplers[++registry.last_id] = sampler;
  return registry.last_id;
}

std::shared_ptr<Sampler> FindSampler(int id) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.samplers.find(id);
  return found == registry.samplers.end() ? nullptr : found->second.lock();
}

// Exit handlers run newest first, so each library needs one of ours after its own.
// Windows needs none: it ends the other threads before it unloads anything.
void StopSamplersAtExit([[maybe_unused]] const std::string& library_path) {
#ifndef _WIN32
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (registry.guarded_libraries.insert(library_path).second) std::atexit(StopAll);
#endif
}

}  // namespace gpuscope
