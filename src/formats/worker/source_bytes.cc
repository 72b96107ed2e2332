#include "formats/worker/source_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <arrow/buffer.h>
#include <arrow/buffer_builder.h>

#include "base/bytes.h"
#include "formats/netcdf/unpack.h"
#include "model/time/calendar.h"

namespace lance_nd::netcdf {
namespace {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

/// From here on a file is mapped, so that one that is refused for its header is never read.
constexpr int64_t kMapFromBytes = 1024 * 1024;

Status Unreadable() { return InvalidArgument("cannot read the file: {}", std::strerror(errno)); }
Status Changed() { return InvalidArgument("the file changed while being read; try again"); }

int64_t MtimeNanos(const struct stat& status) {
  return static_cast<int64_t>(model::Int128{status.st_mtim.tv_sec} * model::kNanosPerSecond +
                              status.st_mtim.tv_nsec);
}

std::vector<int64_t> StateOf(const struct stat& status) {
  return {static_cast<int64_t>(status.st_ino), status.st_size, MtimeNanos(status),
          status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

class MappedBuffer : public arrow::Buffer {
 public:
  using arrow::Buffer::Buffer;
  ~MappedBuffer() override { munmap(const_cast<uint8_t*>(data_), size_); }
};

Result<BufferPointer> Load(int fd, int64_t size) {
  if (size >= kMapFromBytes) {
    const void* mapped = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (mapped != MAP_FAILED) {
      return std::make_shared<MappedBuffer>(static_cast<const uint8_t*>(mapped), size);
    }
  }
  ARROW_ASSIGN_OR_RAISE(BufferPointer content, arrow::AllocateBuffer(size));
  for (int64_t done = 0; done < size;) {
    const ssize_t got = pread(fd, content->mutable_data() + done, size - done, done);
    if (got == 0) return Changed();
    if (got < 0 && errno != EINTR) return Unreadable();
    done += std::max<ssize_t>(got, 0);
  }
  return content;
}

}  // namespace

Result<SourceBytes> SourceBytes::Open(const std::string& path, int64_t most_bytes,
                                      const std::string& scratch) {
  if (path.find('\0') != std::string::npos) return InvalidArgument("no such file");
  SourceBytes source;
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  source.file_ = FileDescriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (source.file_.closed() && errno == ENOENT) return InvalidArgument("no such file");
  if (source.file_.closed() || fstat(source.file_.fd(), &source.opened_) != 0) return Unreadable();
  const mode_t mode = source.opened_.st_mode;
  if (!S_ISREG(mode)) {
    return InvalidArgument("is a {}, not a file", S_ISDIR(mode)    ? "folder"
                                                  : S_ISFIFO(mode) ? "FIFO"
                                                                   : "device");
  }
  if (source.size_on_disk() == 0) return InvalidArgument("the file is empty");
  ARROW_ASSIGN_OR_RAISE(source.content_, Load(source.file_.fd(), source.size_on_disk()));
  if (!LooksCompressed(source.bytes())) return source;
  const Status unpacked = source.Unpack(most_bytes, scratch);
  ARROW_RETURN_NOT_OK(source.CheckUnchanged() & unpacked);
  return source;
}

Status SourceBytes::Unpack(int64_t most_bytes, const std::string& scratch) {
  const FileDescriptor out(scratch.empty() ? -1
                                           : open(scratch.c_str(), O_RDWR | O_TRUNC | O_CLOEXEC));
  if (!scratch.empty()) {
    struct statvfs disk{};
    if (fstatvfs(out.fd(), &disk) != 0) return Unreadable();
    most_bytes = static_cast<int64_t>(disk.f_bavail * disk.f_frsize);
  }
  arrow::BufferBuilder in_memory;
  int64_t size = 0;
  ARROW_RETURN_NOT_OK(netcdf::Unpack(bytes(), most_bytes, [&](std::string_view piece) {
    size += std::ssize(piece);
    if (scratch.empty()) return in_memory.Append(piece);
    LetGoOfPages();
    const Status written =
        arrow::internal::FileWrite(out.fd(), AsBytes(piece).data(), std::ssize(piece));
    return written.ok()
               ? written
               : InvalidArgument("cannot inflate it to a temporary file: {}", written.ToString());
  }));
  checksum_ = Checksum();
  return (scratch.empty() ? in_memory.Finish(false) : Load(out.fd(), size)).Value(&content_);
}

void SourceBytes::LetGoOfPages() const {
  if (dynamic_cast<const MappedBuffer*>(content_.get()) != nullptr)
    madvise(const_cast<uint8_t*>(content_->data()), content_->size(), MADV_DONTNEED);
}

std::string_view SourceBytes::bytes() const { return std::string_view(*content_); }

std::string SourceBytes::Checksum() const {
  if (!checksum_.empty()) return checksum_;
  RunningChecksum checksum;
  constexpr size_t kStep = size_t{32} << 20U;
  for (size_t done = 0; done < bytes().size(); done += kStep) {
    if (done > 0) LetGoOfPages();
    checksum.Add(AsBytes(bytes().substr(done, kStep)));
  }
  return checksum.wide_value();
}

int64_t SourceBytes::mtime_ns() const { return MtimeNanos(opened_); }

std::vector<int64_t> SourceBytes::state() const { return StateOf(opened_); }

Status SourceBytes::CheckState(const std::vector<int64_t>& expected) const {
  struct stat now{};
  if (fstat(file_.fd(), &now) != 0) return Unreadable();
  return StateOf(now) == expected ? Status::OK() : Changed();
}

Status SourceBytes::CheckUnchanged() const {
  struct stat now{};
  if (fstat(file_.fd(), &now) != 0) return Unreadable();
  return now.st_size == opened_.st_size && MtimeNanos(now) == mtime_ns() ? Status::OK() : Changed();
}

}  // namespace lance_nd::netcdf
