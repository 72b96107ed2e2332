// lance-nd-worker: answers the requests of `protocol.h`. It is started by the library, not by
// users.

#include <malloc.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/memory_pool.h>

#include "formats/cf/rebuild.h"
#include "formats/worker/channel.h"
#include "formats/worker/protocol.h"
#include "formats/worker/publish.h"
#include "formats/worker/reading.h"

namespace lance_nd::netcdf {
namespace {

class Worker {
 public:
  explicit Worker(Channel& channel) : channel_(channel) {}

  void Answer(Request kind, MessageReader& message, MessageWriter& answer) {
    if (kind == Request::kRead) {
      const auto request = message.Get<ReadRequest>();
      Attempt(request.path + ": ", answer,
              [&] { return At(request.path, reader_.Answer(request, answer)); });
    } else if (kind == Request::kTile) {
      const auto request = message.Get<TileRequest>();
      Attempt("", answer, [&] { return reader_.Answer(request, answer); });
    } else {
      const auto request = message.Get<WriteRequest>();
      Attempt(request.path + ": ", answer, [&] { return Write(request, message, answer); });
    }
  }

  /// HDF5 does not tidy up after it has run out of memory, so the next file needs a new process.
  bool is_spent() const { return is_spent_; }

 private:
  // If `work` fails, its error takes the place of the answer.
  void Attempt(const std::string& prefix, MessageWriter& answer,
               const std::function<Status()>& work) {
    Status status;
    try {
      status = work();
    } catch (const std::bad_alloc&) {
      status = Status::OutOfMemory("");
    } catch (const std::length_error&) {
      status = Status::OutOfMemory("");
    }
    if (status.ok()) return;
    if (status.IsOutOfMemory()) {
      is_spent_ = true;
      status = InvalidArgument(
          "{}the file needs more memory than there is, or than one of its size may take", prefix);
    }
    answer.Clear();
    // The host would take a missing file for one that its table has lost.
    answer.Put(KindOf(status) == ErrorKind::kOther ? status.WithDetail(nullptr) : status);
  }

  Result<std::optional<PackedTile>> ReceiveTile(File& file) {
    ARROW_ASSIGN_OR_RAISE(auto received, channel_.Receive());
    MessageReader message(std::move(received));
    const auto header = message.Get<std::optional<TileHeader>>();
    ARROW_RETURN_NOT_OK(message.status());
    if (!header) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto values, GetArray(message));
    return RebuildTile(file, header->variable, header->box, *values->data(), header->corrections);
  }

  Status Write(const WriteRequest& request, MessageReader& message, MessageWriter& answer) {
    const std::string& path = request.path;
    // After a failure, tiles may still be on their way.
    is_spent_ = !request.split.empty();
    ARROW_ASSIGN_OR_RAISE(const Dataset dataset, datasets_.Get(message));
    ARROW_ASSIGN_OR_RAISE(
        File file,
        At(path, dataset.encoding.empty() ? EncodeAfresh(dataset, request.split)
                                          : Rebuild(dataset, MemoryForValues(), request.split)));
    NextTile next_tile;
    if (!request.split.empty()) next_tile = [&] { return At(path, ReceiveTile(file)); };
    ARROW_RETURN_NOT_OK(Publish(file, path, request.folder_bytes, request.partial_name, next_tile));
    answer.Put(Status::OK());
    is_spent_ = false;
    return Status::OK();
  }

  Channel& channel_;
  SourceReader reader_;
  DatasetReader datasets_;
  bool is_spent_ = false;
};

void DetachFromHost() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A size limit is then an error like a full disk.
  std::signal(SIGBUS, [](int) { _exit(kExitFileShrank); });
#ifdef SYS_close_range
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);  // The host's locks and pipes are not ours.
#endif
}

int Serve() {
  DetachFromHost();
  // glibc's heap grows without end when large aligned blocks come and go, as tiles do.
  if (arrow::default_memory_pool()->backend_name() == "system") mallopt(M_MMAP_THRESHOLD, 1 << 20);
  Channel channel{FileDescriptor(STDIN_FILENO)};
  MessageWriter answer;
  answer.Put(kGreeting);
  if (!channel.Send(answer).ok()) {
    std::fputs("lance-nd-worker is started by lance-nd; there is no need to run it.\n", stderr);
    return 2;
  }
  channel.LendPages();
  Worker worker(channel);
  for (bool is_open = true; is_open && !worker.is_spent();) {
    auto message = channel.Receive();
    if (!message.ok()) break;
    // After a large answer the next request comes only once that has arrived, so this seldom waits.
    channel.AwaitDelivery();
    answer.Clear();
    const int64_t request_bytes = (*message)->size();
    MessageReader request(std::move(*message));
    const auto kind = request.Get<Request>();
    worker.Answer(kind, request, answer);
    is_open = channel.Send(answer).ok();
    // The host counts this memory as free again. Tiles are all alike, and reuse theirs.
    if (kind == Request::kTile || request_bytes + answer.size() < kUnaskedValueBytes) continue;
    channel.AwaitDelivery();
    answer.Clear();
    request = MessageReader(std::make_shared<arrow::Buffer>(""));
    arrow::default_memory_pool()->ReleaseUnused();
    malloc_trim(0);
  }
  return 0;
}

}  // namespace
}  // namespace lance_nd::netcdf

// HDF5's exit handlers can crash after a damaged file, and there is nothing to flush.
int main() { _exit(lance_nd::netcdf::Serve()); }
