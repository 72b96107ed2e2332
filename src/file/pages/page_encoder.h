#pragma once

#include <vector>

#include "file/encodings/encoding_options.h"
#include "file/leaf.h"
#include "file/pages/page.h"

namespace lance_nd::file {

/// A row with this many bytes of values gets a page of its own. Compaction can then copy or drop
/// it without decoding, and a slice of it needs no search for the start of the row.
inline constexpr size_t kLongRowBytes = 256 << 10;

inline bool IsLongRow(const LeafShape& shape, int64_t values) {
  return values * (shape.width > 0 ? shape.width : 8) >= static_cast<int64_t>(kLongRowBytes);
}

/// All that decides how the rows of one column are encoded.
struct PageFormat {
  LeafShape shape;
  EncodingOptions options;
  /// Of the file format: 1 or 2.
  int minor_version = 2;
  /// Not 0 for a column of a dictionary type. Lance reads it only from dictionary pages whose
  /// indices have this width.
  int key_bits = 0;

  /// `path` leads from a top-level field to a leaf.
  static Result<PageFormat> Of(std::span<const Field* const> path, int minor_version);
};

/// Appends the pages that hold `data`: one, unless long stretches of it are absent.
Status EncodePages(const PageFormat& format, const LeafData& data, std::vector<EncodedPage>& pages);

enum class MiniBlockOutcome {
  kEncoded,
  /// No chunk can hold the levels between two values, or the dictionary's key type its entries.
  kTooManyRows,
  kValueTooLarge,
};

/// Sets the layout and buffers of `page`. `data` must have at least one value.
MiniBlockOutcome EncodeMiniBlock(const PageFormat& format, const LeafData& data, EncodedPage& page);

/// The layout that puts each level right before its value. It is slow and large, so we write it
/// only on request, or for a row that no mini-block can hold.
Status EncodeFullZip(const LeafShape& shape, const LeafData& data, EncodedPage& page);

}  // namespace lance_nd::file
