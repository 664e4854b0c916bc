#include "process_state.h"

#include <glob.h>

#include <algorithm>
#include <fstream>
#include <sstream>
#include <string>

namespace gpuscope::supervisor {
namespace {

bool ListedChildrenRun(const char* path) {
  std::ifstream children(path);
  for (pid_t child = 0; children >> child;) {
    const char letter = StateOf(child).letter;
    if (letter != 'R' && letter != 'S' && letter != 'D') return false;
  }
  return children.eof();
}

}  // namespace

ProcessState StateOf(pid_t pid) {
  std::string text;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), text, '\0');
  // Numbered as in proc_pid_stat(5). The second is a name, which may hold anything.
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  ProcessState state;
  fields >> state.letter;
  for (int number = 4; number <= 34; ++number) {
    if (number == 11)
      fields >> state.child_faults;
    else if (number == 34)
      fields >> state.caught_signals;
    else
      fields >> text;
  }
  return state;
}

bool AllChildrenRun(pid_t pid) {
  const std::string pattern = "/proc/" + std::to_string(pid) + "/task/*/children";
  glob_t lists{};
  const bool all_run = glob(pattern.c_str(), GLOB_NOSORT, nullptr, &lists) == 0 &&
                       std::all_of(lists.gl_pathv, lists.gl_pathv + lists.gl_pathc, ListedChildrenRun);
  globfree(&lists);
  return all_run;
}

}  // namespace gpuscope::supervisor
