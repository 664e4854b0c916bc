#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <ctime>

#include "host.h"

namespace gpuscope {
namespace {

std::string ProcPath(uint32_t pid, const char* entry) { return "/proc/" + std::to_string(pid) + "/" + entry; }

std::string ReadFile(const std::string& path, size_t most_bytes) {
  std::string content;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return content;
  char chunk[4096];
  ssize_t size = sizeof chunk;
  // These files fill every read but the last.
  while (size == sizeof chunk && content.size() < most_bytes) {
    size = read(file, chunk, sizeof chunk);
    if (size > 0) content.append(chunk, size);
  }
  close(file);
  return content;
}

std::string ReadLink(const std::string& path) {
  char target[4096];
  const ssize_t size = readlink(path.c_str(), target, sizeof target);
  return size > 0 ? std::string(target, size) : "";
}

// Read once, so that a process keeps its start time when the wall clock steps.
double BootTimeMs() {
  static const double boot_ms = [] {
    const auto read_ms = [](clockid_t clock) {
      timespec time{};
      clock_gettime(clock, &time);
      return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_nsec) / 1e6;
    };
    return std::round(read_ms(CLOCK_REALTIME) - read_ms(CLOCK_BOOTTIME));
  }();
  return boot_ms;
}

// The kernel's name is cut at 15 bytes, and PyTorch and Node replace it with their main thread's.
std::string ProgramName(uint32_t pid, const std::string& kernel_name) {
  const bool generic = kernel_name == "pt_main_thread" || kernel_name.find("MainThread") != std::string::npos;
  if (!generic && kernel_name.size() < 15) return kernel_name;
  const std::string program = BaseName(ReadLink(ProcPath(pid, "exe")));
  return !program.empty() && (generic || program.rfind(kernel_name, 0) == 0) ? program : kernel_name;
}

}  // namespace

HostFacts ReadHostFacts() {
  // The kernel gives its first PID namespace this fixed number.
  const std::string pid_namespace = ReadLink("/proc/self/ns/pid");
  return {!pid_namespace.empty() && pid_namespace != "pid:[4026531836]", access("/dev/nvidiactl", F_OK) == 0};
}

SystemMemory ReadSystemMemory() {
  const std::string text = ReadFile("/proc/meminfo", 4096);
  const auto bytes_after = [&](const std::string& label) {
    const size_t found = text.find(label);
    return found == std::string::npos ? 0 : 1024 * std::strtod(&text[found + label.size()], nullptr);
  };
  return {bytes_after("MemTotal:"), bytes_after("MemAvailable:")};
}

std::vector<GpuscopeAdapter> ReadAdapters() { return {}; }

std::vector<ProcessCounter> ReadProcessCounters() { return {}; }

std::optional<HostProcess> ReadHostProcess(uint32_t pid) {
  const std::string stat = ReadFile(ProcPath(pid, "stat"), 4096);
  // The name may hold spaces and brackets itself.
  const size_t name_start = stat.find('(');
  const size_t name_end = stat.rfind(')');
  if (name_start == std::string::npos || name_end == std::string::npos || name_end + 4 > stat.size())
    return {};

  // Numbered as in proc(5).
  constexpr int kParent = 4, kUserTicks = 14, kSystemTicks = 15, kStartTicks = 22;
  double fields[kStartTicks + 1] = {};
  const char* cursor = &stat[name_end + 3];
  for (int field = kParent; field <= kStartTicks; field++) {
    char* end = nullptr;
    fields[field] = static_cast<double>(std::strtoll(cursor, &end, 10));
    if (end == cursor) return {};
    cursor = end;
  }
  const double tick_ms = 1000.0 / static_cast<double>(sysconf(_SC_CLK_TCK));
  return HostProcess{ProgramName(pid, stat.substr(name_start + 1, name_end - name_start - 1)),
                     static_cast<uint32_t>(fields[kParent]), BootTimeMs() + fields[kStartTicks] * tick_ms,
                     (fields[kUserTicks] + fields[kSystemTicks]) * tick_ms};
}

std::optional<bool> HoldsDeviceFiles(uint32_t pid) {
  const std::string folder = ProcPath(pid, "fd/");
  DIR* descriptors = opendir(folder.c_str());
  if (descriptors == nullptr) return {};
  std::optional<bool> holds;
  while (const dirent* entry = readdir(descriptors)) {
    const std::string target = ReadLink(folder + entry->d_name);
    if (!target.empty()) holds = target.rfind("/dev/nvidia", 0) == 0;
    if (holds == true) break;
  }
  closedir(descriptors);
  return holds;
}

std::string ReadJobTag(uint32_t pid) {
  const std::string key = std::string(1, '\0') + "GPUSCOPE_EVENTS=";
  const std::string environment = '\0' + ReadFile(ProcPath(pid, "environ"), size_t{1} << 20U);
  const size_t found = environment.find(key);
  return found == std::string::npos ? "" : &environment[found + key.size()];
}

}  // namespace gpuscope
