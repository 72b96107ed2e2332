#pragma once

#include "sql/evaluation/node.h"

namespace lance_nd::sql {

/// For two lists. A null item equals a null item.
Result<NodePtr> ListsEqual(Nodes lists);

/// Applies `change`, which works value by value, to the items of each list.
Result<NodePtr> ChangeItems(const NodePtr& lists,
                            const std::function<Result<NodePtr>(const NodePtr&)>& change);

/// Each value as a list of one.
Result<NodePtr> AsList(const NodePtr& value);

}  // namespace lance_nd::sql
