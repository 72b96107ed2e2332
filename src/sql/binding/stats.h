#pragma once

#include "sql/program.h"

// Conservative tests, which read the minimum and maximum of a variable and never its values.

namespace lance_nd::sql {

/// Sets the gate and the test of the stats, for a condition that has been bound.
Status AddTests(const Syntax& syntax, bool at_points, Binder& binder, Binding& binding);

/// The test for a prune expression, in which `v.values > 5` means "some value could be above 5".
Result<NodePtr> PruneTest(const Syntax& syntax, Binder& binder);

}  // namespace lance_nd::sql
