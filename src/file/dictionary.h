#pragma once

#include <optional>

#include "file/leaf.h"

namespace lance_nd::file {

struct Dictionary {
  Values entries;
  Values indices;
};

/// Empty if too few values repeat. Packed and rounded measurements repeat a great deal.
std::optional<Dictionary> BuildDictionary(const Values& values);

/// A dictionary whatever the values. Empty if signed indices of that width cannot number them.
std::optional<Dictionary> BuildDictionary(const Values& values, int index_width);

/// Appends the entries that `range` of the indices names.
Status Gather(const Values& entries, const Values& indices, Range range, Values& out);

}  // namespace lance_nd::file
