// The end of what the job wrote, which Node reads once the job has ended.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace gpuscope::supervisor {

// Keeps the last `capacity_bytes` of a stream.
class StreamTail {
 public:
  explicit StreamTail(size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}
  void Append(std::string_view bytes);
  void SendTo(int fd) const;

 private:
  size_t capacity_bytes_;
  std::string ring_;
  size_t oldest_ = 0;
};

// Reads back what is written to a regular file from now on.
class FileTail {
 public:
  // Empty unless `fd` is a regular file that we may also read.
  static std::optional<FileTail> Open(int fd);
  void SendTo(int fd, size_t capacity_bytes) const;
  int reader() const { return reader_; }

 private:
  FileTail(int reader, off_t start) : reader_(reader), start_(start) {}
  int reader_;
  off_t start_;
};

}  // namespace gpuscope::supervisor
