#include "maintenance/edit/alike_rows.h"

#include <algorithm>

#include "model/columns.h"
#include "model/values/row_comparer.h"
#include "model/values/rows.h"

namespace lance_nd::edit {
namespace {

constexpr int64_t kFewestAlike = 16;

std::vector<table::FieldPath> PathsOf(const Target& attribute, const table::Snapshot& snapshot,
                                      const table::FragmentReader& fragment) {
  std::vector<table::FieldPath> paths;
  for (const size_t position : snapshot.ColumnsOf(fragment.fragment())) {
    const file::Field& column = snapshot.schema().fields[position];
    if (!attribute.LiesIn(column)) continue;
    table::FieldPath parent = {&column};
    if (!attribute.variable.empty()) parent.push_back(model::FindChild(column, model::kAttrs));
    if (parent.back() == nullptr) continue;
    for (const file::Field& field : parent.back()->children) {
      if (model::LogicalName(field) == attribute.attribute && fragment.Has(field))
        paths.emplace_back(parent).push_back(&field);
    }
  }
  return paths;
}

Status AddRuns(const table::FieldReader& field, Range rows, std::vector<Range>& runs) {
  constexpr int64_t kRowsAtOnce = 8'192;
  Range open;
  const auto close = [&] {
    if (open.size() >= kFewestAlike) runs.push_back(open);
  };
  // Windows share a row, by which a run goes on from one into the next.
  for (int64_t start = rows.begin; start + 1 < rows.end; start += kRowsAtOnce - 1) {
    const Ranges window = {{start, std::min(rows.end, start + kRowsAtOnce)}};
    ARROW_ASSIGN_OR_RAISE(const auto values, field.Read(window));
    const model::RowComparer comparer(*values);
    for (const Range& valid : model::ValidPositions(*values)) {
      for (int64_t first = valid.begin, end = first; first < valid.end; first = end) {
        while (end < valid.end && comparer.AreSame(first, end)) ++end;
        end = std::max(end, first + 1);
        if (open.end <= start + first) {
          close();
          open.begin = start + first;
        }
        open.end = start + end;
      }
    }
  }
  close();
  return Status::OK();
}

}  // namespace

Result<std::vector<Range>> FindAlikeRows(const table::Snapshot& snapshot,
                                         table::FragmentReader& fragment, const Edit& edit,
                                         RangeSpan rows) {
  std::vector<Range> alike(rows.begin(), rows.end());
  std::erase_if(alike, [](const Range& range) { return range.size() < kFewestAlike; });
  for (const Assignment& one : edit.set) {
    std::vector<Range> finer;
    for (const table::FieldPath& path : PathsOf(one.target, snapshot, fragment)) {
      ARROW_ASSIGN_OR_RAISE(const table::FieldReader field, fragment.OpenField(path));
      for (const Range& range : alike) ARROW_RETURN_NOT_OK(AddRuns(field, range, finer));
    }
    std::ranges::sort(finer, {}, &Range::begin);
    alike = std::move(finer);
  }
  return alike;
}

}  // namespace lance_nd::edit
