#include "file/file_bytes.h"

#include <algorithm>

namespace lance_nd::file {
namespace {

// A gap up to this size costs less to read than to skip.
constexpr int64_t kLocalGapBytes = 4 << 10;
constexpr int64_t kRemoteGapBytes = 256 << 10;

// Beyond this, several requests at once are faster than one.
constexpr int64_t kJoinedBytes = 8 << 20;

}  // namespace

Result<FileBytes> FileBytes::With(Ranges wanted) const {
  FileBytes layer(file_, size_, is_remote_);
  layer.below_ = this;
  std::erase_if(wanted, [this](Range range) { return Find(range).has_value(); });
  if (wanted.empty()) return layer;
  std::ranges::sort(wanted, {}, &Range::begin);
  const int64_t largest_gap = is_remote_ ? kRemoteGapBytes : kLocalGapBytes;
  Ranges joined = {wanted.front()};
  for (const Range& range : wanted) {
    Range& last = joined.back();
    const int64_t gap = range.begin - last.end;
    if (gap < 0 || (gap <= largest_gap && last.size() < kJoinedBytes)) {
      last.end = std::max(last.end, range.end);
    } else {
      joined.push_back(range);
    }
  }
  ARROW_ASSIGN_OR_RAISE(std::vector<Bytes> fetched, Fetch(joined));
  layer.pieces_.reserve(joined.size());
  for (size_t i = 0; i < joined.size(); ++i) {
    layer.pieces_.push_back({joined[i].begin, std::move(fetched[i])});
  }
  return layer;
}

Status FileBytes::HoldTail(int64_t start) {
  ARROW_ASSIGN_OR_RAISE(Bytes tail, file_->Read({start, size_}));
  pieces_.clear();
  pieces_.push_back({start, std::move(tail)});
  return Status::OK();
}

std::optional<ByteSpan> FileBytes::Find(Range range) const {
  if (range.size() == 0) return ByteSpan();
  const auto after = std::ranges::upper_bound(pieces_, range.begin, {}, &Piece::start);
  if (after != pieces_.begin() && range.size() > 0) {
    const auto& [start, bytes] = after[-1];
    if (range.end - start <= std::ssize(bytes)) {
      return bytes.span().subspan(range.begin - start, range.size());
    }
  }
  return below_ == nullptr ? std::nullopt : below_->Find(range);
}

Result<std::vector<Bytes>> FileBytes::Copy(RangeSpan ranges) const {
  std::vector<Bytes> copies;
  copies.reserve(ranges.size());
  for (const Range& range : ranges) {
    const auto held = Find(range);
    if (!held) return Fetch(ranges);
    copies.emplace_back(*held);
  }
  return copies;
}

Result<std::vector<Bytes>> FileBytes::Fetch(RangeSpan ranges) const {
  if (file_ == nullptr) return Corrupt("a position lies outside the file");
  return file_->ReadMany(ranges);
}

}  // namespace lance_nd::file
