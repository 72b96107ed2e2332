#include "formats/netcdf/gzip.h"

#include <algorithm>

#include <arrow/buffer.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/wording.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/signatures.h"

namespace lance_nd::netcdf {
namespace {

/// More than any user block before HDF5, or any padding after a file.
constexpr size_t kEnoughToJudge = size_t{16} << 20U;

Status CheckWorthGoingOn(std::string_view so_far, uint64_t most_bytes) {
  std::optional<uint64_t> declared;
  if (so_far.size() >= kEnoughToJudge) {
    if (LooksClassic(so_far)) {
      ARROW_ASSIGN_OR_RAISE(declared, DeclaredClassicSize(so_far));
    } else if (LooksLikeHdf5(so_far)) {
      declared = DeclaredHdf5Size(so_far);
    } else {
      return NotNetcdf(so_far);
    }
  }
  if (std::max<uint64_t>(so_far.size(), declared.value_or(0)) >= most_bytes) {
    return InvalidArgument("it inflates to more than the limit of {} here; gunzip it first",
                           FormatSize(most_bytes));
  }
  if (!declared || so_far.size() < 2 * *declared + kEnoughToJudge) return Status::OK();
  return InvalidArgument("it inflates to far more than the {} bytes that its header declares",
                         *declared);
}

}  // namespace

bool LooksGzipped(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

Result<std::shared_ptr<arrow::Buffer>> Gunzip(std::string_view bytes, int64_t most_bytes) {
  constexpr int64_t kStep = int64_t{1} << 30U;  // zlib counts in 32 bits.
  constexpr int64_t kFirstSize = int64_t{256} << 10U;
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) return Status::OutOfMemory("zlib");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end_stream(&stream, &inflateEnd);
  ARROW_ASSIGN_OR_RAISE(auto out, arrow::AllocateResizableBuffer(std::min(kFirstSize, most_bytes)));
  int64_t size = 0;
  while (true) {
    if (size == out->size()) {
      ARROW_RETURN_NOT_OK(CheckWorthGoingOn(std::string_view(*out), most_bytes));
      ARROW_RETURN_NOT_OK(out->Resize(std::min(size * 2, most_bytes)));
    }
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = std::min<int64_t>(bytes.size(), kStep);
    stream.next_out = out->mutable_data() + size;
    stream.avail_out = std::min(out->size() - size, kStep);
    const int result = inflate(&stream, Z_NO_FLUSH);
    bytes.remove_prefix(reinterpret_cast<const char*>(stream.next_in) - bytes.data());
    size = stream.next_out - out->data();
    if (result == Z_STREAM_END) {
      if (!LooksGzipped(bytes)) break;
      inflateReset(&stream);  // Parallel compressors write several members.
    } else if (result == Z_BUF_ERROR) {
      return InvalidArgument("the file is truncated: its gzip stream ends early");
    } else if (result != Z_OK) {
      return InvalidArgument("the file's gzip stream is damaged");
    }
  }
  ARROW_RETURN_NOT_OK(out->Resize(size, false));
  return std::shared_ptr<arrow::Buffer>(std::move(out));
}

}  // namespace lance_nd::netcdf
