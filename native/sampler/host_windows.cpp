#include <windows.h>
#include <winternl.h>

#include <cmath>

#include "../nvml/wide_text_windows.h"
#include "host.h"

namespace gpuscope {
namespace {

constexpr double kFrom1601To1970Ms = 11'644'473'600'000;

double Milliseconds(const FILETIME& time) {
  return (time.dwHighDateTime * 0x1p32 + time.dwLowDateTime) / 1e4;
}

uint32_t ParentPid(HANDLE process) {
  using Query = NTSTATUS(NTAPI*)(HANDLE, PROCESSINFOCLASS, void*, ULONG, ULONG*);
  static const auto query = reinterpret_cast<Query>(
      reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationProcess")));
  ULONG_PTR basic[6] = {};  // PROCESS_BASIC_INFORMATION, whose last field the SDKs name differently.
  if (query == nullptr || query(process, ProcessBasicInformation, basic, sizeof basic, nullptr) != 0)
    return 0;
  return static_cast<uint32_t>(basic[5]);
}

}  // namespace

HostFacts ReadHostFacts() { return {}; }

SystemMemory ReadSystemMemory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  if (!GlobalMemoryStatusEx(&status)) return {};
  return {static_cast<double>(status.ullTotalPhys), static_cast<double>(status.ullAvailPhys)};
}

std::optional<HostProcess> ReadHostProcess(uint32_t pid) {
  HANDLE process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, pid);
  if (process == nullptr) return {};
  std::optional<HostProcess> result;
  FILETIME created, exited, kernel, user;
  wchar_t path[1024];
  DWORD length = 1024;
  if (GetProcessTimes(process, &created, &exited, &kernel, &user) &&
      QueryFullProcessImageNameW(process, 0, path, &length)) {
    result = HostProcess{BaseName(ToUtf8(path)), ParentPid(process),
                         std::round(Milliseconds(created) - kFrom1601To1970Ms),
                         Milliseconds(kernel) + Milliseconds(user)};
  }
  CloseHandle(process);
  return result;
}

std::optional<bool> HoldsDeviceFiles(uint32_t /*pid*/) { return {}; }

std::string ReadJobTag(uint32_t /*pid*/) { return ""; }

}  // namespace gpuscope
