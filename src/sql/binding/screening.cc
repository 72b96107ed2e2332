#include "sql/binding/screening.h"

#include <algorithm>

#include "model/values/values.h"

namespace lance_nd::sql {
namespace {

/// Has the model judge each row in which none of the variables spans the dimensions of the others.
Status CheckDimensions(const Group& group, const Site& site, const std::vector<size_t>& subjects,
                       RangeSpan rows, Evaluation& evaluation) {
  std::vector<std::pair<DatumView, DatumView>> lists;
  bool are_alike = true;
  for (const size_t subject : subjects) {
    are_alike = are_alike && model::IsSameInAll(*group.parts[subject].dim_names, rows);
    const DatumView names(group.parts[subject].dim_names);
    lists.emplace_back(names, DatumView(names.Items()));
  }
  std::vector<std::string_view> all;
  const auto needs_joining = [&](int64_t row) {
    int64_t highest_rank = 0;
    all.clear();
    for (const auto& [names, items] : lists) {
      const auto [begin, end] = names.Span(row);
      highest_rank = std::max(highest_rank, end - begin);
      for (int64_t i = begin; i < end; ++i) {
        if (std::ranges::find(all, items.Text(i)) == all.end()) all.push_back(items.Text(i));
      }
    }
    return std::ssize(all) > highest_rank;
  };
  if (rows.empty() || (are_alike && !needs_joining(rows[0].begin))) return Status::OK();
  return model::ForEachRow(rows, [&](int64_t row) {
    return needs_joining(row) ? evaluation.Join(row, all, site).status() : Status::OK();
  });
}

}  // namespace

Result<Ranges> NoteWhatMayBeReached(Group& group, Evaluation& evaluation) {
  const Binding& binding = *group.binding;
  ARROW_ASSIGN_OR_RAISE(Ranges rows, group.Where(binding.gate, evaluation, group.rows));
  if (!evaluation.takes_notes()) return rows;
  for (const Note& note : binding.findings.notes) ARROW_RETURN_NOT_OK(evaluation.Add(note, rows));
  for (const auto& [site, subjects] : binding.findings.grids) {
    ARROW_RETURN_NOT_OK(CheckDimensions(group, site, subjects, rows, evaluation));
  }
  return rows;
}

}  // namespace lance_nd::sql
