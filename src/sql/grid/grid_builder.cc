#include "sql/grid/grid_builder.h"

#include <utility>

#include "sql/functions/masks.h"

namespace lance_nd::sql {

Result<NodePtr> GridBuilder::Value(size_t subject) {
  using enum Scope::Slot;
  const Form& form = scope_.form(subject);
  if (form.kind == Form::Kind::kAbsent) {
    lacks_some_ = true;
    lacks_variable_ |= scope_.subjects()[subject].is_variable();
    return NullConstant(arrow::null());
  }
  if (form.kind == Form::Kind::kValue) return NanAsNull(Repeat(scope_.InputOf(subject, kValues)));
  Entry& entry = variables_[{form.position, subject}];
  if (entry.value) return entry.value;
  entry.variable = {subject,
                    scope_.subjects()[subject].spelling(),
                    scope_.InputOf(subject, kValues),
                    scope_.InputOf(subject, kDimNames),
                    scope_.InputOf(subject, kDimSizes),
                    Input(form.type, !form.keeps_blanks),
                    spans_};
  if (scope_.subjects()[subject].is_shape()) {
    entry.variable.values = entry.variable.dim_sizes;
    entry.variable.at_point = nullptr;
    return entry.value = NullConstant(arrow::null());
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr value, NanAsNull(entry.variable.at_point));
  return entry.value = Shared(std::move(value));
}

NodePtr GridBuilder::Repeat(NodePtr in_row) {
  if (in_row->value) return in_row;
  NodePtr at_point = Input(in_row->type, in_row->is_trimmed);
  repeated_.push_back({std::move(in_row), at_point});
  return at_point;
}

Grid GridBuilder::Finish() {
  Grid grid{.site = site_, .repeated = std::move(repeated_)};
  for (auto& [position, entry] : variables_) grid.variables.push_back(std::move(entry.variable));
  return grid;
}

}  // namespace lance_nd::sql
