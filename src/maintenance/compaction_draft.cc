#include "maintenance/compaction_draft.h"

#include <algorithm>
#include <map>

#include "maintenance/permute.h"
#include "maintenance/rewrite.h"
#include "table/features.h"

namespace lance_nd::maintenance {
namespace {

using table::Fragment;

// Each output has its own buffers, and encodes on all cores anyway.
constexpr int64_t kMostOutputsAtOnce = 4;
constexpr int64_t kOutputMemory = 192 << 20;
constexpr int64_t kLeastOutputMemory = 4 << 20;

// The rows that an output takes from each source, ascending.
std::map<size_t, Ranges> BySource(const Output& output) {
  std::map<size_t, Ranges> sources;
  for (const auto& [fragment, rows] : output.parts) {
    Ranges& all = sources[fragment];
    all.insert(all.end(), rows.begin(), rows.end());
  }
  for (auto& [fragment, rows] : sources) {
    std::ranges::sort(rows, {}, &Range::begin);
    for (const Range& range : std::exchange(rows, {})) Extend(rows, range);
  }
  return sources;
}

class OutputWriter {
 public:
  OutputWriter(const Draft& draft, table::NewFiles& files, size_t memory, ProgressMeter& meter)
      : snapshot_(draft.snapshot()),
        fragments_(draft.fragments()),
        files_(files),
        memory_(memory),
        meter_(meter) {}

  Result<Fragment> Write(const Output& output) const {
    if (IsScattered(output, fragments_)) return GatherAndPermute(output);
    std::vector<Piece> pieces;
    pieces.reserve(output.parts.size());
    for (const auto& [source, rows] : output.parts) pieces.push_back({&fragments_[source], rows});
    return Rewrite(snapshot_, files_, pieces, memory_, meter_);
  }

 private:
  // Two steps, so that only one source need be open at a time, however many there are.
  Result<Fragment> GatherAndPermute(const Output& output) const {
    std::vector<Piece> pieces;
    std::map<size_t, std::vector<int64_t>> gathered_rows;
    int64_t count = 0;
    for (auto& [source, rows] : BySource(output)) {
      std::vector<int64_t>& places = gathered_rows[source];
      places.resize(rows.back().end);
      for (const Range& range : rows) {
        for (int64_t row = range.begin; row < range.end; ++row) places[row] = count++;
      }
      pieces.push_back({&fragments_[source], std::move(rows)});
    }
    const bool is_gathered = pieces.size() > 1;
    std::vector<int64_t> order;
    order.reserve(count);
    for (const auto& [source, rows] : output.parts) {
      for (const Range& range : rows) {
        for (int64_t row = range.begin; row < range.end; ++row) {
          order.push_back(is_gathered ? gathered_rows[source][row] : row);
        }
      }
    }
    if (!is_gathered) {
      ARROW_RETURN_NOT_OK(meter_.Advance(count));
      return Permute(snapshot_, files_, *pieces[0].fragment, order, memory_, meter_);
    }
    gathered_rows.clear();
    ARROW_ASSIGN_OR_RAISE(const Fragment gathered,
                          Rewrite(snapshot_, files_, pieces, memory_, meter_));
    ARROW_ASSIGN_OR_RAISE(Fragment sorted,
                          Permute(snapshot_, files_, gathered, order, memory_, meter_));
    ARROW_RETURN_NOT_OK(files_.Discard(gathered));
    return sorted;
  }

  const table::Snapshot& snapshot_;
  const std::vector<Fragment>& fragments_;
  table::NewFiles& files_;
  const size_t memory_;
  ProgressMeter& meter_;
};

}  // namespace

bool IsScattered(const Output& output, std::span<const Fragment> fragments) {
  // Opening a source once more costs about as much as copying this.
  constexpr double kBytesWorthOpening = 1 << 20;
  double bytes = 0;
  for (const auto& [source, rows] : output.parts) {
    const Fragment& fragment = fragments[source];
    const double share =
        static_cast<double>(Count(rows)) / static_cast<double>(fragment.physical_rows);
    bytes += share * static_cast<double>(fragment.files[0].size);
  }
  const auto reopenings = static_cast<double>(output.parts.size() - BySource(output).size());
  return reopenings * kBytesWorthOpening > bytes;
}

Draft::Draft(table::SnapshotPointer snapshot)
    : snapshot_(std::move(snapshot)), fragments_(snapshot_->manifest().fragments) {
  lineages_.reserve(fragments_.size());
  for (size_t position = 0; position < fragments_.size(); ++position) {
    lineages_.push_back({{{position, {{0, fragments_[position].physical_rows}}}}, position});
  }
}

Draft::Lineage Draft::Trace(const Output& output) const {
  Lineage lineage{.anchor = lineages_[output.anchor].anchor, .is_new = true};
  // For each source, the row at which each of its origins ends.
  std::map<size_t, std::vector<int64_t>> ends_by_source;
  for (const auto& [source, rows] : output.parts) {
    const std::vector<Origin>& origins = lineages_[source].origins;
    std::vector<int64_t>& ends = ends_by_source[source];
    for (size_t i = ends.size(); i < origins.size(); ++i) {
      ends.push_back((i == 0 ? 0 : ends.back()) + Count(origins[i].rows));
    }
    for (size_t i = std::ranges::upper_bound(ends, rows.front().begin) - ends.begin();
         i < origins.size(); ++i) {
      const int64_t start = i == 0 ? 0 : ends[i - 1];
      if (start >= rows.back().end) break;
      Ranges picked = Pick(origins[i].rows, Shift(Clip(rows, {start, ends[i]}), -start));
      if (!picked.empty()) lineage.origins.push_back({origins[i].fragment, std::move(picked)});
    }
  }
  return lineage;
}

Status Draft::Apply(const Round& round, table::NewFiles& files, int64_t memory_limit,
                    const Control& control) {
  if (round.sources.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(table::CheckNoIndices(snapshot_->manifest(), "rewrite the fragments of"));
  int64_t rows = 0;
  for (const Output& output : round.outputs) {
    for (const Origin& part : output.parts) rows += Count(part.rows);
  }
  const int64_t most = snapshot_->store().is_remote() ? kMostOutputsAtOnce : CoreCount();
  const int64_t at_once =
      std::clamp(memory_limit / kOutputMemory, int64_t{1}, std::min(kMostOutputsAtOnce, most));
  ProgressMeter meter(control, rows);
  const OutputWriter writer(*this, files, std::max(memory_limit / at_once, kLeastOutputMemory),
                            meter);
  std::vector<Fragment> written(round.outputs.size());
  const auto write = [&](size_t index) {
    return writer.Write(round.outputs[index]).Value(&written[index]);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(written.size(), write, static_cast<int>(at_once)));

  std::multimap<size_t, size_t> outputs_at;
  for (size_t index = 0; index < written.size(); ++index) {
    outputs_at.emplace(round.outputs[index].anchor, index);
  }
  std::vector<Fragment> fragments;
  std::vector<Lineage> lineages;
  for (size_t position = 0; position < fragments_.size(); ++position) {
    for (auto [output, end] = outputs_at.equal_range(position); output != end; ++output) {
      fragments.push_back(std::move(written[output->second]));
      lineages.push_back(Trace(round.outputs[output->second]));
    }
    if (!std::ranges::binary_search(round.sources, position)) {
      fragments.push_back(std::move(fragments_[position]));
      lineages.push_back(lineages_[position]);
    } else if (lineages_[position].is_new) {
      ARROW_RETURN_NOT_OK(files.Discard(fragments_[position]));
    }
  }
  fragments_ = std::move(fragments);
  lineages_ = std::move(lineages);
  return Status::OK();
}

}  // namespace lance_nd::maintenance
