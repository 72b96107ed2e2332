#pragma once

#include "sql/node.h"
#include "sql/syntax.h"

namespace lance_nd::sql {

/// A number is an int64 if it can be, else a uint64, else a float64.
Result<NodePtr> BindLiteral(const Syntax& literal);

/// Gives `value`, which was bound from `syntax`, the type of the column that it is compared with,
/// where Lance does: a literal, or with `also_arithmetic` each literal in such as `3 / 2`.
Result<NodePtr> AdaptToColumn(NodePtr value, const Syntax& syntax, const TypePtr& column,
                              bool also_arithmetic);

/// Gives `value` the float type of the points that it meets if it is a constant number without a
/// CAST, as NumPy 2 does with a Python number.
Result<NodePtr> AdaptToPoints(NodePtr value, const Syntax& syntax, const TypePtr& points);

}  // namespace lance_nd::sql
