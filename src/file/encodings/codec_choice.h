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

/// Tries the codecs that the options allow on a sample of the values. `plain` is the codec that
/// leaves them as they are. In a long row, speed weighs more against size.
CodecChoice ChooseCodec(const Values& values, const Codec& plain, const EncodingOptions& options,
                        bool is_long_row, bool may_repeat = true);

int CompressionLevel(const EncodingOptions& options, bool is_long_row);

}  // namespace lance_nd::file
