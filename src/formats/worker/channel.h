#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <utility>

#include "base/message.h"

namespace lance_nd::netcdf {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_;
};

/// Carries messages over a stream socket. An `IOError` means that the other end has gone.
class Channel {
 public:
  /// A call that waits gives up with `Cancelled` soon after `*cancelled` is set.
  explicit Channel(Descriptor socket, const std::atomic<bool>* cancelled = nullptr);

  /// From now on `Send` hands the system the pages of a large buffer, which saves a copy. A message
  /// must then stay as it is until `AwaitDelivery`, and a closed socket may raise SIGPIPE.
  void LendPages();
  /// Returns once the other end has received all that was lent, or has gone.
  void AwaitDelivery();

  Status Send(const MessageWriter& message);
  Result<std::shared_ptr<arrow::Buffer>> Receive();

 private:
  /// The bytes sent. After a refusal, which may make that zero, nothing more is lent.
  ssize_t Lend(const iovec& piece);
  Status ReceiveExactly(void* out, size_t size);
  /// OK if a transfer that returned `result` can go on.
  Status Check(ssize_t result) const;

  Descriptor socket_;
  const std::atomic<bool>* cancelled_;
  // Pages reach a socket only through a pipe.
  Descriptor pipe_out_;
  Descriptor pipe_in_;
  bool has_lent_ = false;
};

}  // namespace lance_nd::netcdf
