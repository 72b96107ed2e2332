#include "maintenance/compaction_round.h"

#include <algorithm>

#include "maintenance/compaction_plan.h"
#include "maintenance/rewrite.h"
#include "maintenance/sort_order.h"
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
    ARROW_ASSIGN_OR_RAISE(sizes_, SizesOf(snapshot_, fragments_, options_.cluster));
    if (!options_.sort_by.empty()) ARROW_RETURN_NOT_OK(FindOrder());
    for (size_t position = 0; position < eligible.size(); ++position) {
      // It then looks like a fragment of just the right size.
      if (!eligible[position])
        sizes_[position] = {std::max<int64_t>(options_.target_fragment_bytes, 1), 1};
    }
    Round round;
    for (const Group& group : PlanGroups(sizes_, options_)) {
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

 private:
  // A fragment may stay if its rows are in their places, and no row has to pass it.
  Status FindOrder() {
    ARROW_ASSIGN_OR_RAISE(positions_, SortedPositions(snapshot_, fragments_, options_.sort_by,
                                                      options_.control.stop));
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
    return table::OverlapCalls(snapshot_.store(), group.size(), [&](size_t index) -> Status {
      ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
      const size_t position = group[index];
      ARROW_ASSIGN_OR_RAISE(const Ranges live,
                            table::ReadLiveRows(snapshot_.store(), fragments_[position]));
      ARROW_ASSIGN_OR_RAISE(const std::vector<double> own, WeightsOf(position, bytes));
      int64_t next = starts[index];
      for (const Range& range : live) {
        for (int64_t row = range.begin; row < range.end; ++row, ++next) {
          const int64_t first = positions_.empty() ? 0 : first_rows_[group[0]];
          const int64_t place = positions_.empty() ? next : positions_[first + next] - first;
          rows[place] = {position, row};
          weights[place] = own[row];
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

}  // namespace lance_nd::maintenance
