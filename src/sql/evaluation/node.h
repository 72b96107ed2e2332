#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "sql/evaluation/arrow_functions.h"
#include "sql/evaluation/datum_view.h"
#include "sql/evaluation/evaluation.h"

namespace lance_nd::sql {

struct Node;
using NodePtr = std::shared_ptr<const Node>;
using Nodes = std::vector<NodePtr>;

struct NodeValues : std::unordered_map<const Node*, Datum> {
  /// Of the computed values here, and of those that wait for the other operands of their node.
  int64_t held_bytes = 0;
  /// Gives the inputs that are not here yet, when they are first used.
  std::function<Result<Datum>(const Node&)> fetch;
};

/// Consecutive points of one row.
struct Segment {
  int64_t row;
  int64_t start;
  int64_t length;
};

/// The rows, or the points of a grid, for which a node is evaluated.
struct Batch {
  int64_t length;
  /// The value of every input, and of each `Shared` node that has been evaluated.
  NodeValues* known;
  /// True where the result matters. Elsewhere a node may give anything, and must not fail.
  Datum wanted = Datum(true);
  /// Null while constants are worked out.
  Evaluation* evaluation = nullptr;
  /// For points: the rows that they are in.
  const std::vector<Segment>* segments = nullptr;
  /// Of the innermost node that can refuse a value.
  const Site* site = nullptr;

  Status Poll() const { return evaluation != nullptr ? evaluation->Poll() : Status::OK(); }
  /// The row of a position.
  int64_t RowOf(int64_t position) const;
  Result<Ranges> WantedRows() const;
};

/// A typed expression, ready to run.
struct Node {
  TypePtr type;
  /// Gives an array as long as the batch, or a scalar that stands for one.
  std::function<Result<Datum>(const Node&, const Batch&)> evaluate;
  /// The nodes that it may evaluate in the same batch.
  Nodes operands;
  /// Set for a constant.
  std::shared_ptr<arrow::Scalar> value;
  /// A constant whose type was asked for. Any other number takes that of the floats that it meets.
  bool is_typed = false;
  /// No text of it ends in padding.
  bool is_trimmed = false;
  /// It, or an operand, may refuse a row or take a note of it, so it matters which are wanted.
  bool fallible = false;
  /// It, or an operand, walks the values of variables, so rows that are not wanted save much work.
  bool costly = false;
  /// It comes from `Shared`.
  bool shared = false;

  Family family() const { return FamilyOf(type); }
  bool is_null() const { return value != nullptr && !value->is_valid; }
  Result<Datum> Evaluate(const Batch& batch) const;
};

/// While it lives, counts values against what a batch may hold.
class Holding {
 public:
  explicit Holding(const Batch& batch) : held_bytes_(batch.known->held_bytes) {}
  Holding(const Holding&) = delete;
  Holding& operator=(const Holding&) = delete;
  ~Holding() { held_bytes_ -= own_bytes_; }

  /// Inputs, constants and shared values are free, since they are there anyway.
  Status Add(const Node& node, const Datum& value);
  /// Lets what was added count until the batch ends.
  void Keep() { own_bytes_ = 0; }

 private:
  int64_t& held_bytes_;
  int64_t own_bytes_ = 0;
};

/// Completes a node with the flags of its operands, and folds it if they are all constants.
Result<NodePtr> Finish(Node node);

NodePtr Constant(std::shared_ptr<arrow::Scalar> value);
NodePtr BooleanConstant(bool value);
NodePtr NullConstant(const TypePtr& type);
/// The one cell that a writer holds.
Result<NodePtr> Constant(CellWriter cell);

/// A node whose value the caller puts in `Batch::known`.
NodePtr Input(TypePtr type, bool is_trimmed);

/// The input of a variable's values, or all of those if it only stands in for them.
NodePtr WholeList(NodePtr input, size_t subject);

NodePtr Typed(const NodePtr& constant);

/// Evaluates `node` once in a batch. The first use must want every row that a later one does.
NodePtr Shared(NodePtr node);

/// Makes the failures of `node` point at a place in the text.
NodePtr Located(NodePtr node, Site site);

/// Takes these notes of the rows that reach it.
NodePtr Noting(NodePtr node, std::vector<Note> notes);

using Kernel = std::function<Result<Datum>(const std::vector<Datum>&, const Batch&)>;

Result<NodePtr> Apply(TypePtr type, Nodes operands, Kernel kernel, bool fallible = false);

Result<NodePtr> ApplyArrow(TypePtr type, std::string function, Nodes operands,
                           std::shared_ptr<const arrow::compute::FunctionOptions> options = {});

/// The values of a function's operands.
using Views = const std::vector<DatumView>&;
/// Writes the one cell for `row`.
using CellFunction = std::function<void(Views, int64_t row, CellWriter&)>;

struct MapOptions {
  bool fallible = false;
  /// Otherwise the result is null where an operand is, and the function is not called.
  bool sees_nulls = false;
};

/// Applies `function` to each wanted row. Equal operands must give equal cells.
Result<NodePtr> Map(TypePtr type, Nodes operands, CellFunction function, MapOptions options = {});

Result<std::shared_ptr<arrow::Array>> ToArray(const Datum& datum, int64_t length);

/// Whether a boolean cell is true, rather than false or null.
inline bool IsTrue(const DatumView& cells, int64_t i) {
  return !cells.IsNull(i) && cells.Integer(i) != 0;
}

}  // namespace lance_nd::sql
