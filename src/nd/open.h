#pragma once

#include "lance_nd/table.h"
#include "lance_nd/writer.h"
#include "table/snapshot.h"

/// The ways in for callers that bring their own store, clock or retry delay.
namespace lance_nd::nd {

Result<Table> OpenTable(const table::Environment& environment);
Result<Table> OpenTable(const table::Environment& environment, const VersionRef& at);
Result<Writer> OpenWriter(const table::Environment& environment, const WriteOptions& options);

}  // namespace lance_nd::nd
