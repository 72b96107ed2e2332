// lance-nd-worker: answers the requests of `protocol.h`. It is started by the library, not by
// users.

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <utility>

#include "formats/cf/decode.h"
#include "formats/cf/rebuild.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/netcdf4.h"
#include "formats/netcdf/signatures.h"
#include "formats/worker/channel.h"
#include "formats/worker/protocol.h"
#include "formats/worker/publish.h"
#include "formats/worker/resource_limits.h"
#include "formats/worker/source_bytes.h"
#include "formats/worker/workers.h"

namespace lance_nd::netcdf {
namespace {

Result<File> Parse(const SourceBytes& source) {
  const std::string_view bytes = source.bytes();
  if (LooksClassic(bytes)) return ReadClassic(bytes);
  if (!LooksLikeHdf5(bytes)) return NotNetcdf(bytes);
  const ResourceLimits limits(
      bytes.size(), std::min(PlausibleValueBytes(source.size_on_disk()), MemoryForValues()));
  return ReadNetcdf4(bytes, source.size_on_disk());
}

class Worker {
 public:
  void Answer(MessageReader& message, MessageWriter& answer) {
    if (message.Get<Request>() == Request::kRead) {
      const auto request = message.Get<ReadRequest>();
      Attempt(request.path, answer, [&] { return At(request.path, Read(request, answer)); });
    } else {
      const auto request = message.Get<WriteRequest>();
      Attempt(request.path, answer, [&] { return Write(request, message, answer); });
    }
  }

  /// HDF5 does not tidy up after it has run out of memory, so the next file needs a new process.
  bool is_spent() const { return is_spent_; }

 private:
  // If `work` fails, its error takes the place of the answer.
  void Attempt(const std::string& path, MessageWriter& answer,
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
          "{}: the file needs more memory than there is, or than one of its size may take", path);
    }
    answer.Clear();
    // The host would take a missing file for one that its table has lost.
    answer.Put(KindOf(status) == ErrorKind::kOther ? status.WithDetail(nullptr) : status);
  }

  Status Read(const ReadRequest& request, MessageWriter& answer) {
    Result<File> file;
    {
      ARROW_ASSIGN_OR_RAISE(const SourceBytes source, SourceBytes::Open(request.path));
      file = Parse(source);
      const std::string checksum = file.ok() ? source.Checksum() : "";
      // First, since a file that is still being written also looks damaged.
      ARROW_RETURN_NOT_OK(source.CheckUnchanged());
      ARROW_RETURN_NOT_OK(file);
      answer.Put<Result<SourceFile>>(SourceFile{
          .mtime_ns = source.mtime_ns(), .size = source.size_on_disk(), .checksum = checksum});
    }
    ARROW_ASSIGN_OR_RAISE(const Dataset dataset, Decode(std::move(*file), request.raw,
                                                        request.displaced_attrs, attributes_));
    return PutDataset(dataset, answer);
  }

  Status Write(const WriteRequest& request, MessageReader& message, MessageWriter& answer) {
    const auto& [path, folder_bytes, partial_name] = request;
    ARROW_ASSIGN_OR_RAISE(const Dataset dataset, datasets_.Get(message));
    ARROW_ASSIGN_OR_RAISE(const File file, At(path, dataset.encoding.empty() ? EncodeAfresh(dataset)
                                                                             : Rebuild(dataset)));
    ARROW_RETURN_NOT_OK(Publish(file, path, folder_bytes, partial_name));
    answer.Put(Status::OK());
    return Status::OK();
  }

  AttributeConverter attributes_;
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
  Channel channel{FileDescriptor(STDIN_FILENO)};
  MessageWriter answer;
  answer.Put(kGreeting);
  if (!channel.Send(answer).ok()) {
    std::fputs("lance-nd-worker is started by lance-nd; there is no need to run it.\n", stderr);
    return 2;
  }
  channel.LendPages();
  Worker worker;
  do {
    auto message = channel.Receive();
    if (!message.ok()) break;
    // After a large answer the next request comes only once that has arrived, so this seldom waits.
    channel.AwaitDelivery();
    answer.Clear();
    MessageReader request(std::move(*message));
    worker.Answer(request, answer);
  } while (channel.Send(answer).ok() && !worker.is_spent());
  return 0;
}

}  // namespace
}  // namespace lance_nd::netcdf

// HDF5's exit handlers can crash after a damaged file, and there is nothing to flush.
int main() { _exit(lance_nd::netcdf::Serve()); }
