#pragma once

#include <span>
#include <string>

#include "sql/predicate.h"
#include "table/snapshot.h"

/// The manifest has each fragment's bounds of the sort keys, so that a filter need not open it.
namespace lance_nd::read {

/// Gives the fragments the bounds of these keys, where those can be told, and no others.
Status RecordBounds(const table::Environment& environment, std::span<const std::string> keys,
                    const arrow::StopToken& stop, table::Manifest& manifest);

/// The positions of the fragments that the filter need not open.
Result<Ranges> RuleOutFragments(const table::Snapshot& snapshot, const sql::Predicate& filter);

}  // namespace lance_nd::read
