#include "file/encodings/encoding_options.h"

#include "base/text.h"

namespace lance_nd::file {
namespace {

template <typename T>
bool ParseBetween(std::string_view text, T low, T high, std::optional<T>& out) {
  const auto number = ParseNumber<T>(text);
  if (!number || !(*number >= low && *number <= high)) return false;
  out = number;
  return true;
}

// Returns the values that the key allows if `value` is not among them.
std::string_view ApplyOne(std::string_view key, std::string_view value, EncodingOptions& options) {
  if (key == kStructuralEncodingKey) {
    if (value != "miniblock" && value != "fullzip") return "miniblock or fullzip";
    options.full_zip = value == "fullzip";
  } else if (key == kCompressionKey) {
    if (value != "none" && value != "lz4" && value != "zstd") return "none, lz4 or zstd";
    options.compression = value == "none"  ? Scheme::kNone
                          : value == "lz4" ? Scheme::kLz4
                                           : Scheme::kZstd;
  } else if (key == kCompressionLevelKey) {
    if (!ParseBetween(value, -(1 << 17), 22, options.compression_level))
      return "an integer up to 22";
  } else if (key == kByteStreamSplitKey) {
    if (value != "off" && value != "on" && value != "auto") return "off, on or auto";
    options.byte_stream_split = value == "auto" ? std::nullopt : std::optional(value == "on");
  } else if (key == kRleThresholdKey) {
    if (!ParseBetween(value, 0.0, 1.0, options.rle_threshold)) return "a number from 0 to 1";
  }
  return {};
}

}  // namespace

Status EncodingOptions::Apply(const proto::StringMap& metadata) {
  Status status;
  for (const auto& [key, value] : metadata) {
    if (const std::string_view allowed = ApplyOne(key, value, *this); !allowed.empty()) {
      status &= InvalidArgument("{} must be {}, not '{}'", key.substr(kEncodingKeyPrefix.size()),
                                allowed, value);
    }
  }
  return status;
}

}  // namespace lance_nd::file
