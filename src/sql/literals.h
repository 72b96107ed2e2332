#pragma once

#include "sql/node.h"
#include "sql/syntax.h"

namespace lance_nd::sql {

/// A number is an int64 if it can be, else a uint64, else a float64.
Result<NodePtr> BindLiteral(const Syntax& literal);

/// Gives a constant number that type, if it is a float type or holds the number.
Result<NodePtr> NumberAs(NodePtr number, const TypePtr& type);

/// If `syntax`, from which `value` was bound, is a literal: rounds it to the float type of the
/// column that it is compared with, as Lance does.
Result<NodePtr> AdaptToColumn(const NodePtr& value, const Syntax& syntax, const TypePtr& column);

/// Gives `value` the float type of the points that it meets if it is a constant number without a
/// CAST, as NumPy 2 does with a Python number.
Result<NodePtr> AdaptToPoints(const NodePtr& value, const Syntax& syntax, const TypePtr& points);

}  // namespace lance_nd::sql
