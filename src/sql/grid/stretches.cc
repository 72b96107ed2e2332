#include "sql/grid/stretches.h"

#include <algorithm>
#include <utility>

namespace lance_nd::sql {
namespace {

/// Follows the runs of one input along the points of a block.
class RunCursor {
 public:
  explicit RunCursor(const Runs& runs) : run_(runs.begin()), end_(run_->length) {}

  /// The first point after `point` at which the value may be another one.
  int64_t NextChange(int64_t point) {
    while (end_ <= point) end_ += (++run_)->length;
    return run_->stride == 0 ? end_ : point + 1;
  }

 private:
  Runs::const_iterator run_;
  int64_t end_;
};

}  // namespace

std::vector<int32_t> KeepFirstOfStretches(Block& block, std::span<const size_t> inputs) {
  std::vector<RunCursor> cursors;
  cursors.reserve(inputs.size());
  for (const size_t input : inputs) cursors.emplace_back(block.runs[input]);
  const Range all{0, block.length};
  auto range = (block.kept ? RangeSpan(*block.kept) : RangeSpan(&all, 1)).begin();
  Ranges firsts;
  std::vector<Segment> segments;
  std::vector<int32_t> ends;
  // `point` counts as the runs do, and `done` only the points that the block has.
  int64_t point = range->begin;
  int64_t done = 0;
  for (const auto& [row, start, length] : block.segments) {
    const int64_t earlier = std::ssize(ends);
    for (int64_t change = 0; done < start + length;) {
      if (point == range->end) point = (++range)->begin;
      if (point >= change) {
        if (std::ssize(ends) >= block.length / kShortestMeanStretch) return {};
        change = INT64_MAX;
        for (RunCursor& cursor : cursors) change = std::min(change, cursor.NextChange(point));
        Extend(firsts, {point, point + 1});
        ends.push_back(0);
      }
      const int64_t count = std::min(std::min(change, range->end) - point, start + length - done);
      point += count;
      done += count;
      ends.back() = static_cast<int32_t>(done);
    }
    segments.push_back({row, earlier, std::ssize(ends) - earlier});
  }
  block.length = std::ssize(ends);
  block.segments = std::move(segments);
  block.kept = std::move(firsts);
  block.values = {};
  return ends;
}

}  // namespace lance_nd::sql
