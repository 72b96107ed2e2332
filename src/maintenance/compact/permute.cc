#include <algorithm>

#include "maintenance/compact/fragment_output.h"
#include "maintenance/compact/rewrite.h"
#include "table/row_weights.h"

namespace lance_nd::maintenance {
namespace {

using file::LeafData;

constexpr size_t kHandOverBytes = 256 << 10;

// Gives the rows of a leaf in any order.
class RowIndex {
 public:
  RowIndex(const file::LeafShape& shape, const LeafData& data) : data_(data) {
    rows_.reserve(data.rows + 1);
    int64_t values = 0;
    for (size_t index = 0; index < data.runs.size(); ++index) {
      const file::Run& run = data.runs[index];
      const int64_t values_each = run.def == 0 ? 1 : 0;
      if (run.rep == shape.max_rep) {
        for (int64_t i = 0; i < run.count; ++i) {
          rows_.push_back({index, index + 1, values + i * values_each});
        }
      } else if (!rows_.empty()) {
        rows_.back().end_run = index + 1;
      }
      values += run.count * values_each;
    }
    rows_.push_back({.first_value = values});
  }

  void AppendRow(size_t index, LeafData& out) const {
    const Row& row = rows_[index];
    for (size_t i = row.first_run; i < row.end_run; ++i) {
      const file::Run& run = data_.runs[i];
      file::AppendRun(out.runs, run.rep, run.def, i == row.first_run ? 1 : run.count);
    }
    out.values.Append(data_.values, {row.first_value, rows_[index + 1].first_value});
    ++out.rows;
  }

 private:
  // One level of its first run, and all of the others.
  struct Row {
    size_t first_run = 0;
    size_t end_run = 0;
    int64_t first_value = 0;
  };

  const LeafData& data_;
  std::vector<Row> rows_;
};

Status CopyWindow(const table::LeafReader& leaf, std::span<const int64_t> rows,
                  file::FileWriter& writer, file::FileWriter::Column& column) {
  std::vector<int64_t> ascending(rows.begin(), rows.end());
  std::ranges::sort(ascending);
  Ranges wanted;
  for (const int64_t row : ascending) Extend(wanted, {row, row + 1});
  ARROW_ASSIGN_OR_RAISE(const LeafData data, leaf.Read(wanted));
  const RowIndex index(leaf.shape, data);
  LeafData out(leaf.shape);
  for (const int64_t row : rows) {
    index.AppendRow(std::ranges::lower_bound(ascending, row) - ascending.begin(), out);
    if (out.memory() < kHandOverBytes) continue;
    ARROW_RETURN_NOT_OK(writer.Append(column, std::exchange(out, LeafData(leaf.shape))));
  }
  return out.rows == 0 ? Status::OK() : writer.Append(column, std::move(out));
}

}  // namespace

Result<table::Fragment> Permute(const table::Snapshot& snapshot, table::NewFiles& files,
                                const table::Fragment& source, std::span<const int64_t> rows,
                                size_t memory, ProgressMeter& meter) {
  const size_t budget = BufferBudget(memory);
  // Each window decodes the leaf's pages again, so it is large where memory is plenty.
  constexpr size_t kPlenty = 16 << 20;
  const auto window_bytes = static_cast<double>(budget >= kPlenty ? 4 * budget : budget / 2);
  const std::array sources = {&source};
  ARROW_ASSIGN_OR_RAISE(const auto output,
                        FragmentOutput::Create(snapshot, files, sources, budget));
  table::FragmentReader reader(snapshot.store(), source);
  for (const auto& [position, targets] : output->columns()) {
    for (const FragmentOutput::Leaf& target : targets) {
      ARROW_ASSIGN_OR_RAISE(const table::LeafReader leaf, reader.OpenLeaf(target.path));
      if (!leaf.file) continue;  // Finish fills it in as absent.
      table::RowWeights by_page(source.physical_rows);
      by_page.AddDecoded(leaf);
      const std::vector<double> weights = by_page.PerRow();
      for (std::span<const int64_t> rest = rows; !rest.empty();) {
        size_t count = 0;
        for (double bytes = 0; count < rest.size() && bytes < window_bytes;) {
          bytes += weights[rest[count++]];
        }
        ARROW_RETURN_NOT_OK(CopyWindow(leaf, rest.first(count), output->writer(), *target.column));
        ARROW_RETURN_NOT_OK(meter.Advance(0));
        rest = rest.subspan(count);
      }
      ARROW_RETURN_NOT_OK(output->writer().Flush(*target.column));
    }
  }
  return output->Finish(std::ssize(rows));
}

}  // namespace lance_nd::maintenance
