#include <map>

#include "base/tasks.h"
#include "lance_nd/scanner.h"
#include "model/columns.h"
#include "read/slices/cell_slices.h"
#include "read/table.h"

namespace lance_nd {
namespace {

struct Request {
  std::vector<const file::Field*> columns;
  std::span<const Slice> slices;
  const arrow::StopToken& stop;
};

// `results` has an entry for each wanted row. Those that lack the variable stay null.
Status ReadFromFragment(const Request& request, table::FragmentReader& fragment,
                        std::map<int64_t, std::shared_ptr<arrow::Array>>& results) {
  Ranges rows;
  for (const auto& [row, result] : results) Extend(rows, {row, row + 1});
  for (const file::Field* column : request.columns) {
    if (!fragment.Has(*column)) continue;
    ARROW_ASSIGN_OR_RAISE(const read::Cells cells, read::Cells::Find(fragment, *column, rows));
    ARROW_ASSIGN_OR_RAISE(const auto values, read::OpenValues(fragment, *column));
    ARROW_RETURN_NOT_OK(read::ForEachSlice(
        values, cells, request.slices, request.stop, [](int64_t) { return std::span<uint8_t>(); },
        [&](int64_t i, std::shared_ptr<arrow::Array> part) {
          results.at(cells.rows[i]) = std::move(part);
        }));
  }
  return Status::OK();
}

}  // namespace

Result<arrow::ArrayVector> ReadSlices(const Table& table, std::span<const RowAddress> rows,
                                      std::string_view variable, std::span<const Slice> slices,
                                      const arrow::StopToken& stop) {
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  const auto& fragments = snapshot.manifest().fragments;
  const std::string name(variable);
  Request request{.slices = slices, .stop = stop};
  ARROW_ASSIGN_OR_RAISE(request.columns, read::ColumnsOfVariables(snapshot, {&name, 1}));

  std::map<int64_t, std::map<int64_t, std::shared_ptr<arrow::Array>>> by_fragment;
  std::vector<int64_t> touched;
  for (const auto& [fragment, row] : rows) {
    if (fragment < 0 || fragment >= std::ssize(fragments) || row < 0 ||
        row >= fragments[fragment].physical_rows) {
      return InvalidArgument("version {} has no row {} in fragment {}", table.version(), row,
                             fragment);
    }
    if (!by_fragment.contains(fragment)) touched.push_back(fragment);
    by_fragment[fragment][row] = nullptr;
  }
  const auto read = [&](size_t index) {
    table::FragmentReader fragment(snapshot.store(), fragments[touched[index]]);
    return ReadFromFragment(request, fragment, by_fragment.at(touched[index]));
  };
  const Status status = ParallelFor(touched.size(), read, ThreadsFor(snapshot.store().is_remote()));
  ARROW_RETURN_NOT_OK(snapshot.Explain(At(fmt::format("variable '{}'", name), status)));

  arrow::ArrayVector results;
  for (const auto& [fragment, row] : rows) {
    if (!results.emplace_back(by_fragment[fragment][row])) {
      return InvalidArgument("row {} of those asked for has no variable '{}'", results.size() - 1,
                             name);
    }
  }
  return results;
}

}  // namespace lance_nd
