#pragma once

#include "model/names.h"
#include "sql/evaluation/node.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

/// The syntax that says the same, so that an expression follows the rules of SQL.
Result<Syntax> SyntaxOf(const arrow::compute::Expression& expression, const arrow::Schema& schema,
                        model::Names& names);

/// Has Arrow work out a call that SQL has no word for.
Result<NodePtr> CallInArrow(const arrow::compute::Expression& origin, Nodes arguments);

}  // namespace lance_nd::sql
