#pragma once

#include <span>
#include <vector>

#include "table/fragment_reader.h"

/// Where each file has names of its own, a fragment has about as many fields as rows. To read every
/// field in every batch of rows would then take quadratic time.
namespace lance_nd::table {

/// Whether the fragment is so long and wide that `FindOccupiedRows` saves more than it costs.
bool MayBeSparse(const Fragment& fragment);

struct NestedField {
  const FieldReader* field;
  /// Of the field that is meant: the reader's own, or that of a parent.
  size_t depth;
};

/// For each field, a stretch of rows outside which it is null. It reads only pages with few values.
/// Any other page counts as full, and so does a damaged one, which its reader will report.
Result<std::vector<Range>> FindOccupiedRows(std::span<const NestedField> fields);

}  // namespace lance_nd::table
