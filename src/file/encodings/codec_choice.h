#pragma once

#include "file/encodings/encoding_options.h"
#include "file/leaf.h"
#include "file/pages/page.h"

namespace lance_nd::file {

struct CodecChoice {
  Codec codec;
  /// The expected size of all the values, with a surcharge for codecs that are slow.
  double cost = 0;
};

/// What is known of some values before any trial.
struct Character {
  /// In a long row, speed weighs more against size.
  bool is_long_row = false;
  bool may_repeat = true;
  /// They index a dictionary, so the codec may have more bits than they do.
  bool may_widen = false;
};

/// Tries the codecs that the options allow on a sample of the values. `plain` is the codec that
/// leaves them as they are.
CodecChoice ChooseCodec(const Values& values, const Codec& plain, const EncodingOptions& options,
                        const Character& character);

/// For a long row that goes to zstd. It tries whole chunks, since a sample's stretches are too
/// short to hold two lines of a grid.
Texture::Repeats FindRepeats(Codec codec, int level, const Values& values, int64_t chunk_values);

int CompressionLevel(const EncodingOptions& options, bool is_long_row);

}  // namespace lance_nd::file
