#include "encoder.h"

#include <cmath>

namespace gpuscope {
namespace {

constexpr size_t kMostSentIdentities = 8192;

Napi::Value NumberOrNull(Napi::Env env, double value) {
  return std::isnan(value) ? env.Null() : Napi::Number::New(env, value);
}

template <typename Items, typename Encode>
Napi::Array ArrayOf(Napi::Env env, const Items& items, Encode encode) {
  Napi::Array array = Napi::Array::New(env, items.size());
  uint32_t position = 0;
  for (const auto& item : items) array.Set(position++, encode(item));
  return array;
}

template <typename Items>
Napi::Array NumbersOf(Napi::Env env, const Items& items) {
  return ArrayOf(env, items, [](auto item) { return static_cast<double>(item); });
}

// Rows in, columns out, in memory that V8 owns: Electron refuses any other.
Napi::Float64Array Columns(Napi::Env env, const std::deque<double>& rows, size_t row_width) {
  Napi::Float64Array columns = Napi::Float64Array::New(env, rows.size());
  double* cells = columns.Data();
  const size_t row_count = rows.size() / row_width;
  auto value = rows.begin();
  for (size_t row = 0; row < row_count; row++) {
    for (size_t column = 0; column < row_width; column++) cells[column * row_count + row] = *value++;
  }
  return columns;
}

Napi::Object EncodeCard(Napi::Env env, const CardState& card) {
  Napi::Object object = Napi::Object::New(env);
  object["index"] = card.index;
  object["instances"] = NumbersOf(env, card.description.instances);
  object["gpuInstanceId"] = NumberOrNull(env, card.description.gpu_instance_id);
  object["computeInstanceId"] = NumberOrNull(env, card.description.compute_instance_id);
  object["unifiedMemory"] = static_cast<int>(card.description.unified_memory);
  object["recoveryAction"] = card.recovery_action;
  object["handleCode"] = card.description.handle_code;
  object["name"] = card.description.name;
  object["uuid"] = card.description.uuid;
  object["pciBusId"] = card.description.pci_bus_id;
  object["maxSmClockMhz"] = NumberOrNull(env, card.description.max_sm_clock_mhz);
  object["maxLinkWidth"] = NumberOrNull(env, card.description.max_link_width);
  object["memoryTotalBytes"] = NumberOrNull(env, card.memory_total_bytes);
  object["memoryFromV1"] = card.memory_from_v1;
  object["slowMemoryMs"] = NumberOrNull(env, card.slow_memory_ms);
  object["listsFromV3"] = card.lists_from_v3;
  object["powerSource"] = static_cast<int>(card.power_source);
  object["status"] = static_cast<int>(card.status);
  object["codes"] = NumbersOf(env, card.codes);
  object["lastFailures"] = NumbersOf(env, card.last_failures);
  return object;
}

Napi::Object EncodeIdentity(Napi::Env env, const Identity& identity) {
  Napi::Object object = Napi::Object::New(env);
  object["id"] = static_cast<double>(identity.id);
  object["pid"] = identity.pid;
  object["present"] = identity.present;
  object["name"] = identity.name;
  object["startMs"] = NumberOrNull(env, identity.start_ms);
  object["ancestors"] = NumbersOf(env, identity.ancestors);
  object["holdsGpu"] = identity.holds_gpu ? Napi::Boolean::New(env, *identity.holds_gpu) : env.Null();
  object["jobTag"] = identity.job_tag;
  return object;
}

Napi::Object EncodeEvent(Napi::Env env, const Event& event) {
  Napi::Object object = Napi::Object::New(env);
  object["timeMs"] = event.time_ms;
  object["device"] = NumberOrNull(env, event.card);
  object["kind"] = static_cast<int>(event.kind);
  object["value"] = event.value;
  return object;
}

Napi::Object EncodeSkippedList(Napi::Env env, const SkippedList& skipped) {
  Napi::Object object = Napi::Object::New(env);
  object["timeMs"] = skipped.time_ms;
  object["device"] = static_cast<double>(skipped.card);
  return object;
}

Napi::Object EncodeMark(Napi::Env env, const Mark& mark) {
  Napi::Object object = Napi::Object::New(env);
  object["timeMs"] = mark.time_ms;
  object["kind"] = mark.kind;
  object["name"] = mark.name;
  object["value"] = NumberOrNull(env, mark.value);
  object["device"] = NumberOrNull(env, mark.card);
  object["pid"] = NumberOrNull(env, mark.pid);
  if (!mark.allocator.empty()) object["allocator"] = mark.allocator;
  if (mark.scope != 0) object["scope"] = mark.scope;
  return object;
}

Napi::Object EncodeLosses(Napi::Env env, const Backlog::Contents& contents) {
  Napi::Object object = Napi::Object::New(env);
  object["rows"] = static_cast<double>(contents.dropped_rows);
  object["firstRowMs"] = contents.first_dropped_ms;
  object["lists"] = static_cast<double>(contents.dropped_lists);
  object["events"] = static_cast<double>(contents.dropped_events);
  object["marks"] = static_cast<double>(contents.dropped_marks);
  return object;
}

}  // namespace

void Encoder::AddState(Napi::Object& target, const MachineState& state) {
  if (state.revision == sent_revision_) return;
  sent_revision_ = state.revision;
  const Napi::Env env = target.Env();
  Napi::Object object = Napi::Object::New(env);
  object["cards"] = ArrayOf(env, state.cards, [&](const CardState& card) { return EncodeCard(env, card); });
  object["readEveryMs"] = ArrayOf(env, kQueryOfMetric, [&](Query query) {
    return static_cast<double>(state.read_every_ns[IndexOf(query)]) / kMillisecondNs;
  });
  target["state"] = object;
}

void Encoder::AddLists(Napi::Object& target, const std::vector<StampedList>& lists) {
  const Napi::Env env = target.Env();
  if (sent_identities_.size() > kMostSentIdentities) {
    sent_identities_.clear();
    target["forgetIdentities"] = true;
  }
  size_t length = 0;
  for (const StampedList& stamped : lists) length += 6 + 6 * stamped.list->entries.size();
  Napi::Float64Array numbers = Napi::Float64Array::New(env, length);
  double* cell = numbers.Data();
  std::vector<const Identity*> unsent;
  for (const auto& [time_ms, card, list] : lists) {
    *cell++ = time_ms;
    *cell++ = static_cast<double>(UnixUs(list->read_ns)) / 1000;
    *cell++ = static_cast<double>(card);
    *cell++ = list->code;
    *cell++ = static_cast<double>(list->entries.size());
    *cell++ = list->unlisted_bytes;
    for (const ProcessEntry& entry : list->entries) {
      if (sent_identities_.insert(entry.identity->id).second) unsent.push_back(entry.identity.get());
      *cell++ = static_cast<double>(entry.identity->id);
      *cell++ = entry.parent_pid;
      *cell++ = entry.memory_bytes;
      *cell++ = entry.utilization_percent;
      *cell++ = entry.cpu_percent;
      *cell++ = entry.spilled_bytes;
    }
  }
  target["lists"] = numbers;
  if (unsent.empty()) return;
  target["identities"] =
      ArrayOf(env, unsent, [&](const Identity* identity) { return EncodeIdentity(env, *identity); });
}

Napi::Value Encoder::EncodeOpening(Napi::Env env, const Opening& opening) {
  Napi::Object object = Napi::Object::New(env);
  object["code"] = opening.code;
  object["loadErrors"] = ArrayOf(env, opening.load_errors, [](const std::string& error) { return error; });
  object["skippedPaths"] = ArrayOf(env, opening.skipped_paths, [](const std::string& path) { return path; });
  object["path"] = opening.path;
  object["driverVersion"] = opening.driver_version;
  object["simulated"] = opening.simulated;
  object["inContainer"] = opening.host.in_container;
  object["hasDeviceFiles"] = opening.host.has_device_files;
  object["located"] = ArrayOf(env, opening.located, [&](double index) { return NumberOrNull(env, index); });
  sent_revision_ = 0;
  AddState(object, *opening.state);
  return object;
}

Napi::Value Encoder::EncodeDelivery(Napi::Env env, const std::optional<Delivery>& delivery) {
  if (!delivery) return env.Undefined();
  const Backlog::Contents& contents = delivery->contents;
  Napi::Object object = Napi::Object::New(env);
  object["columns"] = Columns(env, contents.rows, delivery->row_width);
  if (delivery->state) AddState(object, *delivery->state);
  if (!contents.lists.empty()) AddLists(object, contents.lists);
  if (!contents.skipped_lists.empty()) {
    object["skippedLists"] = ArrayOf(env, contents.skipped_lists, [&](const SkippedList& skipped) {
      return EncodeSkippedList(env, skipped);
    });
  }
  if (!contents.events.empty()) {
    object["events"] =
        ArrayOf(env, contents.events, [&](const Event& event) { return EncodeEvent(env, event); });
  }
  if (!contents.marks.empty()) {
    object["marks"] = ArrayOf(env, contents.marks, [&](const Mark& mark) { return EncodeMark(env, mark); });
  }
  if (contents.dropped_rows + contents.dropped_lists + contents.dropped_events + contents.dropped_marks > 0) {
    object["losses"] = EncodeLosses(env, contents);
  }
  return object;
}

Napi::Value Encoder::EncodeRecords(Napi::Env env,
                                   const std::vector<std::array<QueryRecord, kQueryCount>>& cards) {
  return ArrayOf(env, cards, [&](const auto& records) {
    return ArrayOf(env, records, [&](const QueryRecord& record) {
      Napi::Object object = Napi::Object::New(env);
      object["code"] = record.code;
      object["costMs"] = static_cast<double>(record.cost_ns) / kMillisecondNs;
      return object;
    });
  });
}

}  // namespace gpuscope
