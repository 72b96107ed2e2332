#pragma once

#include <string_view>
#include <vector>

#include "file/file_bytes.h"
#include "file/pages/page.h"

namespace lance_nd::file {

/// Where a page lies in a file. `layout` points into the file's metadata.
struct StoredPage {
  std::string_view layout;
  std::vector<Range> buffers;
  /// As in `EncodedPage`.
  std::vector<uint32_t> checksums;
  int64_t decoded_bytes = 0;
  Range rows;

  int64_t stored_bytes() const { return Count(buffers); }
};

Status ChecksumMismatch(Range bytes);

Status CheckBuffer(const StoredPage& page, size_t buffer, ByteSpan bytes);

/// The only buffer of a mini-block page that can be large, and that can be read in parts.
inline constexpr size_t kChunksBuffer = 1;

/// Whether it is a page of one row, of which a slice from an object store needs only few bytes.
bool IsSlicedFromAfar(int64_t rows, int64_t chunk_bytes, int64_t all_bytes);

/// What any read of the page needs: all of a small one, and all but the chunks of a large one.
Ranges FirstBytesToFetch(const FileBytes& file, const StoredPage& page);

/// The buffers of one page.
class PageBuffers {
 public:
  /// The arguments must outlive the result.
  static Result<PageBuffers> Open(const FileBytes& file, const StoredPage& page);

  size_t count() const { return page_.buffers.size(); }
  Range place(size_t buffer) const { return page_.buffers[buffer]; }
  bool has_checksums() const { return !page_.checksums.empty(); }
  const FileBytes& file() const { return file_; }

  /// Checked against its checksum. The bytes live as long as this object.
  Result<ByteSpan> Whole(size_t buffer);

 private:
  PageBuffers(FileBytes file, const StoredPage& page) : file_(std::move(file)), page_(page) {}

  FileBytes file_;
  const StoredPage& page_;
  std::vector<Bytes> fetched_later_;
};

}  // namespace lance_nd::file
