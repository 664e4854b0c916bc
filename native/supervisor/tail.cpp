#include "tail.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "posix.h"

namespace gpuscope::supervisor {

void StreamTail::Append(std::string_view bytes) {
  // Pages that are reserved cost nothing until they are written.
  if (ring_.empty()) ring_.reserve(capacity_bytes_);
  const size_t fitting = std::min(bytes.size(), capacity_bytes_ - ring_.size());
  ring_.append(bytes.substr(0, fitting));
  bytes.remove_prefix(fitting);
  while (!bytes.empty()) {
    const size_t copied = bytes.copy(&ring_[oldest_], capacity_bytes_ - oldest_);
    oldest_ = (oldest_ + copied) % capacity_bytes_;
    bytes.remove_prefix(copied);
  }
}

void StreamTail::SendTo(int fd) const {
  const std::string_view ring = ring_;
  if (WriteAll(fd, ring.substr(oldest_))) WriteAll(fd, ring.substr(0, oldest_));
}

std::optional<FileTail> FileTail::Open(int fd) {
  struct stat file {};
  if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  const int reader = open(("/proc/self/fd/" + std::to_string(fd)).c_str(), O_RDONLY | O_CLOEXEC);
  if (reader < 0) return std::nullopt;
  const bool appends = (fcntl(fd, F_GETFL) & O_APPEND) != 0;
  return FileTail(reader, appends ? file.st_size : lseek(fd, 0, SEEK_CUR));
}

void FileTail::SendTo(int fd, size_t capacity_bytes) const {
  // A file that has shrunk was emptied, as by log rotation.
  const off_t end = lseek(reader_, 0, SEEK_END);
  off_t at = std::max(end < start_ ? 0 : start_, end - static_cast<off_t>(capacity_bytes));
  char piece[65536];
  while (at < end) {
    const ssize_t length = pread(reader_, piece, sizeof piece, at);
    if (length <= 0 || !WriteAll(fd, {piece, static_cast<size_t>(length)})) return;
    at += length;
  }
}

}  // namespace gpuscope::supervisor
