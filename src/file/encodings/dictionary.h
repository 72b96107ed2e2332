#pragma once

#include <optional>

#include "file/leaf.h"

namespace lance_nd::file {

struct Dictionary {
  Values entries;
  Values indices;
};

/// What a sample says about numbers of 4 or 8 bytes. Other values always pass for repeating.
struct Survey {
  bool repeats = true;
  /// The least distance between two of them, taken as floats; 0 if there is none.
  double least_gap = 0;
};

Survey SurveyValues(const Values& values);

/// Empty if there would be more than `limit` entries, or 65,536. Packed and rounded measurements
/// repeat a great deal. Numbers come sorted, and some entries may be unused.
std::optional<Dictionary> BuildDictionary(const Values& values, const Survey& survey, size_t limit);

/// A dictionary whatever the values. Empty if signed indices of that width cannot number them.
std::optional<Dictionary> BuildDictionary(const Values& values, int index_width);

/// Appends the entries that `range` of the indices names.
Status Gather(const Values& entries, const Values& indices, Range range, Values& out);

}  // namespace lance_nd::file
