#include "sql/grid_builder.h"

#include <utility>

#include "sql/logic.h"
#include "sql/masks.h"

namespace lance_nd::sql {

Result<GridBuilder::Entry*> GridBuilder::Find(const Field& variable) {
  if (const auto found = variables_.find(variable.position); found != variables_.end()) {
    return &found->second;
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr values, scope_.Part(variable, "values"));
  ARROW_ASSIGN_OR_RAISE(NodePtr names, scope_.Part(variable, "dim_names"));
  ARROW_ASSIGN_OR_RAISE(NodePtr sizes, scope_.Part(variable, "dim_sizes"));
  if (values->family() != Family::kList || !names->type->Equals(arrow::list(arrow::utf8())) ||
      !sizes->type->Equals(arrow::list(arrow::uint32()))) {
    return Error(ErrorKind::kInvalidTable, "{} is not laid out as a variable", variable.address);
  }
  const NodePtr at_point = Input(ItemType(values->type));
  ARROW_ASSIGN_OR_RAISE(NodePtr value, NanAsNull(at_point));
  Entry& entry = variables_[variable.position];
  entry = {{variable.address, values, names, sizes, at_point}, Shared(value)};
  return &entry;
}

Result<NodePtr> GridBuilder::Stored(const Field& variable) {
  ARROW_ASSIGN_OR_RAISE(const Entry* entry, Find(variable));
  return entry->variable.at_point;
}

Result<NodePtr> GridBuilder::Value(const Field& variable) {
  ARROW_ASSIGN_OR_RAISE(const Entry* entry, Find(variable));
  return entry->value;
}

NodePtr GridBuilder::Repeat(NodePtr in_row) {
  if (in_row->value) return in_row;
  NodePtr at_point = Input(in_row->type);
  repeated_.push_back({std::move(in_row), at_point});
  return at_point;
}

Status GridBuilder::Require(const Fields& variables) {
  std::vector<int> positions;
  for (const Field& variable : variables) positions.push_back(variable.position);
  if (required_.contains(positions)) return Status::OK();
  return scope_.AnyPresent(variables).Value(&required_[positions]);
}

Result<Grid> GridBuilder::Finish() {
  Grid grid{.repeated = std::move(repeated_)};
  for (auto& [position, entry] : variables_) grid.variables.push_back(std::move(entry.variable));
  Nodes required = {BooleanConstant(true)};
  for (const auto& [positions, present] : required_) required.push_back(present);
  ARROW_ASSIGN_OR_RAISE(grid.applies, And(std::move(required)));
  return grid;
}

}  // namespace lance_nd::sql
