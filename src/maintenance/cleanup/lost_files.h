#pragma once

#include <functional>

#include "table/snapshot.h"
#include "table/versions/history.h"

namespace lance_nd::maintenance {

/// `Corrupt` if a version for which `is_kept` holds lacks a file, or has one of the wrong size: an
/// older version may then be the only sound one. The message names it.
Status CheckKeptVersions(const table::Environment& environment, const table::History& history,
                         const std::function<bool(uint64_t version)>& is_kept);

}  // namespace lance_nd::maintenance
