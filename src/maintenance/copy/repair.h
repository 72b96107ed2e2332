#pragma once

#include <functional>

#include "lance_nd/verify.h"
#include "table/environment.h"

namespace lance_nd::maintenance {

/// Verifies the table with the options that it is given, which name no copy.
using VerifyCall = std::function<Result<VerifyResult>(const VerifyOptions&)>;

/// Restores from `options.repair_from` each file that `verify` finds damaged or missing, and
/// verifies again. A file is replaced only by one that has passed its checks.
Result<VerifyResult> RepairFromCopy(const table::Environment& environment,
                                    const VerifyOptions& options, const VerifyCall& verify);

}  // namespace lance_nd::maintenance
