#pragma once

#include <string>

#include "base/errors.h"
#include "lance_nd/executor.h"

namespace lance_nd::cli {

/// An executor on the Dask scheduler at `address`. Dask's client is Python, so this starts the
/// package's `_bridge` module, which ends with the executor's last copy.
Result<Executor> ConnectToScheduler(const std::string& address, const std::string& table,
                                    const StorageOptions& storage, const arrow::StopToken& stop);

}  // namespace lance_nd::cli
