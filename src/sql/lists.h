#pragma once

#include "sql/node.h"

namespace lance_nd::sql {

/// For two lists of one type. A null item equals a null item.
Result<NodePtr> ListsEqual(Nodes lists);

}  // namespace lance_nd::sql
