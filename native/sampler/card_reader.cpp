#include "card_reader.h"

namespace gpuscope {
namespace {

// Just under its period, so that phase edges add no reads.
constexpr int64_t kHealthLifetimeNs = 900 * kMillisecondNs;

void Refuse(Query query, nvml::Code code, Answer& answer) {
  answer.code = code;
  answer.first = answer.second = {code};
  answer.memory = {code};
  answer.xids.clear();
  if (query == Query::kDescribe) answer.description = {code};
  if (query == Query::kProcesses)
    answer.processes = std::make_shared<const ProcessList>(ProcessList{code, {}, NowNs()});
}

}  // namespace

void CardReader::Read(const Job& job, Answer& answer) {
  if (job.condition == Job::kRenew) driver_.session->Renew();
  const nvml::Session::Use use(*driver_.session, job.query == Query::kDescribe);
  const nvml::Code code = use.code() != nvml::kSuccess ? use.code() : Obstacle(job.query);
  if (code == nvml::kSuccess) {
    Ask(job, answer);
  } else {
    Refuse(job.query, code, answer);
  }
  if (job.query == Query::kPower) answer.power_source = device_.power().source();
}

void CardReader::Release() {
  const nvml::Session::Use use(*driver_.session, true);
  if (use.code() == nvml::kSuccess) xids_.Release();
}

// Under MIG the instances have the memory and the processes, and the card has the sensors.
nvml::Code CardReader::Obstacle(Query query) {
  if (query == Query::kDescribe) return nvml::kSuccess;
  if (query == Query::kProcesses && device_.has_instances()) return nvml::kOfInstances;
  const bool is_sensor = query != Query::kMemory && query != Query::kProcesses && query != Query::kHealth;
  if (is_sensor && nvml::IsInstance(device_.address().index())) {
    return query == Query::kUtilization ? nvml::kNotSupported : nvml::kOfWholeCard;
  }
  return query == Query::kXid ? nvml::kSuccess : device_.address().Ready();
}

// What the system has in use says nothing of the card, but what it has left is the card's headroom.
nvml::MemoryReading CardReader::ReadMemory() {
  const nvml::MemoryReading own = device_.ReadMemory();
  if (device_.unified_memory() != nvml::UnifiedMemory::kSystem || nvml::IsFault(own.code)) return own;
  SystemMemory system;
  if (driver_.simulated_system_memory != nullptr) {
    driver_.simulated_system_memory(&system.total_bytes, &system.available_bytes);
  } else {
    system = ReadSystemMemory();
  }
  if (system.total_bytes == 0) return {nvml::kUnified};
  return {nvml::kSuccess, system.total_bytes, nvml::kUnknown, system.available_bytes};
}

nvml::Reading CardReader::ReadHealth() {
  const int64_t now_ns = NowNs();
  if (now_ns - found_healthy_ns_ < kHealthLifetimeNs) return {nvml::kSuccess, 0};
  nvml::Reading action{nvml::kSuccess, 0};
  if (nvml::IsInstance(device_.address().index())) {
    device_.address().Verify();
  } else {
    action = device_.ReadRecoveryAction();
  }
  if (action.value == 0) found_healthy_ns_ = now_ns;
  return action;
}

void CardReader::Ask(const Job& job, Answer& answer) {
  switch (job.query) {
    case Query::kMemory:
      answer.memory = ReadMemory();
      answer.code = answer.memory.code;
      return;
    case Query::kProcesses:
      answer.processes =
          processes_.Read({job.condition == Job::kAllFresh, job.condition == Job::kEdge, job.slow_memory});
      answer.code = answer.processes->code;
      return;
    case Query::kDescribe:
      answer.description = device_.Describe();
      answer.code = answer.description.handle_code;
      return;
    case Query::kXid: {
      const std::lock_guard lock(xid_mutex_);
      answer.xids.clear();
      answer.code = xids_.Poll(device_.address().Ready(), answer.xids);
      return;
    }
    case Query::kUtilization:
      device_.ReadUtilization(answer.first, answer.second);
      break;
    case Query::kPower:
      answer.first = device_.power().ReadWatts();
      break;
    case Query::kPowerLimit:
      answer.first = device_.power().ReadLimitWatts();
      break;
    case Query::kEnergy:
      answer.first = device_.ReadEnergyJoules();
      break;
    case Query::kTemperature:
      answer.first = device_.ReadTemperatureCelsius();
      break;
    case Query::kSmClock:
      answer.first = device_.ReadClockMhz(nvml::kClockSm);
      break;
    case Query::kMemoryClock:
      answer.first = device_.ReadClockMhz(nvml::kClockMemory);
      break;
    case Query::kClockReasons:
      answer.first = device_.ReadClockReasons();
      break;
    case Query::kLinkWidth:
      answer.first = device_.ReadLinkWidth();
      break;
    case Query::kHealth:
      answer.first = ReadHealth();
      break;
    case Query::kEcc:
      answer.first = device_.ReadUncorrectedEccErrors();
      break;
  }
  answer.code = answer.first.code;
}

}  // namespace gpuscope
