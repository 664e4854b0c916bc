// Decides what the job's standard output and error are, so that its error text can be read afterwards.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <optional>

#include "settings.h"
#include "tail.h"

namespace gpuscope::supervisor {

struct Streams {
  int job_stdout = STDOUT_FILENO;
  int job_stderr = STDERR_FILENO;
  // Set if `job_stderr` stands in for a terminal.
  int terminal = -1;
  // Set if standard error is a file, which the job then writes by itself.
  std::optional<FileTail> file;
  // Standard output shares a file or pipe with it, so text that the job buffered can follow its last error.
  bool mixes_buffered_output = false;
};

// Starts the relays that are needed. They learn of the job's end when `job_ended` hangs up.
Streams ConnectStreams(const Settings& settings, char** argv, int job_ended);

}  // namespace gpuscope::supervisor
