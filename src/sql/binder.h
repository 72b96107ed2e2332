#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "sql/compare.h"
#include "sql/grid_builder.h"
#include "sql/reductions.h"
#include "sql/scope.h"
#include "sql/syntax.h"

namespace lance_nd::sql {

/// Gives syntax its names and types. Errors point at the place in the text.
class Binder {
 public:
  /// `schema` must outlive the binder.
  Binder(std::string_view text, const arrow::Schema& schema);

  Scope& scope() { return scope_; }

  /// A condition on rows.
  Result<NodePtr> Condition(const Syntax& syntax);

  /// A condition on the points of `grid`, to which it adds its variables.
  Result<NodePtr> PointCondition(const Syntax& syntax, GridBuilder& grid);

  /// The value that a constant has when it is compared with points of type `points`.
  Result<NodePtr> ConstantAtPoints(const Syntax& syntax, const TypePtr& points);

  /// The fields that a path leads to. `in_call` makes the case of a column's name matter.
  Result<Fields> Resolve(const Syntax& path, bool in_call);

 private:
  /// Where an expression stands. Lance's rules depend on that.
  struct Context {
    /// Only logic lies between here and the top, so a literal takes the type of a column beside it.
    bool direct = false;
    bool in_call = false;
    /// Set for an expression on points.
    GridBuilder* grid = nullptr;

    Context Inner() const { return {false, in_call, grid}; }
  };

  Result<NodePtr> BindCondition(const Syntax& syntax, Context context);
  Result<NodePtr> Bind(const Syntax& syntax, Context context);
  Result<NodePtr> BindKind(const Syntax& syntax, Context context);
  Result<Nodes> BindChildren(const Syntax& syntax, Context context);
  Result<NodePtr> BindLogic(const Syntax& syntax, Context context);
  Result<NodePtr> BindPath(const Syntax& syntax, Context context);
  Result<NodePtr> BindIsNull(const Syntax& operand, Context context);
  Result<NodePtr> BindComparison(const Syntax& syntax, Context context);
  /// What the subject of `comparison` is compared with.
  Result<NodePtr> BindOtherSide(const Syntax& syntax, const Syntax& comparison,
                                const TypePtr& subject, Matching matching, Context context);
  /// Arithmetic whose numbers take the type of a column, so that `3 / 2` beside a float is 1.5.
  Result<NodePtr> BindBesideColumn(const Syntax& syntax, const TypePtr& column);
  Result<NodePtr> BindArithmetic(const Syntax& syntax, Context context);
  Result<NodePtr> BindCase(const Syntax& syntax, Context context);
  Result<NodePtr> BindCast(const Syntax& syntax, Context context);
  Result<NodePtr> BindCall(const Syntax& syntax, Context context);
  Result<NodePtr> BindReduction(Reduction reduction, const Syntax& syntax);

  /// Siblings multiply a term, and constants are worked out here, so a short text can ask for much.
  Status Count(const Node& bound);

  Status Locate(const Status& status, const Syntax& syntax) const;

  std::shared_ptr<const std::string> text_;
  Scope scope_;
  int64_t bound_parts_ = 0;
  int64_t constant_bytes_ = 0;
};

/// The array function that `syntax` calls, if any.
std::optional<Reduction> ReductionOf(const Syntax& syntax);

}  // namespace lance_nd::sql
