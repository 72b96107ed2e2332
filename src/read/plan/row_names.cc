#include "read/plan/row_names.h"

namespace lance_nd::read {

sql::RowName NameOfRow(const table::Snapshot& snapshot, size_t fragment, int64_t row) {
  FragmentColumns columns(snapshot, snapshot.manifest().fragments[fragment]);
  return NameOfRow(columns, row);
}

sql::RowName NameOfRow(FragmentColumns& columns, int64_t row) {
  sql::RowName name;
  // The second is the better label, and the first tells rows apart more surely.
  for (const std::string_view key : {model::kSourceUri, model::kSourceFile}) {
    const ColumnPath path = {std::string(model::kGlobalAttrs), std::string(key)};
    if (!columns.Holds(path)) continue;
    const Result<arrow::ArrayVector> values = columns.Read({&path, 1}, Ranges{{row, row + 1}});
    const std::string_view text = values.ok() ? model::TextAt(*(*values)[0], 0).value_or("") : "";
    if (text.empty()) continue;
    name.label = Escape(text);
    if (name.key.empty()) std::tie(name.key, name.value) = std::pair(key, text);
  }
  if (name.label.empty())
    name.label = fmt::format("row {} of fragment {}", row, columns.reader().fragment().id);
  return name;
}

sql::Ledger::Namer NamerOf(const table::Snapshot& snapshot) {
  return [&snapshot](sql::RowPlace place) { return NameOfRow(snapshot, place.set, place.row); };
}

}  // namespace lance_nd::read
