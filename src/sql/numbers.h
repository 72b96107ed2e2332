#pragma once

#include "sql/node.h"

namespace lance_nd::sql {

/// `op` is one of + - * / %. Works in the common type: integers wrap around, and divide towards 0.
Result<NodePtr> Arithmetic(char op, NodePtr left, NodePtr right);

}  // namespace lance_nd::sql
