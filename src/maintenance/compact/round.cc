#include "maintenance/compact/round.h"

#include <algorithm>
#include <numeric>

#include "maintenance/compact/plan.h"
#include "maintenance/compact/rewrite.h"
#include "maintenance/compact/sort_order.h"
#include "maintenance/compact/tiers.h"
#include "table/deletions.h"

namespace lance_nd::maintenance {
namespace {

struct Row {
  size_t fragment = 0;
  int64_t row = 0;
};

class RoundPlanner {
 public:
  RoundPlanner(const table::Snapshot& snapshot, std::span<const table::Fragment> fragments,
               const CompactOptions& options)
      : snapshot_(snapshot), fragments_(fragments), options_(options) {}

  Result<Round> Plan(const std::vector<bool>& eligible) {
    ARROW_RETURN_NOT_OK(Survey());
    for (size_t position = 0; position < eligible.size(); ++position) {
      // It then looks like a fragment of just the right size.
      if (!eligible[position])
        sizes_[position] = {std::max<int64_t>(options_.target_fragment_bytes, 1), 1};
    }
    return RoundOf(PlanGroups(sizes_, options_));
  }

  // To put each late row in its place would rewrite the table again and again. So unless that costs
  // next to nothing, rows are sorted only among the new ones, and among those that are merged.
  Result<Round> PlanInTiers(uint64_t first_new_id) {
    constexpr int64_t kNegligibleBytes = 256 << 10;
    ARROW_RETURN_NOT_OK(Survey());
    int64_t misplaced_bytes = 0;
    for (const FragmentSize& size : sizes_)
      misplaced_bytes += size.is_out_of_order ? size.bytes : 0;
    if (misplaced_bytes > kNegligibleBytes) {
      const size_t first_new =
          std::ranges::lower_bound(fragments_, first_new_id, {}, &table::Fragment::id) -
          fragments_.begin();
      const bool are_sorted =
          first_new == fragments_.size() ||
          std::ranges::is_sorted(std::span(positions_).subspan(first_rows_[first_new]));
      for (size_t position = 0; position < sizes_.size(); ++position) {
        sizes_[position].is_out_of_order = position >= first_new && !are_sorted;
      }
    }
    return RoundOf(PlanTiers(sizes_, options_.target_fragment_bytes));
  }

 private:
  Status Survey() {
    ARROW_ASSIGN_OR_RAISE(sizes_, SizesOf(snapshot_, fragments_, options_.cluster));
    const write::SortOrder order = OrderIn(options_);
    return order.keys.empty() ? Status::OK() : FindOrder(order);
  }

  Result<Round> RoundOf(const std::vector<Group>& groups) const {
    Round round;
    for (const Group& group : groups) {
      ARROW_ASSIGN_OR_RAISE(std::vector<Output> outputs, PlanOutputs(group));
      const auto is_unchanged = [&](const Output& output) {
        const Origin& part = output.parts[0];
        return output.parts.size() == 1 &&
               Count(part.rows) == fragments_[part.fragment].physical_rows;
      };
      const auto must_change = [&](size_t at) { return MustBeWrittenAnew(sizes_[at], options_); };
      if (outputs.size() == group.size() && std::ranges::all_of(outputs, is_unchanged) &&
          std::ranges::none_of(group, must_change)) {
        continue;
      }
      round.sources.insert(round.sources.end(), group.begin(), group.end());
      std::ranges::move(outputs, std::back_inserter(round.outputs));
    }
    std::ranges::sort(round.sources);
    return round;
  }

  // A fragment may stay if its rows are in their places, and no row has to pass it.
  Status FindOrder(const write::SortOrder& order) {
    ARROW_ASSIGN_OR_RAISE(positions_,
                          SortedPositions(snapshot_, fragments_, order, options_.control.stop));
    int64_t row = 0;
    int64_t furthest = -1;
    first_rows_.reserve(fragments_.size());
    for (size_t index = 0; index < fragments_.size(); ++index) {
      first_rows_.push_back(row);
      bool& is_out_of_order = sizes_[index].is_out_of_order;
      is_out_of_order = furthest >= row;
      for (const int64_t end = row + fragments_[index].live_rows(); row < end; ++row) {
        is_out_of_order |= positions_[row] != row;
        furthest = std::max(furthest, positions_[row]);
      }
    }
    return Status::OK();
  }

  // What each row of a fragment takes on disk. Where that cannot matter, the mean will do.
  Result<std::vector<double>> WeightsOf(size_t position, int64_t group_bytes) const {
    const FragmentSize& size = sizes_[position];
    const int64_t target = options_.target_fragment_bytes;
    if (group_bytes > target && size.physical_rows > 1 && size.bytes > target / 16) {
      return StoredRowWeights(snapshot_, fragments_[position]);
    }
    const auto rows = static_cast<double>(std::max<int64_t>(size.physical_rows, 1));
    return std::vector(size.physical_rows, static_cast<double>(size.bytes) / rows);
  }

  // The group's live rows in their new order, and what each takes on disk.
  Status LineUp(const Group& group, std::vector<Row>& rows, std::vector<double>& weights) const {
    int64_t bytes = 0;
    std::vector<int64_t> starts = {0};
    starts.reserve(group.size() + 1);
    for (const size_t position : group) {
      bytes += sizes_[position].bytes;
      starts.push_back(starts.back() + fragments_[position].live_rows());
    }
    rows.resize(starts.back());
    weights.resize(starts.back());
    std::vector<int64_t> places(rows.size());
    std::iota(places.begin(), places.end(), 0);
    if (!positions_.empty()) {
      const auto wanted = std::span(positions_).subspan(first_rows_[group[0]], rows.size());
      std::vector<int64_t> ascending(wanted.begin(), wanted.end());
      std::ranges::sort(ascending);
      for (int64_t& place : places)
        place = std::ranges::lower_bound(ascending, wanted[place]) - ascending.begin();
    }
    return table::OverlapCalls(snapshot_.store(), group.size(), [&](size_t index) -> Status {
      ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
      const size_t position = group[index];
      ARROW_ASSIGN_OR_RAISE(const Ranges live,
                            table::ReadLiveRows(snapshot_.store(), fragments_[position]));
      ARROW_ASSIGN_OR_RAISE(const std::vector<double> own, WeightsOf(position, bytes));
      int64_t next = starts[index];
      for (const Range& range : live) {
        for (int64_t row = range.begin; row < range.end; ++row, ++next) {
          rows[places[next]] = {position, row};
          weights[places[next]] = own[row];
        }
      }
      return Status::OK();
    });
  }

  Result<std::vector<Output>> PlanOutputs(const Group& group) const {
    std::vector<Row> rows;
    std::vector<double> weights;
    ARROW_RETURN_NOT_OK(LineUp(group, rows, weights));
    std::vector<Output> outputs;
    std::span<const Row> rest = rows;
    for (const int64_t count : PlanCuts(weights, options_)) {
      std::vector<Origin>& parts = outputs.emplace_back(Output{group[0]}).parts;
      for (const auto& [fragment, row] : rest.first(count)) {
        if (parts.empty() || parts.back().fragment != fragment ||
            row < parts.back().rows.back().end) {
          parts.push_back({fragment});
        }
        Extend(parts.back().rows, {row, row + 1});
      }
      rest = rest.subspan(count);
    }
    return outputs;
  }

  const table::Snapshot& snapshot_;
  const std::span<const table::Fragment> fragments_;
  const CompactOptions& options_;
  std::vector<FragmentSize> sizes_;
  /// For a sort: where each live row belongs, and how many lie before each fragment.
  std::vector<int64_t> positions_, first_rows_;
};

}  // namespace

Result<Round> PlanRound(const table::Snapshot& snapshot, std::span<const table::Fragment> fragments,
                        const CompactOptions& options, const std::vector<bool>& eligible) {
  return RoundPlanner(snapshot, fragments, options).Plan(eligible);
}

Result<Round> PlanRoundInTiers(const table::Snapshot& snapshot, const CompactOptions& options,
                               uint64_t first_new_id) {
  return RoundPlanner(snapshot, snapshot.manifest().fragments, options).PlanInTiers(first_new_id);
}

}  // namespace lance_nd::maintenance
