#pragma once

#include <map>
#include <vector>

#include "sql/binding/scope.h"
#include "sql/grid/grid.h"

namespace lance_nd::sql {

/// Collects the inputs of expressions on points.
class GridBuilder {
 public:
  GridBuilder(Scope& scope, Site site) : scope_(scope), site_(std::move(site)) {}

  /// The value of a subject at each point, with NaN as null. One that is absent is null throughout.
  Result<NodePtr> Value(size_t subject);
  NodePtr Repeat(NodePtr in_row);

  /// The variables that are added from now on leave the grid as it is.
  void StopSpanning() { spans_ = false; }

  bool has_variables() const { return !variables_.empty(); }
  /// Whether the rows lack a subject that was asked for.
  bool lacks_some() const { return lacks_some_; }
  /// The same for one that is a variable in other rows.
  bool lacks_variable() const { return lacks_variable_; }

  Grid Finish();

 private:
  struct Entry {
    Grid::Variable variable;
    NodePtr value;
  };

  Scope& scope_;
  Site site_;
  /// By position in the schema, on which the order of a grid's dimensions depends.
  std::map<std::pair<int, size_t>, Entry> variables_;
  std::vector<Grid::Repeated> repeated_;
  bool lacks_some_ = false;
  bool lacks_variable_ = false;
  bool spans_ = true;
};

}  // namespace lance_nd::sql
