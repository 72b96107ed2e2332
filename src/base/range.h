#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace lance_nd {

/// The integers from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

/// A set of rows or elements, as ascending ranges that are neither empty nor touching.
using Ranges = std::vector<Range>;
using RangeSpan = std::span<const Range>;

/// Adds a range that starts at or after the end of the last one.
inline void Extend(Ranges& ranges, Range range) {
  if (range.size() <= 0) return;
  if (!ranges.empty() && ranges.back().end == range.begin) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

int64_t Count(RangeSpan ranges);
bool Contains(RangeSpan ranges, int64_t value);

/// The members within `window`.
Ranges Clip(RangeSpan ranges, Range window);
Ranges Shift(Ranges ranges, int64_t by);

/// What `ranges` leaves out of 0 to `end`.
Ranges Complement(RangeSpan ranges, int64_t end);
Ranges Union(RangeSpan first, RangeSpan second);
Ranges Intersection(RangeSpan first, RangeSpan second);

/// The members of `ranges` at the given `positions`, counted from its first member.
Ranges Pick(RangeSpan ranges, RangeSpan positions);

/// The inverse of `Pick`: where in `ranges` those of `members` lie that it contains.
Ranges PositionsIn(RangeSpan ranges, RangeSpan members);

}  // namespace lance_nd
