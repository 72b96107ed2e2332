#include "file/level_place.h"

namespace lance_nd::file {

LevelPlace LevelPlace::MovedTo(int64_t row, std::span<const Run> runs, uint16_t max_rep,
                               uint16_t max_slot_def) const {
  LevelPlace place = *this;
  if (next_row > row) return place;
  for (; place.run < runs.size(); ++place.run, place.used = 0) {
    const Run& here = runs[place.run];
    const bool starts_rows = here.rep == max_rep;
    const int64_t left = here.count - place.used;
    const int64_t passed = starts_rows ? std::min(left, row - place.next_row) : left;
    place.next_row += starts_rows ? passed : 0;
    place.slot += here.def <= max_slot_def ? passed : 0;
    if (passed == left) continue;
    place.used += passed;
    break;
  }
  return place;
}

void AppendLevels(std::span<const Run> runs, LevelPlace from, const LevelPlace& to, LeafData& out) {
  out.rows += to.next_row - from.next_row;
  if (from.run < to.run) {
    const Run& first = runs[from.run];
    AppendRun(out.runs, first.rep, first.def, first.count - from.used);
    out.runs.insert(out.runs.end(), runs.begin() + from.run + 1, runs.begin() + to.run);
    from.used = 0;
  }
  if (to.used > from.used)
    AppendRun(out.runs, runs[to.run].rep, runs[to.run].def, to.used - from.used);
}

Ranges AppendLevelsOfRows(const LeafShape& shape, std::span<const Run> runs, RangeSpan rows,
                          LeafData& out) {
  constexpr uint16_t kOnlyValues = 0;
  Ranges values;
  LevelPlace to;
  for (const Range& wanted : rows) {
    const LevelPlace from = to.MovedTo(wanted.begin, runs, shape.max_rep, kOnlyValues);
    to = from.MovedTo(wanted.end, runs, shape.max_rep, kOnlyValues);
    AppendLevels(runs, from, to, out);
    Extend(values, {from.slot, to.slot});
  }
  return values;
}

}  // namespace lance_nd::file
