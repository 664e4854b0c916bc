#include "relay.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>

namespace gpuscope::supervisor {
namespace {

// How long a descendant that is just leaving, such as `tee`, may delay the report.
constexpr std::chrono::milliseconds kLinger{200};
// More than a terminal holds, which cannot be asked.
constexpr int kTerminalBytes = 128 * 1024;

}  // namespace

Relay::Relay(int source, int destination, size_t tail_bytes)
    : source_(source), destination_(destination), tail_(tail_bytes) {
  if (isatty(source) != 0) modes_.emplace(source, destination);
}

void Relay::Run(int job_ended, int tail_socket) {
  while (source_ >= 0 && CopyNext(job_ended, -1)) {
  }
  DeliverLeftovers();
  if (tail_) tail_->SendTo(tail_socket);
  tail_.reset();
  close(tail_socket);
  while (source_ >= 0) CopyNext(-1, -1);
}

std::optional<size_t> Relay::CopyNext(int interrupt, int timeout_ms) {
  pollfd watched[] = {{source_, POLLIN, 0}, {destination_, 0, 0}, {interrupt, 0, 0}};
  if (poll(watched, 3, timeout_ms) <= 0 || watched[2].revents != 0) return std::nullopt;
  char buffer[65536];
  const ssize_t length = watched[0].revents != 0 ? read(source_, buffer, sizeof buffer) : 0;
  if (length <= 0) {
    CloseSource();
    return 0;
  }
  std::string_view bytes(buffer, static_cast<size_t>(length));
  if (modes_) {
    if ((bytes[0] & TIOCPKT_IOCTL) != 0) modes_->Update();
    bytes.remove_prefix(1);
  }
  if (tail_) tail_->Append(bytes);
  if (!Deliver(bytes)) CloseSource();
  return bytes.size();
}

// All that the job wrote is owed however slow the reader is, but a daemon may never stop writing.
void Relay::DeliverLeftovers() {
  using Clock = std::chrono::steady_clock;
  int owed_bytes = kTerminalBytes;
  if (!modes_) ioctl(source_, FIONREAD, &owed_bytes);
  const auto deadline = Clock::now() + kLinger;
  while (source_ >= 0) {
    const auto left_ms = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left_ms <= 0 && owed_bytes <= 0) return;
    const auto copied = CopyNext(-1, std::max(static_cast<int>(left_ms), 0));
    if (!copied) return;
    owed_bytes = std::max(owed_bytes - static_cast<int>(*copied), 0);
  }
}

// A pipe keeps only short writes whole, so these end with lines: other jobs may be writing to it too.
bool Relay::Deliver(std::string_view bytes) const {
  while (!bytes.empty()) {
    std::string_view piece = bytes.substr(0, PIPE_BUF);
    const size_t line_end = piece.rfind('\n');
    if (piece.size() < bytes.size() && line_end != std::string_view::npos)
      piece = piece.substr(0, line_end + 1);
    // A full disk would not have ended the job, as the SIGPIPE from closing its pipe would.
    if (!WriteAll(destination_, piece) && errno != ENOSPC && errno != EDQUOT) return false;
    bytes.remove_prefix(piece.size());
  }
  return true;
}

// A job that writes on now gets SIGPIPE, or EIO from a terminal, as it would from the destination itself.
void Relay::CloseSource() {
  close(source_);
  close(destination_);
  source_ = -1;
}

}  // namespace gpuscope::supervisor
