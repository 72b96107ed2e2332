#pragma once

#include <functional>
#include <optional>
#include <span>

#include "file/file_bytes.h"

namespace lance_nd::file {

struct CheckedStretch {
  Range bytes;
  uint64_t checksum = 0;
  /// The bits of the checksum that were stored.
  uint64_t mask = 0;
};

/// Streams the bytes of `file` up to `end`. The stretches, in any order and perhaps repeated, must
/// match their checksums and all else must be zero. `on_damage` gets the index of a stretch, or
/// none for padding.
Status CheckStretches(
    const FileBytes& file, int64_t end, std::span<const CheckedStretch> stretches,
    const std::function<void(std::optional<size_t> stretch, const Status& problem)>& on_damage);

}  // namespace lance_nd::file
