#pragma once

#include "model/units.h"
#include "sql/evaluation/node.h"

namespace lance_nd::sql {

/// `op` is one of + - * / %. Integers never wrap around, and their quotient is a float.
Result<NodePtr> Arithmetic(char op, NodePtr left, NodePtr right);

/// Also takes booleans, and texts for the numbers that they spell. `user` is named in the error.
Result<NodePtr> AsNumber(const NodePtr& node, std::string_view user);

/// A float32 stays one.
Result<NodePtr> ConvertUnits(NodePtr values, const model::UnitsConverter& converter);

}  // namespace lance_nd::sql
