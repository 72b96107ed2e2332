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
constexpr int kOutputsAtOnce = 4;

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

Result<std::vector<FragmentSize>> SizesOf(const table::Snapshot& snapshot, const Draft& draft) {
  std::vector<FragmentSize> sizes;
  for (const DraftFragment& entry : draft) {
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, snapshot.DataBytes(entry.fragment));
    sizes.push_back({bytes, entry.fragment.physical_rows, entry.fragment.deleted_rows()});
  }
  return sizes;
}

// The row counts of the outputs for a run whose live rows are given.
Result<std::vector<int64_t>> CutRun(const table::Snapshot& snapshot, std::span<const Piece> run,
                                    std::span<const FragmentSize> sizes,
                                    const CompactOptions& options) {
  int64_t bytes = 0;
  int64_t rows = 0;
  for (const FragmentSize& size : sizes) {
    bytes += size.bytes;
    rows += size.physical_rows - size.deleted_rows;
  }
  if (rows == 0) return std::vector<int64_t>();
  if (bytes <= options.target_fragment_bytes) return std::vector{rows};
  std::vector<std::vector<double>> by_piece(run.size());
  ARROW_RETURN_NOT_OK(ParallelFor(run.size(), [&](size_t index) {
    ARROW_RETURN_NOT_OK(options.control.stop.Poll());
    return StoredRowWeights(snapshot, *run[index].fragment).Value(&by_piece[index]);
  }));
  std::vector<double> weights;
  for (size_t index = 0; index < run.size(); ++index) {
    for (const Range& range : run[index].rows) {
      const auto first = by_piece[index].begin();
      weights.insert(weights.end(), first + range.begin, first + range.end);
    }
  }
  return PlanCuts(weights, options);
}

Status PlanOutputs(const table::Snapshot& snapshot, const Draft& draft, Range run,
                   std::span<const FragmentSize> sizes, const CompactOptions& options,
                   std::vector<Output>& outputs) {
  std::vector<Piece> live;
  for (int64_t i = run.begin; i < run.end; ++i) {
    ARROW_ASSIGN_OR_RAISE(Ranges rows, table::ReadLiveRows(snapshot.store(), draft[i].fragment));
    live.push_back({&draft[i].fragment, std::move(rows)});
  }
  ARROW_ASSIGN_OR_RAISE(const auto counts,
                        CutRun(snapshot, live, sizes.subspan(run.begin, run.size()), options));
  size_t source = 0;
  int64_t taken = 0;
  for (int64_t missing : counts) {
    Output& output = outputs.emplace_back();
    while (missing > 0) {
      const Range next{taken, taken + missing};
      Ranges rows = Pick(live[source].rows, {&next, 1});
      if (rows.empty()) {
        ++source;
        taken = 0;
        continue;
      }
      if (output.pieces.empty()) output.first_source = run.begin + source;
      taken += Count(rows);
      missing -= Count(rows);
      AddOrigins(draft[run.begin + source], rows, output.result.origins);
      output.pieces.push_back({live[source].fragment, std::move(rows)});
    }
  }
  return Status::OK();
}

// Whether an output would be one source over again, as when a small fragment lies beside a large
// one that is split.
bool IsUnchanged(const Output& output) {
  const Piece& piece = output.pieces[0];
  return output.pieces.size() == 1 && Count(piece.rows) == piece.fragment->physical_rows;
}

// Returns false if there was nothing to do.
Result<bool> RunRound(const table::Snapshot& snapshot, table::NewFiles& files,
                      const CompactOptions& options, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(const auto sizes, SizesOf(snapshot, draft));
  const std::vector<Range> runs = PlanRuns(sizes, options);
  std::vector<Output> outputs;
  int64_t rows = 0;
  for (const Range& run : runs) {
    ARROW_RETURN_NOT_OK(PlanOutputs(snapshot, draft, run, sizes, options, outputs));
  }
  std::vector<Output*> to_write;
  for (Output& output : outputs) {
    if (IsUnchanged(output)) {
      output.result = draft[output.first_source];
      continue;
    }
    to_write.push_back(&output);
    for (const Piece& piece : output.pieces) rows += Count(piece.rows);
  }
  if (to_write.empty() && std::ssize(outputs) == Count(runs)) return false;
  ARROW_RETURN_NOT_OK(table::CheckNoIndices(snapshot.manifest(), "compact"));

  ProgressMeter meter(options.control, rows);
  const auto write = [&](size_t index) {
    return Rewrite(snapshot, files, to_write[index]->pieces, meter)
        .Value(&to_write[index]->result.fragment);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(to_write.size(), write, std::min(kOutputsAtOnce, CoreCount())));

  Draft next;
  auto output = outputs.begin();
  for (size_t i = 0; i < draft.size(); ++i) {
    for (; output != outputs.end() && output->first_source == i; ++output) {
      next.push_back(std::move(output->result));
    }
    if (!Contains(runs, static_cast<int64_t>(i))) next.push_back(std::move(draft[i]));
  }
  draft = std::move(next);
  return true;
}

}  // namespace

Result<Draft> DraftCompaction(const table::Snapshot& snapshot, table::NewFiles& files,
                              const CompactOptions& options) {
  Draft draft;
  for (const table::Fragment& fragment : snapshot.manifest().fragments) {
    draft.push_back({fragment, {{draft.size(), {{0, fragment.physical_rows}}}}});
  }
  for (int round = 0; round < kMaxRounds; ++round) {
    ARROW_ASSIGN_OR_RAISE(const bool changed, RunRound(snapshot, files, options, draft));
    if (!changed) break;
  }
  return draft;
}

}  // namespace lance_nd::maintenance
