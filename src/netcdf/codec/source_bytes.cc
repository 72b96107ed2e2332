#include "netcdf/codec/source_bytes.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>

#include <arrow/buffer.h>
#define ZLIB_CONST
#include <zlib.h>

#include "netcdf/codec/calendar.h"
#include "netcdf/codec/classic.h"
#include "netcdf/codec/text.h"

namespace lance_nd::netcdf {
namespace {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

/// From here on a file is mapped, so that one that is refused for its header is never read.
constexpr int64_t kMapFromBytes = 1024 * 1024;
constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kHdf5Magic = "\x89HDF\r\n\x1A\n";

Status Unreadable() { return InvalidArgument("cannot read the file: {}", std::strerror(errno)); }
Status Changed() { return InvalidArgument("the file changed while being read; try again"); }

int64_t PhysicalMemory() {
  static const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

int64_t MtimeNanos(const struct stat& status) {
  return static_cast<int64_t>(Int128{status.st_mtim.tv_sec} * kNanosPerSecond +
                              status.st_mtim.tv_nsec);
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
    const ssize_t got = read(fd, content->mutable_data() + done, size - done);
    if (got == 0) return Changed();
    if (got < 0 && errno != EINTR) return Unreadable();
    done += std::max<ssize_t>(got, 0);
  }
  return content;
}

Result<BufferPointer> Gunzip(std::string_view rest) {
  constexpr int64_t kStep = 1024 * 1024 * 1024;  // zlib counts in 32 bits.
  constexpr int64_t kEnoughToRecognise = 16 * 1024 * 1024;
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) return Status::OutOfMemory("zlib");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end_stream(&stream, &inflateEnd);
  ARROW_ASSIGN_OR_RAISE(auto out, arrow::AllocateResizableBuffer(256 * 1024));
  int64_t size = 0;
  while (true) {
    if (size == out->size()) {
      const std::string_view so_far(*out);
      if (size >= kEnoughToRecognise && !LooksClassic(so_far) && !LooksLikeHdf5(so_far)) {
        return NotNetcdf(so_far);
      }
      if (size > PhysicalMemory() / 4) {
        return InvalidArgument("too large to inflate in memory; gunzip the file first");
      }
      ARROW_RETURN_NOT_OK(out->Resize(size * 2));
    }
    stream.next_in = reinterpret_cast<const Bytef*>(rest.data());
    stream.avail_in = std::min<int64_t>(rest.size(), kStep);
    stream.next_out = out->mutable_data() + size;
    stream.avail_out = std::min(out->size() - size, kStep);
    const int result = inflate(&stream, Z_NO_FLUSH);
    rest.remove_prefix(reinterpret_cast<const char*>(stream.next_in) - rest.data());
    size = stream.next_out - out->data();
    if (result == Z_STREAM_END) {
      if (!rest.starts_with(kGzipMagic)) break;
      inflateReset(&stream);  // Parallel compressors write several members.
    } else if (result == Z_BUF_ERROR) {
      return InvalidArgument("the file is truncated: its gzip stream ends early");
    } else if (result != Z_OK) {
      return InvalidArgument("the file's gzip stream is damaged");
    }
  }
  ARROW_RETURN_NOT_OK(out->Resize(size, false));
  return BufferPointer(std::move(out));
}

/// It follows a user block, whose size is 0 or a power of two from 512.
std::optional<size_t> FindSuperblock(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at = std::max<size_t>(at * 2, 512)) {
    if (bytes.substr(at).starts_with(kHdf5Magic)) return at;
  }
  return std::nullopt;
}

}  // namespace

Result<SourceBytes> SourceBytes::Open(const std::string& path) {
  if (path.find('\0') != std::string::npos) return InvalidArgument("no such file");
  SourceBytes source;
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  source.file_ = Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!source.file_.valid() && errno == ENOENT) return InvalidArgument("no such file");
  if (!source.file_.valid() || fstat(source.file_.get(), &source.opened_) != 0) return Unreadable();
  const mode_t mode = source.opened_.st_mode;
  if (!S_ISREG(mode)) {
    return InvalidArgument("is a {}, not a file", S_ISDIR(mode)    ? "folder"
                                                  : S_ISFIFO(mode) ? "FIFO"
                                                                   : "device");
  }
  if (source.size_on_disk() == 0) return InvalidArgument("the file is empty");
  ARROW_ASSIGN_OR_RAISE(source.content_, Load(source.file_.get(), source.size_on_disk()));
  if (source.bytes().starts_with(kGzipMagic)) {
    auto inflated = Gunzip(source.bytes());
    ARROW_RETURN_NOT_OK(source.CheckUnchanged());
    ARROW_ASSIGN_OR_RAISE(source.content_, std::move(inflated));
  }
  return source;
}

std::string_view SourceBytes::bytes() const { return std::string_view(*content_); }

int64_t SourceBytes::mtime_ns() const { return MtimeNanos(opened_); }

Status SourceBytes::CheckUnchanged() const {
  struct stat now{};
  if (fstat(file_.get(), &now) != 0) return Unreadable();
  return now.st_size == opened_.st_size && MtimeNanos(now) == mtime_ns() ? Status::OK() : Changed();
}

bool LooksLikeHdf5(std::string_view bytes) { return FindSuperblock(bytes).has_value(); }

Status CheckHdf5Complete(std::string_view bytes) {
  constexpr size_t kThroughEndAddress = 52;
  const std::string_view block = bytes.substr(FindSuperblock(bytes).value_or(0));
  if (block.size() < kThroughEndAddress) {
    return InvalidArgument("the file is truncated: it ends inside its header, after {} bytes",
                           bytes.size());
  }
  const char version = block[8];
  if (version < 0 || version > 3 || block[version < 2 ? 13 : 9] != sizeof(uint64_t)) {
    return Status::OK();  // Left to HDF5.
  }
  const size_t addresses = version == 0 ? 24 : version == 1 ? 28 : 12;
  const auto declared = LoadAt<uint64_t>(block.data() + addresses, 2);
  if (declared <= bytes.size()) return Status::OK();
  return InvalidArgument("the file is truncated: its header declares {} bytes, but it has {}",
                         declared, bytes.size());
}

Status NotNetcdf(std::string_view bytes) {
  const std::string start = Lowercase(bytes.substr(0, 1024));
  for (const char* tag : {"<!doctype html", "<html", "<head", "<body"}) {
    if (start.find(tag) == std::string::npos) continue;
    return InvalidArgument(
        "not a NetCDF file: it looks like HTML, perhaps the error page of a failed download");
  }
  if (bytes.starts_with("\x0E\x03\x13\x01")) {
    return InvalidArgument("not a NetCDF file: it is HDF4; convert it to NetCDF-4 first");
  }
  return InvalidArgument("not a NetCDF file");
}

Status CheckFitsInMemory(int64_t value_bytes) {
  if (value_bytes <= PhysicalMemory()) return Status::OK();
  return InvalidArgument(
      "its {} bytes of values do not fit in memory; split the file along a dimension", value_bytes);
}

}  // namespace lance_nd::netcdf
