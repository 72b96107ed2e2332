#pragma once

#include <cstddef>
#include <cstdint>

/// What a table can hold. Writers refuse all that readers would. See docs/limits.md.
namespace lance_nd::limits {

/// Dimensions of a variable: as many as NumPy allows, and twice as many as HDF5.
inline constexpr size_t kRank = 64;

/// Levels of fields in a schema, so that none can overflow the stack.
inline constexpr int kNesting = 32;

/// Of a variable with its groups, of a dimension, or of an attribute.
inline constexpr size_t kNameBytes = 32'768;

/// Fields of a schema, at all levels. A variable takes about ten, and one for each attribute.
inline constexpr size_t kFields = 2'000'000;

/// Leaves room to number a whole schema after it.
inline constexpr int32_t kFieldId = 1 << 30;

/// Values of one variable in one row: what Arrow's list offsets can count.
inline constexpr int64_t kValues = INT32_MAX;

/// `dim_sizes` has 32 bits. Only a variable without values can get there.
inline constexpr int64_t kDimensionSize = UINT32_MAX;

/// Maintenance holds a few words for each. Writers start another fragment there.
inline constexpr int64_t kFragmentRows = 1 << 24;

/// Fragments that one of Lance's indices lists.
inline constexpr size_t kIndexedFragments = 1 << 26;

/// Of the message of a version or tag, and of its author.
inline constexpr size_t kNoteBytes = 65'536;

/// What a protocol buffer can hold.
inline constexpr size_t kManifestBytes = INT32_MAX;

}  // namespace lance_nd::limits
