#include "maintenance/compact/output_writer.h"

#include <algorithm>
#include <map>

#include "maintenance/compact/rewrite.h"

namespace lance_nd::maintenance {
namespace {

using table::Fragment;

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

// Two steps, so that only one source need be open at a time, however many there are.
Result<Fragment> GatherAndPermute(const table::Snapshot& snapshot,
                                  std::span<const Fragment> fragments, const Output& output,
                                  table::NewFiles& files, size_t memory, ProgressMeter& meter) {
  std::vector<Piece> pieces;
  std::map<size_t, std::vector<int64_t>> gathered_rows;
  int64_t count = 0;
  for (auto& [source, rows] : BySource(output)) {
    std::vector<int64_t>& places = gathered_rows[source];
    places.resize(rows.back().end);
    for (const Range& range : rows) {
      for (int64_t row = range.begin; row < range.end; ++row) places[row] = count++;
    }
    pieces.push_back({&fragments[source], std::move(rows)});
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
    ARROW_RETURN_NOT_OK(meter.Advance(count));
    return Permute(snapshot, files, *pieces[0].fragment, order, memory, meter);
  }
  gathered_rows.clear();
  ARROW_ASSIGN_OR_RAISE(const Fragment gathered, Rewrite(snapshot, files, pieces, memory, meter));
  ARROW_ASSIGN_OR_RAISE(Fragment sorted, Permute(snapshot, files, gathered, order, memory, meter));
  ARROW_RETURN_NOT_OK(files.Discard(gathered));
  return sorted;
}

struct RewriteTask {
  static constexpr std::string_view kName = "rewrite";
  task::Excerpt excerpt;
  uint64_t memory = 0;
  /// Their positions are in the excerpt.
  std::vector<Origin> parts;

  Result<Fragment> Run(const task::Context& context) const {
    const Control control{context.stop};
    ProgressMeter meter(control, 0);
    return WriteOutput(*context.Open(excerpt), excerpt.fragments, {.parts = parts}, context.files,
                       memory, meter, context.stop);
  }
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

Result<Fragment> WriteOutput(const table::Snapshot& snapshot, std::span<const Fragment> fragments,
                             const Output& output, table::NewFiles& files, size_t memory,
                             ProgressMeter& meter, const arrow::StopToken& stop) {
  if (files.executor()) {
    RewriteTask task{task::Excerpt::Of(snapshot), memory};
    std::map<size_t, size_t> positions;
    for (const auto& [source, rows] : output.parts) {
      if (positions.emplace(source, task.excerpt.fragments.size()).second)
        task.excerpt.fragments.push_back(fragments[source]);
      task.parts.push_back({positions[source], rows});
    }
    ARROW_ASSIGN_OR_RAISE(Fragment written, task::Delegate(files, task, stop));
    files.Adopt(written.files[0]);
    ARROW_RETURN_NOT_OK(meter.Advance(written.physical_rows));
    return written;
  }
  if (IsScattered(output, fragments))
    return GatherAndPermute(snapshot, fragments, output, files, memory, meter);
  std::vector<Piece> pieces;
  pieces.reserve(output.parts.size());
  for (const auto& [source, rows] : output.parts) pieces.push_back({&fragments[source], rows});
  return Rewrite(snapshot, files, pieces, memory, meter);
}

const task::Kind kRewriteTask = task::Kind::Of<RewriteTask>();

}  // namespace lance_nd::maintenance
