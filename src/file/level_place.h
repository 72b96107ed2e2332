#pragma once

#include "file/leaf.h"

namespace lance_nd::file {

/// A place among levels, from which rows are picked in ascending order.
struct LevelPlace {
  size_t run = 0;
  /// How many levels of that run lie before it.
  int64_t used = 0;
  /// How many of the levels before it are counted as slots.
  int64_t slot = 0;
  int64_t next_row = 0;

  /// The start of `row`, or the end of the runs. A row that has begun already starts here.
  LevelPlace MovedTo(int64_t row, std::span<const Run> runs, uint16_t max_rep,
                     uint16_t max_slot_def) const;
};

/// Appends the levels between two places, and counts the rows that start there.
void AppendLevels(std::span<const Run> runs, LevelPlace from, const LevelPlace& to, LeafData& out);

/// Appends the levels of these rows, and returns the positions of their values.
Ranges AppendLevelsOfRows(const LeafShape& shape, std::span<const Run> runs, RangeSpan rows,
                          LeafData& out);

}  // namespace lance_nd::file
