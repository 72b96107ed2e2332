#pragma once

#include "file/page_encoder.h"

namespace lance_nd::file {

enum class MiniBlockOutcome {
  kEncoded,
  /// Too many levels without a slot lie between two values for one chunk to hold them.
  kTooManyLevels,
  kValueTooLarge,
};

/// Sets the layout and buffers of `page`. `data` must have at least one value.
MiniBlockOutcome EncodeMiniBlock(const PageFormat& format, const LeafData& data, EncodedPage& page);

}  // namespace lance_nd::file
