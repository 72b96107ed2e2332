#include "formats/netcdf/unpack.h"

#include <algorithm>

#include <arrow/util/compression.h>

#include "base/wording.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/signatures.h"

namespace lance_nd::netcdf {
namespace {

/// More than any user block before HDF5, or any padding after a file.
constexpr size_t kEnoughToJudge = size_t{16} << 20U;

bool LooksGzipped(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

class Progress {
 public:
  explicit Progress(uint64_t most_bytes) : most_bytes_(most_bytes) {}

  Status Add(std::string_view piece) {
    size_ += piece.size();
    if (start_.size() < kEnoughToJudge) {
      start_ += piece;
      if (start_.size() >= kEnoughToJudge) ARROW_RETURN_NOT_OK(ReadHeader());
    }
    if (std::max(size_, declared_.value_or(0)) >= most_bytes_) {
      return Status::CapacityError("it inflates to more than the ", FormatSize(most_bytes_),
                                   " that there is room for");
    }
    if (!declared_ || size_ < 2 * *declared_ + kEnoughToJudge) return Status::OK();
    return InvalidArgument("it inflates to far more than the {} bytes that its header declares",
                           *declared_);
  }

 private:
  Status ReadHeader() {
    if (LooksClassic(start_)) return DeclaredClassicSize(start_).Value(&declared_);
    declared_ = DeclaredHdf5Size(start_);
    return LooksLikeHdf5(start_) ? Status::OK() : NotNetcdf(start_);
  }

  const uint64_t most_bytes_;
  std::string start_;
  uint64_t size_ = 0;
  std::optional<uint64_t> declared_;
};

}  // namespace

bool LooksCompressed(std::string_view bytes) {
  return LooksGzipped(bytes) || bytes.starts_with("BZh");
}

Status Unpack(std::string_view bytes, int64_t most_bytes,
              const std::function<Status(std::string_view)>& take) {
  const bool is_gzip = LooksGzipped(bytes);
  const char* name = is_gzip ? "gzip" : "bzip2";
  ARROW_ASSIGN_OR_RAISE(
      const auto codec,
      arrow::util::Codec::Create(is_gzip ? arrow::Compression::GZIP : arrow::Compression::BZ2));
  ARROW_ASSIGN_OR_RAISE(const auto stream, codec->MakeDecompressor());
  Progress progress(most_bytes);
  std::string room(size_t{256} << 10U, '\0');
  while (true) {
    const auto step =
        stream->Decompress(std::ssize(bytes), reinterpret_cast<const uint8_t*>(bytes.data()),
                           std::ssize(room), reinterpret_cast<uint8_t*>(room.data()));
    if (!step.ok()) return InvalidArgument("the file's {} stream is damaged", name);
    bytes.remove_prefix(step->bytes_read);
    const std::string_view piece(room.data(), step->bytes_written);
    ARROW_RETURN_NOT_OK(progress.Add(piece));
    ARROW_RETURN_NOT_OK(take(piece));
    if (stream->IsFinished()) {
      if (!LooksCompressed(bytes)) return Status::OK();
      ARROW_RETURN_NOT_OK(stream->Reset());  // Parallel compressors write several members.
    } else if (piece.empty() && step->bytes_read == 0) {
      return InvalidArgument("the file is truncated: its {} stream ends early", name);
    }
  }
}

}  // namespace lance_nd::netcdf
