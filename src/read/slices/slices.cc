#include <map>

#include "base/exceptions.h"
#include "lance_nd/scanner.h"
#include "model/columns.h"
#include "read/plan/scan_plan.h"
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
Status ReadFromFragment(const Request& request, const read::Selected& selected,
                        std::map<int64_t, std::shared_ptr<arrow::Array>>& results) {
  table::FragmentReader& fragment = selected.columns->reader();
  for (const file::Field* column : request.columns) {
    if (!fragment.Has(*column)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto split, selected.columns->SplitAmong(selected.rows, *column));
    Ranges heads;
    for (const auto& [row, variable] : split) {
      ARROW_RETURN_NOT_OK(request.stop.Poll());
      ARROW_ASSIGN_OR_RAISE(results.at(row), variable.Read(request.slices));
      Extend(heads, {row, row + 1});
    }
    const Ranges others = Intersection(selected.rows, Complement(heads, INT64_MAX));
    ARROW_ASSIGN_OR_RAISE(const read::Cells cells, read::Cells::Find(fragment, *column, others));
    ARROW_ASSIGN_OR_RAISE(const auto values, read::OpenValues(*selected.columns, *column));
    ARROW_RETURN_NOT_OK(read::ForEachSlice(
        *values, cells, request.slices, request.stop, [](int64_t) { return std::span<uint8_t>(); },
        [&](int64_t i, std::shared_ptr<arrow::Array> part) {
          results.at(cells.rows[i]) = std::move(part);
        }));
  }
  return Status::OK();
}

}  // namespace

Result<arrow::ArrayVector> ReadSlices(const Table& table, std::span<const RowAddress> rows,
                                      std::string_view variable, std::span<const Slice> slices,
                                      const arrow::StopToken& stop) try {
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  const auto& fragments = snapshot.manifest().fragments;
  const std::string name(variable);
  Request request{.slices = slices, .stop = stop};
  ARROW_ASSIGN_OR_RAISE(request.columns, read::ColumnsOfVariables(snapshot, {&name, 1}));

  std::map<size_t, std::map<int64_t, std::shared_ptr<arrow::Array>>> by_fragment;
  for (const auto& [fragment, row] : rows) {
    if (fragment < 0 || fragment >= std::ssize(fragments) || row < 0 ||
        row >= fragments[fragment].physical_rows) {
      return InvalidArgument("version {} has no row {} in fragment {}", table.version(), row,
                             fragment);
    }
    by_fragment[fragment][row] = nullptr;
  }
  std::map<size_t, Ranges> wanted;
  for (const auto& [fragment, results] : by_fragment) {
    for (const auto& [row, result] : results) Extend(wanted[fragment], {row, row + 1});
  }
  const auto plan = read::ScanPlan::OfRows(read::SnapshotOf(table), std::move(wanted), stop);
  ARROW_RETURN_NOT_OK(plan.ForEachSelected([&](size_t fragment, const read::Selected& selected) {
    return At(fmt::format("variable '{}'", name),
              ReadFromFragment(request, selected, by_fragment.at(fragment)));
  }));

  arrow::ArrayVector results;
  for (const auto& [fragment, row] : rows) {
    if (!results.emplace_back(by_fragment[fragment][row])) {
      return InvalidArgument("row {} of those asked for has no variable '{}'", results.size() - 1,
                             name);
    }
  }
  return results;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
