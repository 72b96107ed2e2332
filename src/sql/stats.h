#pragma once

#include "sql/binder.h"

// Conservative tests, which read the minimum and maximum of a variable and never its values.

namespace lance_nd::sql {

/// True for every row for which the valid condition `syntax` could be. Null if it reads no values,
/// or if nothing can be ruled out without them.
Result<NodePtr> StatsTestOfRows(const Syntax& syntax, Binder& binder);

/// True for every row in which the valid condition could hold at some point. May be null.
Result<NodePtr> StatsTestOfPoints(const Syntax& syntax, Binder& binder);

/// The test for a prune expression, in which `v.values > 5` means "some value could be above 5".
Result<NodePtr> PruneTest(const Syntax& syntax, Binder& binder);

}  // namespace lance_nd::sql
