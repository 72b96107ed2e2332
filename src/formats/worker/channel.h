#pragma once

#include <sys/uio.h>

#include <atomic>
#include <memory>

#include <arrow/util/io_util.h>

#include "base/message.h"

namespace lance_nd::netcdf {

using arrow::internal::FileDescriptor;

/// Carries messages over a stream socket. An `IOError` means that the other end has gone.
class Channel {
 public:
  /// A call that waits gives up with `Cancelled` soon after `*cancelled` is set.
  explicit Channel(FileDescriptor socket, const std::atomic<bool>* cancelled = nullptr);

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

  FileDescriptor socket_;
  const std::atomic<bool>* cancelled_;
  // Pages reach a socket only through a pipe.
  FileDescriptor pipe_out_;
  FileDescriptor pipe_in_;
  bool has_lent_ = false;
};

}  // namespace lance_nd::netcdf
