#include "maintenance/compaction_draft.h"

#include <algorithm>

#include "maintenance/compaction_plan.h"
#include "maintenance/rewrite.h"
#include "table/deletions.h"
#include "table/features.h"

namespace lance_nd::maintenance {
namespace {

// Two or three are the rule. The bound is for targets so small that no layout satisfies them.
constexpr int kMaxRounds = 12;

// Each output has its own buffers, and encodes on all cores anyway.
constexpr int64_t kMostOutputsAtOnce = 4;
constexpr int64_t kOutputMemory = 128 << 20;
constexpr int64_t kLeastOutputMemory = 4 << 20;

using Draft = std::vector<DraftFragment>;

struct Output {
  size_t first_source = 0;
  std::vector<Piece> pieces;
  DraftFragment result{.is_new = true};
};

void AddOrigins(const DraftFragment& source, RangeSpan rows, std::vector<Origin>& out) {
  int64_t start = 0;
  for (const Origin& origin : source.origins) {
    const int64_t end = start + Count(origin.rows);
    Ranges picked = Pick(origin.rows, Shift(Clip(rows, {start, end}), -start));
    if (!picked.empty()) out.push_back({origin.fragment, std::move(picked)});
    start = end;
  }
}

// Whether an output would be one source over again, as when a small fragment lies beside a large
// one that is split.
bool IsUnchanged(const Output& output) {
  const Piece& piece = output.pieces[0];
  return output.pieces.size() == 1 && Count(piece.rows) == piece.fragment->physical_rows;
}

// One pass of planning and writing over the draft so far.
class Round {
 public:
  Round(const table::Snapshot& snapshot, table::NewFiles& files, const CompactOptions& options,
        Draft& draft)
      : snapshot_(snapshot),
        files_(files),
        options_(options),
        draft_(draft),
        is_source_(draft.size()) {}

  // Returns false if there was nothing to do.
  Result<bool> Run() {
    for (const DraftFragment& entry : draft_) {
      const table::Fragment& fragment = entry.fragment;
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes, snapshot_.DataBytes(fragment));
      sizes_.push_back({bytes, fragment.physical_rows, fragment.deleted_rows()});
      if (options_.cluster) sizes_.back().columns = snapshot_.ColumnsOf(fragment);
    }
    for (const Group& group : PlanGroups(sizes_, options_)) ARROW_RETURN_NOT_OK(PlanOutputs(group));
    if (std::ssize(outputs_) == std::ranges::count(is_source_, true) &&
        std::ranges::all_of(outputs_, IsUnchanged)) {
      return false;
    }
    ARROW_RETURN_NOT_OK(table::CheckNoIndices(snapshot_.manifest(), "compact"));
    ARROW_RETURN_NOT_OK(WriteOutputs());
    ReplaceSources();
    return true;
  }

 private:
  // The row counts of the outputs for a group whose live rows are given.
  Result<std::vector<int64_t>> Cut(const Group& group, std::span<const Piece> live) const {
    int64_t bytes = 0;
    int64_t rows = 0;
    for (const size_t position : group) {
      bytes += sizes_[position].bytes;
      rows += draft_[position].fragment.live_rows();
    }
    if (rows == 0) return std::vector<int64_t>();
    if (bytes <= options_.target_fragment_bytes) return std::vector{rows};
    std::vector<std::vector<double>> by_piece(live.size());
    ARROW_RETURN_NOT_OK(ParallelFor(live.size(), [&](size_t index) {
      ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
      return StoredRowWeights(snapshot_, *live[index].fragment).Value(&by_piece[index]);
    }));
    std::vector<double> weights;
    for (size_t index = 0; index < live.size(); ++index) {
      for (const Range& range : live[index].rows) {
        const auto first = by_piece[index].begin();
        weights.insert(weights.end(), first + range.begin, first + range.end);
      }
    }
    return PlanCuts(weights, options_);
  }

  Status PlanOutputs(const Group& group) {
    std::vector<Piece> live;
    for (const size_t position : group) {
      const table::Fragment& fragment = draft_[position].fragment;
      ARROW_ASSIGN_OR_RAISE(Ranges rows, table::ReadLiveRows(snapshot_.store(), fragment));
      live.push_back({&fragment, std::move(rows)});
      is_source_[position] = true;
    }
    ARROW_ASSIGN_OR_RAISE(const auto counts, Cut(group, live));
    size_t source = 0;
    int64_t taken = 0;
    for (int64_t missing : counts) {
      Output& output = outputs_.emplace_back();
      while (missing > 0) {
        const Range next{taken, taken + missing};
        Ranges rows = Pick(live[source].rows, {&next, 1});
        if (rows.empty()) {
          ++source;
          taken = 0;
          continue;
        }
        if (output.pieces.empty()) output.first_source = group[source];
        taken += Count(rows);
        missing -= Count(rows);
        AddOrigins(draft_[group[source]], rows, output.result.origins);
        output.pieces.push_back({live[source].fragment, std::move(rows)});
      }
    }
    return Status::OK();
  }

  Status WriteOutputs() {
    std::vector<Output*> to_write;
    int64_t rows = 0;
    for (Output& output : outputs_) {
      if (IsUnchanged(output)) {
        output.result = draft_[output.first_source];
        continue;
      }
      to_write.push_back(&output);
      for (const Piece& piece : output.pieces) rows += Count(piece.rows);
    }
    const int64_t at_once = std::clamp(options_.memory_limit / kOutputMemory, int64_t{1},
                                       std::min<int64_t>(kMostOutputsAtOnce, CoreCount()));
    const int64_t memory = std::clamp(options_.memory_limit, kLeastOutputMemory, kOutputMemory);
    ProgressMeter meter(options_.control, rows);
    const auto write = [&](size_t index) {
      Output& output = *to_write[index];
      return Rewrite(snapshot_, files_, output.pieces, memory, meter)
          .Value(&output.result.fragment);
    };
    return ParallelFor(to_write.size(), write, static_cast<int>(at_once));
  }

  void ReplaceSources() {
    std::ranges::stable_sort(outputs_, {}, &Output::first_source);
    Draft next;
    auto output = outputs_.begin();
    for (size_t position = 0; position < draft_.size(); ++position) {
      for (; output != outputs_.end() && output->first_source == position; ++output) {
        next.push_back(std::move(output->result));
      }
      if (!is_source_[position]) next.push_back(std::move(draft_[position]));
    }
    draft_ = std::move(next);
  }

  const table::Snapshot& snapshot_;
  table::NewFiles& files_;
  const CompactOptions& options_;
  Draft& draft_;
  std::vector<FragmentSize> sizes_;
  std::vector<bool> is_source_;
  std::vector<Output> outputs_;
};

}  // namespace

Result<Draft> DraftCompaction(const table::Snapshot& snapshot, table::NewFiles& files,
                              const CompactOptions& options) {
  Draft draft;
  for (const table::Fragment& fragment : snapshot.manifest().fragments) {
    draft.push_back({fragment, {{draft.size(), {{0, fragment.physical_rows}}}}});
  }
  CompactOptions rules = options;
  for (int round = 0; round < kMaxRounds; ++round) {
    ARROW_ASSIGN_OR_RAISE(const bool changed, Round(snapshot, files, rules, draft).Run());
    if (!changed) break;
    // Merging clusters again would only mix what was just kept apart.
    if (rules.cluster) rules.small_fraction = 0;
  }
  return draft;
}

}  // namespace lance_nd::maintenance
