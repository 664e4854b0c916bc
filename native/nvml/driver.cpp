#include "driver.h"

#include <set>
#include <utility>

#include "shared_object.h"

namespace gpuscope::nvml {
namespace {

constexpr unsigned kMostDevices = 1000;  // From here on, indices stand for MIG instances.

template <typename Function>
void Bind(const SharedObject& object, const char* name, Function& function) {
  function = reinterpret_cast<Function>(FindSymbol(object, name));
}

bool Load(const std::string& path, Driver& driver) {
  const SharedObject object = LoadSharedObject(path);
  if (object.handle == nullptr) {
    driver.load_errors.push_back(object.error);
    return false;
  }
  if (FindSymbol(object, "nvmlInit_v2") == nullptr) {
    driver.load_errors.push_back(object.path + ": this is not NVML (it has no nvmlInit_v2)");
    return false;
  }
#define GPUSCOPE_BIND(symbol, parameters) Bind(object, #symbol, driver.functions.symbol);
  GPUSCOPE_NVML_FUNCTIONS(GPUSCOPE_BIND)
#undef GPUSCOPE_BIND
  Bind(object, "gpuscopeSimulatedHost", driver.simulated_host);
  Bind(object, "gpuscopeSimulatedProcess", driver.simulated_process);
  Bind(object, "gpuscopeSimulatedSystemMemory", driver.simulated_system_memory);
  Bind(object, "gpuscopeSimulatedAdapter", driver.simulated_adapter);
  Bind(object, "gpuscopeSimulatedCounters", driver.simulated_counters);
  driver.session = &Session::Of(driver.functions);
  driver.path = object.path;
  return true;
}

Code CountCards(Driver& driver) {
  const Session::Use use(*driver.session, true);
  if (use.code() != kSuccess) return use.code();
  const Code code = Call(driver.functions.nvmlDeviceGetCount_v2, &driver.device_count);
  if (code != kSuccess) return code;
  if (driver.device_count > kMostDevices) return kOutOfRange;
  driver.version = CallForText(driver.functions.nvmlSystemGetDriverVersion);
  return kSuccess;
}

Code Start(Driver& driver) {
  if (const Code code = driver.session->Join(); code != kSuccess) return code;
  Code code = CountCards(driver);
  if (code == kUninitialized || code == kDriverNotLoaded) {
    // The driver was reloaded under an idle monitor, which has yet to notice.
    driver.session->Renew();
    code = CountCards(driver);
  }
  if (code != kSuccess) driver.session->Leave();
  return code;
}

}  // namespace

Driver OpenDriver(const std::string& library) {
  Driver driver, failed;
  std::set<const Session*> tried;
  for (const std::string& path : library.empty() ? SystemLibraryPaths() : std::vector{library}) {
    if (!Load(path, driver) || !tried.insert(driver.session).second) continue;
    driver.init_code = Start(driver);
    if (driver.init_code == kSuccess) return driver;
    driver.skipped_paths.push_back(driver.path);
    // A library that is not the running driver's says only that none runs, so any other complaint is truer.
    const bool truer = failed.init_code == kDriverNotLoaded && driver.init_code != kDriverNotLoaded;
    if (failed.init_code == kNotRead || truer) failed = driver;
  }
  failed.load_errors = std::move(driver.load_errors);
  return failed;
}

Reading FindCardIndex(const Driver& driver, const std::string& uuid) {
  const Functions& functions = driver.functions;
  const Session::Use use(*driver.session, true);
  DeviceHandle handle = nullptr;
  Code code = use.code();
  if (code == kSuccess) code = Call(functions.nvmlDeviceGetHandleByUUID, uuid.c_str(), &handle);
  if (code == kSuccess && uuid.rfind("MIG-", 0) == 0) {
    code = Call(functions.nvmlDeviceGetDeviceHandleFromMigDeviceHandle, handle, &handle);
  }
  if (code != kSuccess) return {code};
  return ReadNumber<unsigned>(1, 0, driver.device_count - 1.0, functions.nvmlDeviceGetIndex, handle);
}

}  // namespace gpuscope::nvml
