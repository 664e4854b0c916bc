// Copies the job's output to where it was meant to go, and keeps its end.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "tail.h"
#include "terminal.h"

namespace gpuscope::supervisor {

class Relay {
 public:
  // Make it before the job starts, while a terminal still has its first modes.
  Relay(int source, int destination, size_t tail_bytes);

  // Once `job_ended` hangs up and the job's output is delivered, sends the tail to `tail_socket`.
  // Returns when the last writer has gone, daemons included, or the reader has.
  void Run(int job_ended, int tail_socket);

 private:
  // Waits for output and copies it. Gives its length, or nothing if `interrupt` or the time came first.
  std::optional<size_t> CopyNext(int interrupt, int timeout_ms);
  void DeliverLeftovers();
  bool Deliver(std::string_view bytes) const;
  void CloseSource();

  int source_;
  int destination_;
  std::optional<StreamTail> tail_;
  std::optional<ModeMirror> modes_;
};

}  // namespace gpuscope::supervisor
