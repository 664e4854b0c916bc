// What is measured, and which driver call gives it.
#pragma once

#include <array>
#include <cstddef>

#include "clock.h"

namespace gpuscope {

// In the order of METRICS in lib/model/metrics.ts.
enum Metric : uint8_t {
  kMemoryUsed,
  kPeakMemory,
  kMemoryFree,
  kUtilization,
  kMemoryBusy,
  kPower,
  kPowerLimit,
  kEnergy,
  kTemperature,
  kSmClock,
  kMemoryClock,
  kClockReasons,
  kLinkWidth,
  kMetricCount,
};

// One read of one card, which may take several driver calls. In the order of QUERIES in
// lib/live/addon-types.ts.
enum class Query : uint8_t {
  kMemory,
  kUtilization,
  kPower,
  kPowerLimit,
  kEnergy,
  kTemperature,
  kSmClock,
  kMemoryClock,
  kClockReasons,
  kLinkWidth,
  kEcc,
  kXid,
  kHealth,
  kProcesses,
  kDescribe,
};
constexpr size_t kQueryCount = 15;
constexpr size_t kMetricQueryCount = 10;  // Those before kEcc.
constexpr size_t kTimedQueryCount = 13;   // Those before kProcesses.

using QuerySet = uint32_t;

constexpr size_t IndexOf(Query query) { return static_cast<size_t>(query); }
constexpr QuerySet Only(Query query) { return 1U << IndexOf(query); }
constexpr bool Has(QuerySet set, Query query) { return (set & Only(query)) != 0; }

constexpr QuerySet kFaultQueries = Only(Query::kEcc) | Only(Query::kXid) | Only(Query::kHealth);

constexpr std::array<Query, kMetricCount> kQueryOfMetric = {
    Query::kMemory,      Query::kMemory,       Query::kMemory,    Query::kUtilization, Query::kUtilization,
    Query::kPower,       Query::kPowerLimit,   Query::kEnergy,    Query::kTemperature, Query::kSmClock,
    Query::kMemoryClock, Query::kClockReasons, Query::kLinkWidth,
};

// About how often each sensor refreshes; reading faster gives the same value again.
constexpr std::array<int64_t, kTimedQueryCount> kRefreshMs = {
    0,     // Memory is live bookkeeping.
    200,   // Utilisation's window is 1/6 s at the shortest.
    100,   // Power.
    1000,  // Its limit changes only by hand.
    100,   // Energy.
    500,   // Temperature.
    200,   // Clocks and their reasons: 100 ms in a data centre, else 500 ms.
    200,  200,
    1000,  // The link.
    1000,  // ECC.
    500,   // Xid.
    1000,  // Health: whether it needs a reset.
};
constexpr int64_t kFastPowerRefreshMs = 20;
constexpr int64_t kSensorTimeShare = 20;  // No sensor takes more than one part in this many of wall time.

}  // namespace gpuscope
