// Finds the gaps and the overlaps between rows, by a sweep along each dimension in turn.

#include <algorithm>
#include <numeric>

#include "base/exceptions.h"
#include "lance_nd/cube.h"

namespace lance_nd {
namespace {

struct RowRun {
  int64_t begin, end, row;
};

class Sweep {
 public:
  Sweep(int64_t rows, std::span<const AxisRuns> axes) : axes_(axes) {
    for (const AxisRuns& axis : axes) {
      std::vector<int64_t>& firsts = first_runs_.emplace_back(rows + 1);
      for (const int64_t row : axis.rows) ++firsts[row + 1];
      std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
    }
  }

  /// `rows` share a point on each dimension before `depth`.
  void Visit(size_t depth, std::span<const int64_t> rows) {
    if (depth == axes_.size()) {
      if (rows.empty()) found.is_complete = false;
      if (rows.size() > 1 && !found.overlap) found.overlap = std::minmax(rows[0], rows[1]);
      return;
    }
    const std::vector<RowRun> runs = RunsOf(depth, rows);
    std::vector<RowRun> open;
    std::vector<int64_t> open_rows;
    auto next = runs.begin();
    for (int64_t position = 0; position < axes_[depth].size && !IsSettled();) {
      std::erase_if(open, [&](const RowRun& run) { return run.end <= position; });
      for (; next != runs.end() && next->begin <= position; ++next) open.push_back(*next);
      position = next == runs.end() ? axes_[depth].size : next->begin;
      open_rows.clear();
      for (const RowRun& run : open) {
        position = std::min(position, run.end);
        open_rows.push_back(run.row);
      }
      Visit(depth + 1, open_rows);
    }
  }

  Coverage found;

 private:
  bool IsSettled() const { return !found.is_complete && found.overlap; }

  std::vector<RowRun> RunsOf(size_t depth, std::span<const int64_t> rows) const {
    const AxisRuns& axis = axes_[depth];
    std::vector<RowRun> runs;
    runs.reserve(rows.size());
    for (const int64_t row : rows) {
      for (int64_t i = first_runs_[depth][row]; i < first_runs_[depth][row + 1]; ++i) {
        if (axis.begins[i] < axis.ends[i]) runs.push_back({axis.begins[i], axis.ends[i], row});
      }
    }
    if (!std::ranges::is_sorted(runs, {}, &RowRun::begin)) {
      std::ranges::stable_sort(runs, {}, &RowRun::begin);
    }
    return runs;
  }

  std::span<const AxisRuns> axes_;
  /// For each dimension and each row, where its runs start.
  std::vector<std::vector<int64_t>> first_runs_;
};

bool AreValid(int64_t rows, const AxisRuns& axis) {
  return axis.begins.size() == axis.rows.size() && axis.ends.size() == axis.rows.size() &&
         std::ranges::is_sorted(axis.rows) &&
         (axis.rows.empty() || (axis.rows.front() >= 0 && axis.rows.back() < rows)) &&
         std::ranges::none_of(axis.begins, [](int64_t begin) { return begin < 0; });
}

}  // namespace

Result<Coverage> FindCoverage(int64_t rows, std::span<const AxisRuns> axes) try {
  if (rows < 0 ||
      !std::ranges::all_of(axes, [&](const auto& one) { return AreValid(rows, one); })) {
    return InvalidArgument("the runs are not those of {} rows in ascending order", rows);
  }
  std::vector<int64_t> all(rows);
  std::iota(all.begin(), all.end(), 0);
  Sweep sweep(rows, axes);
  sweep.Visit(0, all);
  return sweep.found;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
