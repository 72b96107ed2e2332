#pragma once

#include "sql/evaluation/node.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

/// A number is an int64 if it can be, else a uint64, else a float64.
Result<NodePtr> BindLiteral(const Syntax& literal);

/// The constant for a text that spells a number, or else no node.
NodePtr SpelledNumber(std::string_view text);

/// Null where the text spells none.
Result<NodePtr> TextAsNumber(const NodePtr& text);

/// Gives a constant number without a CAST, or a list of them, the float type of the values that it
/// meets, as NumPy 2 does with a Python number. So a float32 25.1 equals `25.1`.
Result<NodePtr> Adapt(const NodePtr& value, const TypePtr& other);

}  // namespace lance_nd::sql
