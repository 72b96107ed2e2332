#include "file/pages/stored_page.h"

namespace lance_nd::file {
namespace {

// A series takes a little from each of many long rows, so there the bytes count for more than in
// other pages.
constexpr int64_t kSmallRemoteRowBytes = 256 << 10;

}  // namespace

Status ChecksumMismatch(Range bytes) {
  return Corrupt("the bytes from {} to {} do not match their checksum", bytes.begin, bytes.end);
}

Status CheckBuffer(const StoredPage& page, size_t buffer, ByteSpan bytes) {
  const bool is_sound = page.checksums.empty() || page.checksums[buffer] == BufferChecksum(bytes);
  return is_sound ? Status::OK() : ChecksumMismatch(page.buffers[buffer]);
}

bool IsSlicedFromAfar(int64_t rows, int64_t chunk_bytes, int64_t all_bytes) {
  constexpr int64_t kMostBesideChunks = 64 << 10;
  return rows == 1 && chunk_bytes > kSmallRemoteRowBytes &&
         all_bytes - chunk_bytes <= kMostBesideChunks;
}

Ranges FirstBytesToFetch(const FileBytes& file, const StoredPage& page) {
  // Up to this size, one read of the whole page is cheaper than several of its parts.
  const int64_t small_page_bytes = !file.is_remote()       ? 32 << 10
                                   : page.rows.size() == 1 ? kSmallRemoteRowBytes
                                                           : 2 << 20;
  Ranges ranges = page.buffers;
  if (ranges.size() > kChunksBuffer && ranges[kChunksBuffer].size() > small_page_bytes) {
    // The last is the index of the rows, which a page of one row can do without.
    if (page.rows.size() == 1 && ranges.size() > kChunksBuffer + 1) ranges.pop_back();
    ranges.erase(ranges.begin() + kChunksBuffer);
  }
  return ranges;
}

Result<PageBuffers> PageBuffers::Open(const FileBytes& file, const StoredPage& page) {
  ARROW_ASSIGN_OR_RAISE(FileBytes held, file.With(FirstBytesToFetch(file, page)));
  return PageBuffers(std::move(held), page);
}

Result<ByteSpan> PageBuffers::Whole(size_t buffer) {
  if (buffer >= count()) return Corrupt("a page lacks a buffer");
  std::optional<ByteSpan> bytes = file_.Find(page_.buffers[buffer]);
  if (!bytes) {
    ARROW_ASSIGN_OR_RAISE(auto copies, file_.Copy({&page_.buffers[buffer], 1}));
    bytes = fetched_later_.emplace_back(std::move(copies[0])).span();
  }
  ARROW_RETURN_NOT_OK(CheckBuffer(page_, buffer, *bytes));
  return *bytes;
}

}  // namespace lance_nd::file
