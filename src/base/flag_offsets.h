#pragma once

#include <cstdint>
#include <memory>

#include <arrow/type_fwd.h>

// Texts of one byte each, as quality flags are, have the offsets 0, 1, 2 and so on. Those take four
// times the memory of the flags, so arrays share them.

namespace lance_nd {

constexpr int64_t kMostSharedFlags = (1 << 19) - 1;

/// The offsets of so many flags, up to `kMostSharedFlags`.
std::shared_ptr<arrow::Buffer> SharedFlagOffsets(int64_t count);

/// If so, each of these texts has one byte, even a null. Otherwise they may have, too.
bool HasSharedFlagOffsets(const arrow::ArrayData& texts);

}  // namespace lance_nd
