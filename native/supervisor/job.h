// Starts the job and waits for it, telling Node what happens, a line each:
//
//   ready               we can run here, and will start the job at Node's first byte
//   started PID MIXED   MIXED is 1 if buffered standard output is mixed into the tail of standard error
//   failed ERRNO        it could not be started
//   ended CODE SIGNAL
//   signal N            we got a signal, so it was probably not sent to Node alone
//   synced GROUP HAD    every signal so far has been told. GROUP is 1 if the job is in our process group, and
//   HAD
//                       is its `Receipt` of the signal that was asked about
//   stopped N, continued
//
// Node's later requests are two bytes: a `Request` and a signal's number.
#pragma once

#include <sys/types.h>

#include <initializer_list>

#include "settings.h"
#include "signal_watch.h"
#include "streams.h"

namespace gpuscope::supervisor {

enum class Request : char { kKill = 'k', kSync = 's', kStopNode = 'z' };

void Tell(int control, const char* word, std::initializer_list<int> numbers = {});

class Job {
 public:
  // Throws std::system_error if the command cannot be run.
  Job(Settings& settings, const Streams& streams, char** command);

  // Serves Node until the job ends, and goes on waiting if Node dies. Gives the wait status.
  int Wait();

  pid_t pid() const { return pid_; }
  int signals() const { return signals_; }
  const SignalWatch& watch() const { return watch_; }

 private:
  void ReadSignals();
  void ReadStatus();
  void Serve();
  void ResumeNode();

  const Settings& settings_;
  int terminal_;
  int signals_;
  SignalWatch watch_;
  pid_t node_pid_;
  pid_t pid_ = 0;
  int status_ = 0;
  bool ended_ = false;
  bool stopped_ = false;
  bool node_stopped_ = false;
  bool node_listens_ = true;
};

}  // namespace gpuscope::supervisor
