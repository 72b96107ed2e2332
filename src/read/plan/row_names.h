#pragma once

#include "read/plan/fragment_columns.h"
#include "sql/refusals.h"
#include "table/snapshot.h"

namespace lance_nd::read {

/// By its source file, if it has one that can be read.
sql::RowName NameOfRow(const table::Snapshot& snapshot, size_t fragment, int64_t row);
sql::RowName NameOfRow(FragmentColumns& columns, int64_t row);

/// For a ledger whose sets are the fragments of `snapshot`, which must outlive the result.
sql::Ledger::Namer NamerOf(const table::Snapshot& snapshot);

}  // namespace lance_nd::read
