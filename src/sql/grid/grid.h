#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sql/evaluation/node.h"
#include "sql/grid/gatherer.h"

namespace lance_nd::sql {

/// The variables that are broadcast against each other in each row. Nodes named `at_point` are the
/// inputs of expressions on points; all others are evaluated for rows.
struct Grid {
  static constexpr int64_t kBlockPoints = 65'536;

  struct Variable {
    size_t subject;
    std::string name;
    NodePtr values;
    NodePtr dim_names;
    NodePtr dim_sizes;
    /// Null if only its dimensions count. `values` then stands in.
    NodePtr at_point;
    /// Else it adds no dimension to the grid, and is taken at the start of those that this lacks.
    bool spans = true;
  };
  /// A value of the row, the same at each of its points.
  struct Repeated {
    NodePtr in_row;
    NodePtr at_point;
  };

  Site site;
  std::vector<Variable> variables;
  std::vector<Repeated> repeated;
  /// The most points of a block.
  int64_t block_points = kBlockPoints;

  Nodes RowNodes() const;
  /// In the order of `Block::runs`.
  Nodes PointInputs() const;
  /// The places of those that these expressions on points use.
  std::vector<size_t> InputsOf(std::span<const NodePtr> nodes) const;
};

struct Dimension {
  std::string_view name;
  int64_t size;

  bool operator==(const Dimension&) const = default;
};

/// Consecutive points, from one row or from many.
struct Block {
  int64_t length = 0;
  std::vector<Segment> segments;
  /// Where the values of each input lie: first the variables, then what is repeated. They are
  /// gathered only when they are used.
  std::vector<Runs> runs;
  /// If set, the block has only these of the points that `runs` describe.
  std::optional<Ranges> kept;
  NodeValues values;

  /// Leaves just these of its points. It must have all so far.
  void KeepOnly(Ranges points);
};

/// One of `count` equal stretches of each row's points.
struct Share {
  int index = 0;
  int count = 1;
};

/// Walks the grids of some rows in blocks of bounded size, the last dimension varying fastest.
/// Values that already lie in that order are not copied.
class GridWalker {
 public:
  /// Sees each row's grid before its points, and says whether to walk them.
  using Admit = std::function<Result<bool>(int64_t row, const std::vector<Dimension>& grid)>;

  /// `grid` must outlive the walker.
  static Result<std::unique_ptr<GridWalker>> Make(const Grid& grid, const Batch& rows,
                                                  Share share = {}, Admit admit = {});
  virtual ~GridWalker() = default;

  /// Whether the row is wanted and has a grid, even an empty one. Ask after the walk.
  virtual bool Walks(int64_t row) const = 0;
  /// From the rows before `end`. An empty block means that those have no more.
  virtual Result<Block> Next(int64_t end) = 0;
  /// The block must stay where it is meanwhile.
  virtual Batch BatchOf(Block& block) = 0;
  /// Leaves out whatever is left of the last row in the latest block.
  virtual void SkipRestOfRow() = 0;
};

}  // namespace lance_nd::sql
