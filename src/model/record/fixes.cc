#include "model/record/fixes.h"

#include <cstring>
#include <utility>

#include <zstd.h>

#include "model/record/packed.h"

namespace lance_nd::netcdf {
namespace {

constexpr char kPlain = 0;
constexpr char kZstd = 1;
constexpr size_t kCompressFromBytes = 32;
constexpr int64_t kLongestVarint = 10;

void PutVarint(uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

std::optional<uint64_t> TakeVarint(std::string_view& bytes) {
  uint64_t number = 0;
  for (unsigned shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return number;
  }
  return std::nullopt;
}

uint64_t LoadBits(const char* value, int width) {
  switch (width) {
    case 1:
      return LoadAt<uint8_t>(value);
    case 2:
      return LoadAt<uint16_t>(value);
    case 4:
      return LoadAt<uint32_t>(value);
    default:
      return LoadAt<uint64_t>(value);
  }
}

Status UnfitFixes() {
  return Corrupt("the corrections in the encoding record do not fit the values");
}

Result<std::string> Inflate(std::string_view fixes, int64_t most_bytes) {
  const std::string_view body = fixes.substr(1);
  if (fixes.front() == kPlain) return std::string(body);
  const int64_t size = InflatedSize(fixes);
  if (size == 0 || size > most_bytes) return UnfitFixes();
  std::string plain(size, '\0');
  if (ZSTD_decompress(plain.data(), size, body.data(), body.size()) != size) return UnfitFixes();
  return plain;
}

/// Calls `apply(gap, changes)` for each fix. It takes its change from the front of `changes`, and
/// returns whether that made sense.
template <typename Apply>
Status ForEachFix(std::string_view fixes, int64_t most_bytes, Apply apply) {
  if (fixes.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string plain, Inflate(fixes, most_bytes));
  std::string_view changes = plain;
  const std::optional<uint64_t> gap_bytes = TakeVarint(changes);
  if (!gap_bytes || *gap_bytes > changes.size()) return UnfitFixes();
  std::string_view gaps = changes.substr(0, *gap_bytes);
  changes.remove_prefix(*gap_bytes);
  while (!gaps.empty()) {
    const std::optional<uint64_t> gap = TakeVarint(gaps);
    if (!gap || !apply(*gap, changes)) return UnfitFixes();
  }
  return changes.empty() ? Status::OK() : UnfitFixes();
}

}  // namespace

void FixWriter::AddIndex(int64_t index) {
  PutVarint(index - next_index_, gaps_);
  next_index_ = index + 1;
}

void FixWriter::CompareNumbers(std::string_view stored, const char* restored, int width,
                               int64_t first_index) {
  if (stored.empty() || std::memcmp(stored.data(), restored, stored.size()) == 0) return;
  const unsigned unused_bits = 64 - 8 * width;
  for (size_t at = 0; at < stored.size(); at += width) {
    const uint64_t difference = LoadBits(&stored[at], width) - LoadBits(restored + at, width);
    if (difference == 0) continue;
    const uint64_t at_top = difference << unused_bits;
    const uint64_t sign = at_top >> 63U == 0 ? 0 : ~uint64_t{0};
    AddIndex(first_index + at / width);
    PutVarint((at_top << 1U ^ sign) >> unused_bits, changes_);
  }
}

void FixWriter::CompareStrings(std::string_view stored, std::string_view restored) {
  if (stored == restored) return;
  PackedReader stored_strings(stored);
  PackedReader restored_strings(restored);
  for (int64_t index = 0; !stored_strings.done(); ++index) {
    const std::optional<std::string_view> text = stored_strings.String();
    if (text == restored_strings.String()) continue;
    AddIndex(index);
    AppendPackedString(text, changes_);
  }
}

Status FixWriter::Copy(std::string_view fixes, bool of_strings,
                       const std::function<bool(int64_t)>& keeps) {
  int64_t index = -1;
  return ForEachFix(fixes, INT64_MAX, [&](uint64_t gap, std::string_view& changes) {
    const std::string_view start = changes;
    if (of_strings) {
      PackedReader change(changes);
      change.String();
      changes = change.rest();
    } else if (!TakeVarint(changes)) {
      return false;
    }
    if (gap >= INT64_MAX - 1 - std::max<int64_t>(index, 0)) return false;
    index += static_cast<int64_t>(gap) + 1;
    if (!keeps(index)) return true;
    AddIndex(index);
    changes_ += start.substr(0, start.size() - changes.size());
    return true;
  });
}

std::string FixWriter::Finish() const {
  if (empty()) return {};
  std::string plain(1, kPlain);
  PutVarint(gaps_.size(), plain);
  plain.append(gaps_).append(changes_);
  if (plain.size() < kCompressFromBytes) return plain;
  std::string compressed(1 + ZSTD_compressBound(plain.size()), kZstd);
  const size_t size = ZSTD_compress(&compressed[1], compressed.size() - 1, &plain[1],
                                    plain.size() - 1, ZSTD_CLEVEL_DEFAULT);
  if (ZSTD_isError(size) || size + 1 >= plain.size()) return plain;
  compressed.resize(size + 1);
  return compressed;
}

int64_t InflatedSize(std::string_view fixes) {
  if (!fixes.starts_with(kZstd)) return 0;
  const uint64_t size = ZSTD_getFrameContentSize(fixes.data() + 1, fixes.size() - 1);
  constexpr uint64_t kBestRatio = 32'768;  // Four bytes stand for a block of 128 KiB at most.
  return size / kBestRatio > fixes.size() ? 0 : static_cast<int64_t>(size);
}

Status ApplyNumberFixes(std::string_view fixes, int width, std::span<char> values) {
  // For one byte of values, a gap takes at most one byte and a change two.
  const int64_t most_bytes = kLongestVarint + 3 * std::ssize(values);
  return ForEachFix(fixes, most_bytes, [&](uint64_t gap, std::string_view& changes) {
    const std::optional<uint64_t> zigzag = TakeVarint(changes);
    if (!zigzag || gap >= values.size() / width) return false;
    char* value = &values[gap * width];
    const uint64_t bits = LoadBits(value, width) + (*zigzag >> 1U ^ -(*zigzag & 1U));
    std::memcpy(value, &bits, width);
    values = values.subspan((gap + 1) * width);
    return true;
  });
}

Status ApplyStringFixes(std::string_view fixes, std::string& packed) {
  if (fixes.empty()) return Status::OK();
  PackedReader strings(packed);
  std::string fixed;
  ARROW_RETURN_NOT_OK(ForEachFix(fixes, INT64_MAX, [&](uint64_t gap, std::string_view& changes) {
    for (; gap > 0 && strings.ok(); --gap) AppendPackedString(strings.String(), fixed);
    strings.String();
    PackedReader change(changes);
    AppendPackedString(change.String(), fixed);
    changes = change.rest();
    return strings.ok() && change.ok();
  }));
  packed = std::move(fixed.append(strings.rest()));
  return Status::OK();
}

}  // namespace lance_nd::netcdf
