#pragma once

#include "file/pages/page_encoder.h"

namespace lance_nd::file {

enum class MiniBlockOutcome {
  kEncoded,
  /// No chunk can hold the levels between two values, or the dictionary's key type its entries.
  kTooManyRows,
  kValueTooLarge,
};

/// Sets the layout and buffers of `page`. `data` must have at least one value.
MiniBlockOutcome EncodeMiniBlock(const PageFormat& format, const LeafData& data, EncodedPage& page);

}  // namespace lance_nd::file
