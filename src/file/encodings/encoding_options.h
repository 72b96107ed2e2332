#pragma once

#include <optional>
#include <string_view>

#include "file/encodings/compression.h"
#include "file/proto.h"

namespace lance_nd::file {

inline constexpr std::string_view kEncodingKeyPrefix = "lance-encoding:";
inline constexpr std::string_view kStructuralEncodingKey = "lance-encoding:structural-encoding";
inline constexpr std::string_view kCompressionKey = "lance-encoding:compression";
inline constexpr std::string_view kCompressionLevelKey = "lance-encoding:compression-level";
inline constexpr std::string_view kByteStreamSplitKey = "lance-encoding:bss";
inline constexpr std::string_view kRleThresholdKey = "lance-encoding:rle-threshold";

/// What a column's metadata asks of its pages. What is not set is chosen page by page.
struct EncodingOptions {
  bool full_zip = false;
  /// `kNone` stores values as they are.
  std::optional<Scheme> compression;
  std::optional<int> compression_level;
  std::optional<bool> byte_stream_split;
  /// Run-length coding is used exactly if runs per value are below this.
  std::optional<double> rle_threshold;

  /// Takes over the encoding keys of `metadata`. A bad value is skipped, and reported at the end.
  Status Apply(const proto::StringMap& metadata);
};

}  // namespace lance_nd::file
