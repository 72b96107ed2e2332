#pragma once

#include <map>
#include <vector>

#include "sql/grid.h"
#include "sql/scope.h"

namespace lance_nd::sql {

/// Collects the inputs of expressions on points.
class GridBuilder {
 public:
  explicit GridBuilder(Scope& scope) : scope_(scope) {}

  /// The value of a variable at each point, as it is stored.
  Result<NodePtr> Stored(const Field& variable);
  /// The same with NaN as null.
  Result<NodePtr> Value(const Field& variable);
  NodePtr Repeat(NodePtr in_row);

  /// Leaves out the rows that have none of these variables.
  Status Require(const Fields& variables);

  bool has_variables() const { return !variables_.empty(); }
  Result<Grid> Finish();

 private:
  struct Entry {
    Grid::Variable variable;
    NodePtr value;
  };

  Result<Entry*> Find(const Field& variable);

  Scope& scope_;
  /// By position in the schema, on which the order of a grid's dimensions depends.
  std::map<int, Entry> variables_;
  std::vector<Grid::Repeated> repeated_;
  std::map<std::vector<int>, NodePtr> required_;
};

}  // namespace lance_nd::sql
