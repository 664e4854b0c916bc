#include "decode.h"

#include <algorithm>
#include <cmath>

namespace gpuscope {
namespace {

double NumberAt(const Napi::Object& object, const char* key) {
  const Napi::Value value = object.Get(key);
  return value.IsNumber() ? value.As<Napi::Number>().DoubleValue() : nvml::kUnknown;
}

int64_t DurationNsAt(const Napi::Object& object, const char* key) {
  const double ms = NumberAt(object, key);
  return ms > 0 ? std::llround(ms * kMillisecondNs) : 0;
}

bool FlagAt(const Napi::Object& object, const char* key) { return object.Get(key).ToBoolean(); }

std::vector<Metric> MetricsIn(uint32_t mask) {
  std::vector<Metric> metrics;
  metrics.reserve(kMetricCount);
  for (uint8_t metric = 0; metric < kMetricCount; metric++) {
    if (((mask >> metric) & 1U) != 0) metrics.push_back(static_cast<Metric>(metric));
  }
  return metrics;
}

}  // namespace

StreamConfig DecodeStreamConfig(const Napi::Value& value) {
  StreamConfig config;
  if (value.IsUndefined()) {
    config.metrics = MetricsIn(~0U);
    config.processes = config.latest_only = true;
    return config;
  }
  const auto object = value.As<Napi::Object>();
  config.interval_ns = DurationNsAt(object, "intervalMs");
  config.metrics = MetricsIn(DecodeUnsigned(object.Get("metricMask")));
  config.processes = FlagAt(object, "processes");
  config.latest_only = FlagAt(object, "latestOnly");
  config.faults = FlagAt(object, "faults");
  config.process_interval_ns = DurationNsAt(object, "processIntervalMs");
  config.process_budget_share = NumberAt(object, "processBudgetPercent") / 100;
  config.list_spacing_ns = DurationNsAt(object, "listSpacingMs");
  config.sensor_spacing_ns = DurationNsAt(object, "sensorSpacingMs");
  config.most_rows = std::max(1U, DecodeUnsigned(object.Get("bufferTicks")));
  config.exact_start = FlagAt(object, "exactStart");
  config.deliver_every_ns = DurationNsAt(object, "deliverEveryMs");
  config.max_delay_ns = DurationNsAt(object, "patienceMs");
  config.channel = DecodeInt(object.Get("channel"));
  return config;
}

Mark DecodeMark(const Napi::Value& value) {
  const auto object = value.As<Napi::Object>();
  const Napi::Value allocator = object.Get("allocator");
  return {0,
          object.Get("kind").As<Napi::String>(),
          object.Get("name").As<Napi::String>(),
          NumberAt(object, "value"),
          NumberAt(object, "device"),
          NumberAt(object, "pid"),
          allocator.IsString() ? allocator.As<Napi::String>().Utf8Value() : "",
          object.Get("scope").ToNumber().Int32Value()};
}

}  // namespace gpuscope
