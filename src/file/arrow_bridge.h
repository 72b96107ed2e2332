#pragma once

#include <memory>
#include <span>

#include <arrow/type_fwd.h>

#include "file/leaf.h"

/// Moves data between Arrow arrays and leaves.
namespace lance_nd::file {

/// One leaf of a field, with its data if there is any.
struct LeafSlot {
  const LeafShape* shape = nullptr;
  LeafData* data = nullptr;
};

size_t CountLeaves(const arrow::DataType& type);

/// Appends each element of `array` as a row. The array stands for the field at `depth`, whose
/// parents are structs and not null in these rows. `leaves` are that field's, depth first.
void AppendRows(const arrow::ArrayData& array, size_t depth, std::span<const LeafSlot> leaves);

/// Appends one row in which the list at `depth` holds all of `items`.
void AppendListRow(const arrow::ArrayData& items, size_t depth, std::span<const LeafSlot> leaves);

/// Flags can share their offsets if a null takes a byte too. Arrow allows that, but not all who get
/// an array expect it.
enum class FlagOffsets { kOwn, kShared };

/// Builds the array of the field at `depth`, whose parents are structs, and takes the leaves'
/// values to do so. It is null wherever a parent is. A leaf without data reads as null.
Result<std::shared_ptr<arrow::ArrayData>> Assemble(const std::shared_ptr<arrow::DataType>& type,
                                                   size_t depth, int64_t rows,
                                                   std::span<const LeafSlot> leaves,
                                                   FlagOffsets offsets = FlagOffsets::kOwn);

}  // namespace lance_nd::file
