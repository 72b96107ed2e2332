#include "formats/worker/channel.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <span>
#include <vector>

#include <arrow/buffer.h>

namespace lance_nd::netcdf {
namespace {

constexpr size_t kLendFromBytes = 256 * 1024;

}  // namespace

Channel::Channel(FileDescriptor socket, const std::atomic<bool>* cancelled)
    : socket_(std::move(socket)), cancelled_(cancelled) {
  const int buffer_bytes = 4 * 1024 * 1024;  // The system grants what it allows.
  setsockopt(socket_.fd(), SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
  if (cancelled_ == nullptr) return;
  const timeval patience{.tv_sec = 0, .tv_usec = 20'000};
  setsockopt(socket_.fd(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(socket_.fd(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

Status Channel::Check(ssize_t result) const {
  const bool waiting = result < 0 && (errno == EAGAIN || errno == EINTR);
  if (cancelled_ != nullptr && *cancelled_) return Status::Cancelled("cancelled");
  if (result > 0 || waiting) return Status::OK();
  return Status::IOError("the connection has closed");
}

void Channel::LendPages() {
  int ends[2];
  int unread = 0;
  if (ioctl(socket_.fd(), SIOCOUTQ, &unread) != 0 || pipe2(ends, O_CLOEXEC) != 0) return;
  pipe_out_ = FileDescriptor(ends[0]);
  pipe_in_ = FileDescriptor(ends[1]);
  fcntl(pipe_in_.fd(), F_SETPIPE_SZ, 1024 * 1024);  // A smaller one only takes more steps.
}

ssize_t Channel::Lend(const iovec& piece) {
  has_lent_ = true;
  const ssize_t piped = vmsplice(pipe_in_.fd(), &piece, 1, SPLICE_F_NONBLOCK);
  ssize_t sent = 0;
  while (sent < piped) {
    const ssize_t moved = splice(pipe_out_.fd(), nullptr, socket_.fd(), nullptr, piped - sent, 0);
    if (moved <= 0) break;
    sent += moved;
  }
  if (sent == 0 || sent < piped) pipe_in_ = FileDescriptor();
  return sent;
}

void Channel::AwaitDelivery() {
  int unread = 0;
  while (has_lent_ && ioctl(socket_.fd(), SIOCOUTQ, &unread) == 0 && unread > 0) usleep(500);
  has_lent_ = false;
}

Status Channel::Send(const MessageWriter& message) {
  int64_t size = message.size();
  std::vector<iovec> pieces{{&size, sizeof size}};
  for (const std::string_view piece : message.Pieces()) {
    if (!piece.empty()) pieces.push_back({const_cast<char*>(piece.data()), piece.size()});
  }
  const auto is_lent = [&](const iovec& piece) {
    return !pipe_in_.closed() && piece.iov_len >= kLendFromBytes;
  };
  for (size_t next = 0; next < pieces.size();) {
    ssize_t sent = 0;
    if (is_lent(pieces[next])) {
      sent = Lend(pieces[next]);
    } else {
      const auto copied = std::span(pieces).subspan(next);
      msghdr header{};
      header.msg_iov = copied.data();
      header.msg_iovlen =
          std::min<size_t>(std::ranges::find_if(copied, is_lent) - copied.begin(), IOV_MAX);
      sent = sendmsg(socket_.fd(), &header, MSG_NOSIGNAL);
      ARROW_RETURN_NOT_OK(Check(sent));
    }
    while (sent > 0) {
      iovec& piece = pieces[next];
      const size_t taken = std::min<size_t>(sent, piece.iov_len);
      piece = {static_cast<char*>(piece.iov_base) + taken, piece.iov_len - taken};
      sent -= taken;
      if (piece.iov_len == 0) ++next;
    }
  }
  return Status::OK();
}

Status Channel::ReceiveExactly(void* out, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t received = recv(socket_.fd(), static_cast<char*>(out) + done, size - done, 0);
    ARROW_RETURN_NOT_OK(Check(received));
    done += std::max<ssize_t>(received, 0);
  }
  return Status::OK();
}

Result<std::shared_ptr<arrow::Buffer>> Channel::Receive() {
  int64_t size = 0;
  ARROW_RETURN_NOT_OK(ReceiveExactly(&size, sizeof size));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> message, arrow::AllocateBuffer(size));
  ARROW_RETURN_NOT_OK(ReceiveExactly(message->mutable_data(), size));
  return message;
}

}  // namespace lance_nd::netcdf
