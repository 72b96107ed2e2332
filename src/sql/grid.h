#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sql/node.h"

namespace lance_nd::sql {

/// The variables that are broadcast against each other in each row. Nodes named `at_point` are the
/// inputs of expressions on points; all others are evaluated for rows.
struct Grid {
  struct Variable {
    std::string name;
    NodePtr values;
    NodePtr dim_names;
    NodePtr dim_sizes;
    NodePtr at_point;
  };
  /// A value of the row, the same at each of its points.
  struct Repeated {
    NodePtr in_row;
    NodePtr at_point;
  };

  /// True for the rows that have a grid. A variable that such a row lacks is null throughout.
  NodePtr applies;
  std::vector<Variable> variables;
  std::vector<Repeated> repeated;

  Nodes RowNodes() const;
};

/// Consecutive points, from one row or from many.
struct Block {
  struct Segment {
    int64_t row;
    int64_t start;
    int64_t length;
  };

  int64_t length = 0;
  std::vector<Segment> segments;
  NodeValues values;
};

/// Walks the grids of some rows in blocks of bounded size, the last dimension varying fastest.
/// Values that already lie in that order are not copied.
class GridWalker {
 public:
  static constexpr int64_t kBlockPoints = 65'536;

  /// `grid` must outlive the walker.
  static Result<std::unique_ptr<GridWalker>> Make(const Grid& grid, const Batch& rows);
  virtual ~GridWalker() = default;

  /// Whether the row is wanted and has a grid, even an empty one.
  virtual bool Walks(int64_t row) const = 0;
  /// An empty block means the end.
  virtual Result<Block> Next() = 0;
  /// Leaves out whatever is left of the last row in the latest block.
  virtual void SkipRestOfRow() = 0;
};

}  // namespace lance_nd::sql
