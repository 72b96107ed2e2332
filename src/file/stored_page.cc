#include "file/stored_page.h"

namespace lance_nd::file {
namespace {

Status Check(const StoredPage& page, size_t buffer, ByteSpan bytes) {
  if (page.checksums.empty() || page.checksums[buffer] == BufferChecksum(bytes))
    return Status::OK();
  return ChecksumMismatch(page.buffers[buffer]);
}

}  // namespace

Status ChecksumMismatch(Range bytes) {
  return Corrupt("the bytes from {} to {} do not match their checksum", bytes.begin, bytes.end);
}

Result<Bytes> ReadBuffer(const store::InputFile& file, const StoredPage& page, size_t buffer) {
  ARROW_ASSIGN_OR_RAISE(Bytes bytes, file.Read(page.buffers[buffer]));
  ARROW_RETURN_NOT_OK(Check(page, buffer, bytes.span()));
  return bytes;
}

Status PageBuffers::FetchAll() {
  if (has_all_) return Status::OK();
  Range span{INT64_MAX, 0};
  for (const Range& buffer : page_.buffers) {
    if (buffer.size() == 0) continue;
    span = {std::min(span.begin, buffer.begin), std::max(span.end, buffer.end)};
  }
  if (span.end > 0) {
    ARROW_ASSIGN_OR_RAISE(all_, file_.Read(span));
    all_start_ = span.begin;
  }
  for (size_t buffer = 0; buffer < count(); ++buffer) {
    ARROW_RETURN_NOT_OK(Check(page_, buffer, Fetched(buffer)));
  }
  has_all_ = true;
  return Status::OK();
}

Result<ByteSpan> PageBuffers::Whole(size_t buffer) {
  if (buffer >= count()) return Corrupt("a page lacks a buffer");
  if (has_all_) return Fetched(buffer);
  ARROW_ASSIGN_OR_RAISE(whole_.emplace_back(), ReadBuffer(file_, page_, buffer));
  return whole_.back().span();
}

Result<ByteSpan> PageBuffers::Part(size_t buffer, Range range) {
  if (buffer >= count() || range.end > size(buffer)) return Corrupt("a page is cut short");
  if (has_all_) return Fetched(buffer).subspan(range.begin, range.size());
  const int64_t start = page_.buffers[buffer].begin;
  ARROW_ASSIGN_OR_RAISE(part_, file_.Read({start + range.begin, start + range.end}));
  return part_.span();
}

ByteSpan PageBuffers::Fetched(size_t buffer) const {
  if (size(buffer) == 0) return {};
  return all_.span().subspan(page_.buffers[buffer].begin - all_start_, size(buffer));
}

}  // namespace lance_nd::file
