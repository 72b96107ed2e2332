#include "maintenance/compact/tiers.h"

#include <algorithm>
#include <numeric>

namespace lance_nd::maintenance {
namespace {

// A merge makes the largest of its fragments at least this many times as large.
constexpr double kTierGrowth = 7;
// Below this a file's size is mostly its metadata.
constexpr double kLeastTierBytes = 32 << 10;
// Rewriting a fragment for its dead bytes then costs about twice of what it frees.
constexpr double kWastedShare = 0.3;

double LiveBytes(const FragmentSize& fragment) {
  return static_cast<double>(fragment.bytes - fragment.unused_bytes) * (1 - DeletedShare(fragment));
}

// Marks the stretches of `weights` that are due. One that is not is cut at its largest fragment.
void MarkDueMerges(std::span<const double> weights, Range all, double target, Group& due) {
  for (Ranges open = {all}; !open.empty();) {
    const Range stretch = open.back();
    open.pop_back();
    if (stretch.size() < 2) continue;
    const auto some = weights.subspan(stretch.begin, stretch.size());
    const auto largest = std::ranges::max_element(some);
    if (std::accumulate(some.begin(), some.end(), 0.0) >=
        std::min(kTierGrowth * *largest, target)) {
      for (int64_t position = stretch.begin; position < stretch.end; ++position)
        due.push_back(position);
    } else {
      const int64_t cut = stretch.begin + (largest - some.begin());
      open.insert(open.end(), {{stretch.begin, cut}, {cut + 1, stretch.end}});
    }
  }
}

}  // namespace

std::vector<Group> PlanTiers(std::span<const FragmentSize> fragments, int64_t target_bytes) {
  const CompactOptions options{target_bytes};
  const auto target = static_cast<double>(target_bytes);
  std::vector<double> weights;
  weights.reserve(fragments.size());
  Ranges small;
  Group due;
  for (const FragmentSize& fragment : fragments) {
    const int64_t position = std::ssize(weights);
    weights.push_back(
        std::max(LiveBytes(fragment), std::min(kLeastTierBytes, target / kTierGrowth)));
    if (IsSmall(fragment, options)) Extend(small, {position, position + 1});
    const bool is_wasteful =
        LiveBytes(fragment) <= (1 - kWastedShare) * static_cast<double>(fragment.bytes);
    if (is_wasteful || fragment.is_out_of_order || IsLarge(fragment, options))
      due.push_back(position);
  }
  for (const Range& stretch : small) MarkDueMerges(weights, stretch, target, due);
  std::ranges::sort(due);
  due.erase(std::ranges::unique(due).begin(), due.end());
  return GroupNeighbours(due);
}

}  // namespace lance_nd::maintenance
