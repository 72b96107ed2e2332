#include "maintenance/compaction_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lance_nd::maintenance {
namespace {

double Target(const CompactOptions& options) {
  return static_cast<double>(std::max<int64_t>(options.target_fragment_bytes, 1));
}

bool IsSmall(const FragmentSize& fragment, const CompactOptions& options) {
  return static_cast<double>(fragment.bytes) < options.small_fraction * Target(options);
}

// Whether it is rewritten even without a neighbour to merge with.
bool IsForced(const FragmentSize& fragment, const CompactOptions& options) {
  const bool is_large =
      static_cast<double>(fragment.bytes) > options.large_factor * Target(options);
  // A quotient, since 0.1 * 30 is more than 3.
  const double deleted =
      static_cast<double>(fragment.deleted_rows) / static_cast<double>(fragment.physical_rows);
  return (is_large && fragment.physical_rows > 1) ||
         (fragment.deleted_rows > 0 && deleted >= options.deleted_fraction);
}

}  // namespace

Status Validate(const CompactOptions& options) {
  if (options.target_fragment_bytes < 0) return InvalidArgument("the target size is negative");
  // Beyond these bounds, the result of a compaction would call for the next one.
  if (!(options.small_fraction >= 0 && options.small_fraction <= 0.5)) {
    return InvalidArgument("the small fraction must be from 0 to 0.5");
  }
  if (!(options.large_factor >= 2)) return InvalidArgument("the large factor must be at least 2");
  if (!(options.deleted_fraction >= 0)) return InvalidArgument("the deleted fraction is negative");
  return Status::OK();
}

std::vector<Range> PlanRuns(std::span<const FragmentSize> fragments,
                            const CompactOptions& options) {
  Ranges runs;
  for (int64_t i = 0; i < std::ssize(fragments); ++i) {
    if (IsSmall(fragments[i], options) || IsForced(fragments[i], options)) Extend(runs, {i, i + 1});
  }
  std::erase_if(runs, [&](const Range& run) {
    return run.size() == 1 && !IsForced(fragments[run.begin], options);
  });
  return runs;
}

std::vector<int64_t> PlanCuts(std::span<const double> row_weights, const CompactOptions& options) {
  const double target = Target(options);
  // A row that is as large as a fragment stands alone; the stretches between are cut evenly.
  const auto stands_alone = [&](double weight) { return weight >= target; };
  std::vector<int64_t> counts;
  while (!row_weights.empty()) {
    const size_t length = std::ranges::find_if(row_weights, stands_alone) - row_weights.begin();
    const std::span<const double> stretch = row_weights.first(std::max<size_t>(length, 1));
    row_weights = row_weights.subspan(stretch.size());
    const double total = std::accumulate(stretch.begin(), stretch.end(), 0.0);
    const double outputs = std::max(1.0, std::round(total / target));
    double before = 0;
    double current = -1;
    for (const double weight : stretch) {
      // Each row goes to the output in which its middle lies.
      const double middle = total > 0 ? (before + weight / 2) / total : 0;
      const double output = std::clamp(std::floor(middle * outputs), 0.0, outputs - 1);
      if (output > current) counts.push_back(0);
      current = std::max(current, output);
      ++counts.back();
      before += weight;
    }
  }
  return counts;
}

}  // namespace lance_nd::maintenance
