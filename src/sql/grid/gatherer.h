#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "base/range.h"
#include "model/values/rows.h"
#include "sql/evaluation/datum_view.h"

namespace lance_nd::sql {

/// Points whose values lie `stride` apart in the source.
struct Run {
  static constexpr int64_t kAbsent = -1;

  int64_t start;
  int64_t length;
  int64_t stride;
};

using Runs = std::vector<Run>;

/// Joins it to the last one if it can.
[[gnu::always_inline]] inline void AddRun(Runs& runs, Run run) {
  if (run.length == 1 && run.start != Run::kAbsent) run.stride = 1;
  if (Run* last = runs.empty() ? nullptr : &runs.back();
      last != nullptr && last->stride == run.stride &&
      last->start + last->length * last->stride == run.start) {
    last->length += run.length;
  } else {
    // Member by member, since a copy of the whole would wait for the stores that made it.
    Run& added = runs.emplace_back();
    added.start = run.start;
    added.length = run.length;
    added.stride = run.stride;
  }
}

/// The runs of just these points.
Runs PickRuns(const Runs& runs, RangeSpan points);

/// Collects the values of one input for a block of points, without a copy if it can.
class Gatherer {
 public:
  explicit Gatherer(Datum source) : source_(std::move(source)) {}

  /// From now on the source is a window on these values, which moves as the runs do.
  void ReadFrom(const model::LazyValues& lazy) { lazy_ = &lazy; }
  const model::LazyValues* lazy() const { return lazy_; }

  /// The runs have `length` points in all.
  Result<Datum> Collect(Runs runs, int64_t length);

  /// The most points for which repeated texts are sure to stay within a bounded size.
  int64_t MaxPoints() const;

 private:
  using BufferPtr = std::shared_ptr<arrow::Buffer>;

  Status MoveWindow();
  Result<Datum> Gather(int64_t length) const;
  template <typename Bits>
  Result<Datum> Copy(int64_t length) const;
  Result<Datum> Take(int64_t length) const;
  /// Null if all values are valid.
  Result<BufferPtr> Validity(int64_t length) const;

  Datum source_;
  /// Those that are being collected.
  Runs runs_;
  const model::LazyValues* lazy_ = nullptr;
  Range window_;
};

}  // namespace lance_nd::sql
