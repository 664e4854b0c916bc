// Windows' own account of GPU memory. The functions are looked up when needed, since some systems lack them.
#include <windows.h>

#include <pdh.h>
#include <pdhmsg.h>

#include <map>
#include <mutex>

#include "../nvml/wide_text_windows.h"
#include "host.h"

namespace gpuscope {
namespace {

template <typename Function>
Function* SystemFunction(const wchar_t* library, const char* name) {
  HMODULE module = LoadLibraryExW(library, nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  if (module == nullptr) return nullptr;
  return reinterpret_cast<Function*>(reinterpret_cast<void*>(GetProcAddress(module, name)));
}

// As in d3dkmthk.h, which only the driver kit is sure to have.
struct KmtAdapter {
  UINT handle;
  LUID luid;
  ULONG sources;
  BOOL precise_regions;
};
struct KmtAdapterList {
  ULONG count;
  KmtAdapter* adapters;
};
struct KmtQuery {
  UINT handle;
  UINT type;
  void* answer;
  UINT answer_bytes;
};
struct KmtAddress {
  UINT bus, device, function;
};
constexpr UINT kKmtAdapterAddress = 6;

class CounterQuery {
 public:
  CounterQuery() {
    const auto open = SystemFunction<decltype(PdhOpenQueryW)>(L"pdh.dll", "PdhOpenQueryW");
    const auto add = SystemFunction<decltype(PdhAddEnglishCounterW)>(L"pdh.dll", "PdhAddEnglishCounterW");
    // "Dedicated Usage" and "Shared Usage" count commitments, which can exceed the card.
    usable_ = open != nullptr && add != nullptr && collect_ != nullptr && format_ != nullptr &&
              open(nullptr, 0, &query_) == ERROR_SUCCESS &&
              add(query_, L"\\GPU Process Memory(*)\\Local Usage", 0, &local_) == ERROR_SUCCESS &&
              add(query_, L"\\GPU Process Memory(*)\\Non Local Usage", 0, &non_local_) == ERROR_SUCCESS;
  }

  std::vector<ProcessCounter> Read() {
    const std::lock_guard lock(mutex_);
    if (!usable_ || collect_(query_) != ERROR_SUCCESS) return {};
    std::map<std::string, double> non_local = Values(non_local_);
    std::vector<ProcessCounter> counters;
    for (const auto& [instance, bytes] : Values(local_))
      counters.push_back({instance, bytes, non_local[instance]});
    return counters;
  }

 private:
  std::map<std::string, double> Values(PDH_HCOUNTER counter) const {
    DWORD bytes = 0, count = 0;
    if (format_(counter, PDH_FMT_LARGE, &bytes, &count, nullptr) != static_cast<PDH_STATUS>(PDH_MORE_DATA))
      return {};
    // The names are written behind the items.
    std::vector<PDH_FMT_COUNTERVALUE_ITEM_W> items(bytes / sizeof(PDH_FMT_COUNTERVALUE_ITEM_W) + 1);
    if (format_(counter, PDH_FMT_LARGE, &bytes, &count, items.data()) != ERROR_SUCCESS) return {};
    std::map<std::string, double> values;
    for (DWORD i = 0; i < count; i++) {
      const PDH_FMT_COUNTERVALUE& value = items[i].FmtValue;
      if (value.CStatus != PDH_CSTATUS_VALID_DATA && value.CStatus != PDH_CSTATUS_NEW_DATA) continue;
      values[ToUtf8(items[i].szName)] += static_cast<double>(value.largeValue);
    }
    return values;
  }

  decltype(PdhCollectQueryData)* const collect_ =
      SystemFunction<decltype(PdhCollectQueryData)>(L"pdh.dll", "PdhCollectQueryData");
  decltype(PdhGetFormattedCounterArrayW)* const format_ =
      SystemFunction<decltype(PdhGetFormattedCounterArrayW)>(L"pdh.dll", "PdhGetFormattedCounterArrayW");
  std::mutex mutex_;
  PDH_HQUERY query_ = nullptr;
  PDH_HCOUNTER local_ = nullptr, non_local_ = nullptr;
  bool usable_ = false;
};

}  // namespace

std::vector<GpuscopeAdapter> ReadAdapters() {
  static const auto enumerate =
      SystemFunction<LONG WINAPI(KmtAdapterList*)>(L"gdi32.dll", "D3DKMTEnumAdapters2");
  static const auto ask = SystemFunction<LONG WINAPI(KmtQuery*)>(L"gdi32.dll", "D3DKMTQueryAdapterInfo");
  static const auto close = SystemFunction<LONG WINAPI(UINT*)>(L"gdi32.dll", "D3DKMTCloseAdapter");
  KmtAdapterList list{};
  if (enumerate == nullptr || ask == nullptr || close == nullptr || enumerate(&list) != 0) return {};
  std::vector<KmtAdapter> opened(list.count);
  list.adapters = opened.data();
  if (enumerate(&list) != 0) return {};
  opened.resize(list.count);
  std::vector<GpuscopeAdapter> adapters;
  for (KmtAdapter& adapter : opened) {
    KmtAddress address{};
    KmtQuery query{adapter.handle, kKmtAdapterAddress, &address, sizeof address};
    if (ask(&query) == 0) {
      const uint64_t high = static_cast<uint32_t>(adapter.luid.HighPart);
      adapters.push_back({high << 32U | adapter.luid.LowPart, address.bus, address.device});
    }
    close(&adapter.handle);
  }
  return adapters;
}

std::vector<ProcessCounter> ReadProcessCounters() {
  static auto* const query = new CounterQuery;  // Never destroyed: threads may outlive the destructors.
  return query->Read();
}

}  // namespace gpuscope
