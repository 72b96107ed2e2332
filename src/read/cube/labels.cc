// Turns the coordinates of many rows into one dimension of a cube.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/exceptions.h"
#include "base/range.h"
#include "lance_nd/cube.h"

namespace lance_nd {
namespace {

constexpr int64_t kNoRank = std::numeric_limits<int64_t>::max();

bool IsMissing(double label) { return std::isnan(label); }
bool IsMissing(int64_t label) { return label == std::numeric_limits<int64_t>::min(); }

double Distance(double low, double high) { return low == high ? 0 : high - low; }
double Distance(int64_t low, int64_t high) {
  return static_cast<double>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
}

template <typename Key>
void SortBy(std::vector<int64_t>& items, const Key& key) {
  if (!std::ranges::is_sorted(items, {}, key)) std::ranges::stable_sort(items, {}, key);
}

std::vector<int64_t> Indices(size_t count) {
  std::vector<int64_t> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// Labels as their places among the distinct ones, in the direction of the axis.
class RankedLabels {
 public:
  static Result<RankedLabels> Of(const LabelLists& input, const LabelTolerance& tolerance,
                                 AxisPlan& plan) {
    const auto count = std::visit([](auto labels) { return std::ssize(labels); }, input.labels);
    RankedLabels ranked;
    int64_t end = 0;
    for (const int64_t length : input.lengths) {
      if (length < 0 || length > count - end) return InvalidArgument("a list lacks labels");
      ranked.list_of.insert(ranked.list_of.end(), length, std::ssize(ranked.lists));
      ranked.lists.push_back({end, end + length});
      end += length;
    }
    if (end != count) return InvalidArgument("some labels are in no list");
    std::visit([&](auto labels) { ranked.Rank(labels, tolerance, plan); }, input.labels);
    ranked.FollowDirection();
    return ranked;
  }

  bool AreListsEqual() const {
    const auto ranks_of = [&](Range list) {
      return std::span(ranks).subspan(list.begin, list.size());
    };
    return std::ranges::all_of(
        lists, [&](Range list) { return std::ranges::equal(ranks_of(list), ranks_of(lists[0])); });
  }

  std::vector<Range> lists;
  std::vector<int64_t> list_of;
  /// `kNoRank` for a missing label.
  std::vector<int64_t> ranks;
  /// Whether there are steps in both directions within the lists.
  bool is_unordered = false;

 private:
  template <typename Label>
  double ToleranceFor(std::span<const Label> labels, const std::vector<int64_t>& sorted,
                      const LabelTolerance& wanted) const {
    double step = INFINITY, magnitude = 0;
    std::vector<int64_t> previous(lists.size(), -1);
    for (const int64_t label : sorted) {
      const int64_t before = std::exchange(previous[list_of[label]], label);
      const double distance = before < 0 ? 0 : Distance(labels[before], labels[label]);
      if (distance > 0) step = std::min(step, distance);
      const double size = std::abs(static_cast<double>(labels[label]));
      if (std::isfinite(size)) magnitude = std::max(magnitude, size);
    }
    const double of_step = std::isfinite(step) ? wanted.share_of_step * step : 0;
    return std::min(std::max({wanted.absolute, of_step, wanted.share_of_magnitude * magnitude}),
                    0.499 * step);
  }

  template <typename Label>
  void Rank(std::span<const Label> labels, const LabelTolerance& tolerance, AxisPlan& plan) {
    std::vector<int64_t> sorted = Indices(labels.size());
    std::erase_if(sorted, [&](int64_t label) { return IsMissing(labels[label]); });
    SortBy(sorted, [&](int64_t label) { return labels[label]; });
    plan.tolerance = ToleranceFor(labels, sorted, tolerance);
    ranks.assign(labels.size(), kNoRank);
    for (int64_t i = 0, rank = -1, least = 0; i < std::ssize(sorted); ++i) {
      const int64_t label = sorted[i];
      if (i == 0 || Distance(labels[sorted[i - 1]], labels[label]) > plan.tolerance) {
        ++rank;
        least = label;
      }
      ranks[label] = rank;
      if (const double spread = Distance(labels[least], labels[label]); spread > plan.spread) {
        plan.spread = spread;
        plan.farthest = std::minmax(least, label);
      }
    }
  }

  void FollowDirection() {
    bool rises = false, falls = false;
    for (const Range& list : lists) {
      for (int64_t label = list.begin, before = kNoRank; label < list.end; ++label) {
        if (ranks[label] == kNoRank) continue;
        rises |= before != kNoRank && ranks[label] > before;
        falls |= before != kNoRank && ranks[label] < before;
        before = ranks[label];
      }
    }
    is_unordered = rises && falls;
    if (!falls || rises) return;
    for (int64_t& rank : ranks) rank = rank == kNoRank ? rank : std::ssize(ranks) - rank;
  }
};

// A label that a list repeats takes a further position, as does each missing one.
void PlaceByRank(const RankedLabels& ranked, AxisPlan& plan) {
  std::vector<int64_t> order = Indices(ranked.ranks.size());
  SortBy(order, [&](int64_t label) { return ranked.ranks[label]; });
  int64_t first_of_rank = 0, position = 0, before = -1;
  for (const int64_t label : order) {
    const int64_t rank = ranked.ranks[label];
    if (before < 0 || rank == kNoRank || rank != ranked.ranks[before]) {
      position = first_of_rank = std::ssize(plan.labels);
    } else {
      position = ranked.list_of[label] == ranked.list_of[before] ? position + 1 : first_of_rank;
    }
    if (position == std::ssize(plan.labels)) plan.labels.push_back(label);
    plan.positions[label] = position;
    before = label;
  }
}

// By their least labels, and then by their greatest.
std::vector<int64_t> OrderOfLists(const RankedLabels& ranked) {
  std::vector<std::pair<int64_t, int64_t>> extents(ranked.lists.size(), {kNoRank, 0});
  for (size_t label = 0; label < ranked.ranks.size(); ++label) {
    const int64_t rank = ranked.ranks[label];
    auto& [least, greatest] = extents[ranked.list_of[label]];
    if (rank == kNoRank) continue;
    least = std::min(least, rank);
    greatest = std::max(greatest, rank);
  }
  std::vector<int64_t> order = Indices(extents.size());
  SortBy(order, [&](int64_t list) { return extents[list]; });
  return order;
}

}  // namespace

Result<AxisPlan> MergeLabels(const LabelLists& lists, const LabelTolerance& tolerance) try {
  AxisPlan plan;
  ARROW_ASSIGN_OR_RAISE(const auto ranked, RankedLabels::Of(lists, tolerance, plan));
  plan.positions.resize(ranked.ranks.size());
  if (ranked.ranks.empty() || !ranked.AreListsEqual()) {
    PlaceByRank(ranked, plan);
    return plan;
  }
  plan.labels = Indices(ranked.lists[0].size());
  for (const Range& list : ranked.lists) {
    std::ranges::copy(plan.labels, plan.positions.begin() + list.begin);
  }
  return plan;
} catch (...) {
  return CaughtError();
}

Result<AxisPlan> ConcatenateLabels(const LabelLists& lists) try {
  AxisPlan plan;
  ARROW_ASSIGN_OR_RAISE(const auto ranked, RankedLabels::Of(lists, {}, plan));
  bool is_sorted = true;
  int64_t before = 0;
  for (const int64_t list : OrderOfLists(ranked)) {
    for (int64_t label = ranked.lists[list].begin; label < ranked.lists[list].end; ++label) {
      plan.labels.push_back(label);
      if (ranked.ranks[label] == kNoRank) continue;
      is_sorted &= ranked.ranks[label] >= before;
      before = ranked.ranks[label];
    }
  }
  if (!is_sorted && !ranked.is_unordered) {
    SortBy(plan.labels, [&](int64_t label) { return ranked.ranks[label]; });
  }
  plan.positions.resize(plan.labels.size());
  for (int64_t position = 0; position < std::ssize(plan.labels); ++position) {
    plan.positions[plan.labels[position]] = position;
  }
  return plan;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
