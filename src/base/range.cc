#include "base/range.h"

#include <algorithm>
#include <iterator>

namespace lance_nd {
namespace {

auto FirstEndingAfter(RangeSpan ranges, int64_t value) {
  return std::ranges::upper_bound(ranges, value, {}, &Range::end);
}

// `ranges` must not start with one that ends before the window.
void AddClipped(RangeSpan ranges, Range window, Ranges& out) {
  for (auto range = ranges.begin(); range != ranges.end() && range->begin < window.end; ++range)
    Extend(out, {std::max(range->begin, window.begin), std::min(range->end, window.end)});
}

}  // namespace

int64_t Count(RangeSpan ranges) {
  int64_t count = 0;
  for (const Range& range : ranges) count += range.size();
  return count;
}

bool Contains(RangeSpan ranges, int64_t value) {
  const auto found = FirstEndingAfter(ranges, value);
  return found != ranges.end() && found->begin <= value;
}

Ranges Clip(RangeSpan ranges, Range window) {
  Ranges clipped;
  AddClipped({FirstEndingAfter(ranges, window.begin), ranges.end()}, window, clipped);
  return clipped;
}

Ranges Shift(Ranges ranges, int64_t by) {
  for (Range& range : ranges) range = {range.begin + by, range.end + by};
  return ranges;
}

Ranges Complement(RangeSpan ranges, int64_t end) {
  Ranges gaps;
  int64_t next = 0;
  for (const Range& range : ranges) {
    Extend(gaps, {next, std::min(range.begin, end)});
    next = range.end;
  }
  Extend(gaps, {next, end});
  return gaps;
}

Ranges Union(RangeSpan first, RangeSpan second) {
  Ranges all;
  std::ranges::merge(first, second, std::back_inserter(all), {}, &Range::begin, &Range::begin);
  Ranges joined;
  for (const Range& range : all) {
    Extend(joined, {std::max(range.begin, joined.empty() ? 0 : joined.back().end), range.end});
  }
  return joined;
}

Ranges Intersection(RangeSpan first, RangeSpan second) {
  Ranges common;
  for (const Range& window : first) {
    if (!second.empty() && second.front().end <= window.begin)
      second = {FirstEndingAfter(second, window.begin), second.end()};
    AddClipped(second, window, common);
  }
  return common;
}

Ranges Pick(RangeSpan ranges, RangeSpan positions) {
  Ranges picked;
  int64_t position = 0;
  for (const Range& range : ranges) {
    const int64_t shift = range.begin - position;
    for (const Range& part : Clip(positions, {position, position + range.size()})) {
      Extend(picked, {part.begin + shift, part.end + shift});
    }
    position += range.size();
  }
  return picked;
}

Ranges PositionsIn(RangeSpan ranges, RangeSpan members) {
  Ranges positions;
  int64_t position = 0;
  for (const Range& range : ranges) {
    const int64_t shift = position - range.begin;
    for (const Range& part : Clip(members, range)) {
      Extend(positions, {part.begin + shift, part.end + shift});
    }
    position += range.size();
  }
  return positions;
}

}  // namespace lance_nd
