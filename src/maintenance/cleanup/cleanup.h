#pragma once

#include "maintenance/cleanup/cleanup_plan.h"

namespace lance_nd::maintenance {

/// Removes what the plan lists, apart from what has come to be needed since it was made, and leaves
/// in `plan` what it did remove.
Status RunCleanup(const table::Environment& environment, CleanupPlan& plan,
                  const arrow::StopToken& stop);

}  // namespace lance_nd::maintenance
