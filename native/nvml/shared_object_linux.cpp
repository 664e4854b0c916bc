#include <dlfcn.h>
#include <link.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "shared_object.h"

namespace gpuscope::nvml {
namespace {

#if defined(__aarch64__)
constexpr const char* kMultiarchFolder = "/usr/lib/aarch64-linux-gnu";
#else
constexpr const char* kMultiarchFolder = "/usr/lib/x86_64-linux-gnu";
#endif

std::string LoadedPath(void* handle, const std::string& requested) {
  link_map* map = nullptr;
  return dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : requested;
}

std::string RealPath(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

// A copy of the stub outside its folder is known by its size and by the complaints that it would print.
bool HasStubBanner(const std::string& path) {
  constexpr size_t kSmallerThanAnyDriverBytes = size_t{512} * 1024;
  FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return false;
  std::string content(kSmallerThanAnyDriverBytes, '\0');
  const size_t size = std::fread(content.data(), 1, content.size(), file);
  std::fclose(file);
  return size < content.size() && content.find("is a stub library") != std::string::npos &&
         content.find("library at wrong path") != std::string::npos;
}

// CUDA's link-time stub has the real name and loads, but prints to standard output when called.
bool IsCudaStub(const std::string& path) {
  for (const std::string& spelling : {path, RealPath(path)}) {
    const std::string folder = spelling.substr(0, spelling.rfind('/'));
    if (folder.substr(folder.rfind('/') + 1) == "stubs") return true;
  }
  return HasStubBanner(path);
}

}  // namespace

// The loader stops at the first library of that name, so those behind it on its path are named too.
std::vector<std::string> SystemLibraryPaths() {
  const std::string name = "libnvidia-ml.so.1";
  const std::string multiarch = kMultiarchFolder;
  const char* search_path = secure_getenv("LD_LIBRARY_PATH");
  const std::string folders =
      std::string(search_path != nullptr ? search_path : "") + ":/usr/lib64:" + multiarch + ":" + multiarch +
      "/nvidia/current:/usr/local/nvidia/lib64:/usr/lib/wsl/lib:/run/opengl-driver/lib:";
  std::vector<std::string> paths = {name};
  for (size_t start = 0, end = 0; (end = folders.find(':', start)) != std::string::npos; start = end + 1) {
    if (folders[start] == '/') paths.push_back(folders.substr(start, end - start).append("/").append(name));
  }
  return paths;
}

SharedObject LoadSharedObject(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    const char* error = dlerror();
    return {nullptr, path, error != nullptr ? error : path + ": could not be loaded"};
  }
  const std::string loaded = LoadedPath(handle, path);
  if (!IsCudaStub(loaded)) return {handle, RealPath(loaded), ""};
  dlclose(handle);  // Never called, so safe to unload; left loaded, it would shadow the real library.
  return {nullptr, loaded, loaded + ": this is CUDA's link-time stub, not the driver's library"};
}

void* FindSymbol(const SharedObject& object, const char* name) { return dlsym(object.handle, name); }

}  // namespace gpuscope::nvml
