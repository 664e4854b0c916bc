#include "card_reader.h"

namespace gpuscope {

void CardReader::Read(const Job& job, Answer& answer) {
  switch (job.query) {
    case Query::kMemory:
      answer.memory = device_.ReadMemory();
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
      answer.code = xids_.Poll(answer.xids);
      return;
    }
    case Query::kUtilization:
      device_.ReadUtilization(answer.first, answer.second);
      break;
    case Query::kPower:
      answer.first = device_.ReadPowerWatts();
      answer.power_source = device_.power_source();
      break;
    case Query::kPowerLimit:
      answer.first = device_.ReadPowerLimitWatts();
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
    case Query::kEcc:
      answer.first = device_.ReadUncorrectedEccErrors();
      break;
  }
  answer.code = answer.first.code;
}

}  // namespace gpuscope
