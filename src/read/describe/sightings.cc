#include "read/describe/sightings.h"

#include <unordered_map>

#include <arrow/array/array_nested.h>
#include <arrow/scalar.h>

#include "model/values/missing.h"
#include "model/values/values.h"
#include "read/plan/row_names.h"

namespace lance_nd::read {

std::string LabelOfRow(const table::Snapshot& snapshot, RowLocation row) {
  return NameOfRow(snapshot, row.fragment, row.row).label;
}

void AppendValueKey(const arrow::Array& values, int64_t row, std::string& key) {
  if (values.IsNull(row)) {
    key += '\1';
  } else if (const auto text = model::TextAt(values, row)) {
    key += model::WithoutPadding(*text);
  } else if (values.type_id() == arrow::Type::LIST) {
    const auto& lists = static_cast<const arrow::ListArray&>(values);
    for (int64_t item = lists.value_offset(row); item < lists.value_offset(row + 1); ++item)
      AppendValueKey(*lists.values(), item, key);
  } else if (const auto number = model::NumberAt(values, row)) {
    // Together they hold any integer exactly, and are the same for 1 and 1.0.
    const auto rounded = static_cast<double>(*number);
    const double halves[] = {rounded, static_cast<double>(*number - rounded)};
    key.append(reinterpret_cast<const char*>(halves), sizeof halves);
  } else if (const auto scalar = values.GetScalar(row); scalar.ok()) {
    key += (*scalar)->ToString();
  }
  key += '\0';
}

std::vector<Ranges> GroupEqualRows(std::span<const model::ArrayPtr> arrays, const Ranges& rows) {
  std::vector<const arrow::Array*> varying;
  for (const model::ArrayPtr& values : arrays) {
    if (values && values->null_count() < values->length() && !model::IsSameInAll(*values, rows))
      varying.push_back(values.get());
  }
  if (varying.empty()) return {rows};
  std::vector<Ranges> groups;
  std::unordered_map<std::string, size_t> group_by_key;
  std::string key, previous;
  size_t group = 0;
  for (const Range& range : rows) {
    for (int64_t row = range.begin; row < range.end; ++row) {
      key.clear();
      for (const arrow::Array* values : varying) AppendValueKey(*values, row, key);
      if (key != previous) {
        group = group_by_key.try_emplace(key, groups.size()).first->second;
        if (group == groups.size()) groups.emplace_back();
        previous.swap(key);
      }
      Extend(groups[group], {row, row + 1});
    }
  }
  return groups;
}

}  // namespace lance_nd::read
