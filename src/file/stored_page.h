#pragma once

#include <string_view>
#include <vector>

#include "file/page.h"
#include "store/store.h"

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

/// One buffer of a page, checked against its checksum.
Result<Bytes> ReadBuffer(const store::InputFile& file, const StoredPage& page, size_t buffer);

/// Fetches the buffers of one page. What it fetches whole, it checks.
class PageBuffers {
 public:
  PageBuffers(const store::InputFile& file, const StoredPage& page) : file_(file), page_(page) {}

  size_t count() const { return page_.buffers.size(); }
  int64_t size(size_t buffer) const { return page_.buffers[buffer].size(); }
  bool has_checksums() const { return !page_.checksums.empty(); }

  /// Fetches all buffers in one read. Later calls cost no more reads.
  Status FetchAll();
  bool has_all() const { return has_all_; }

  /// The bytes live as long as this object.
  Result<ByteSpan> Whole(size_t buffer);

  /// Not checked, unless `has_all`. The bytes live until the next call.
  Result<ByteSpan> Part(size_t buffer, Range range);

 private:
  ByteSpan Fetched(size_t buffer) const;

  const store::InputFile& file_;
  const StoredPage& page_;
  bool has_all_ = false;
  Bytes all_, part_;
  int64_t all_start_ = 0;
  std::vector<Bytes> whole_;
};

}  // namespace lance_nd::file
