#pragma once

#include "base/range.h"
#include "table/commit/new_files.h"
#include "table/commit/transaction.h"

namespace lance_nd::table {

/// The deleted rows of a fragment, from either kind of deletion file.
Result<Ranges> ReadDeletedRows(store::Store& store, const Fragment& fragment);
Result<Ranges> ReadLiveRows(store::Store& store, const Fragment& fragment);

/// Gives `fragment`, which must have its final id, a new deletion file with exactly these rows.
Status WriteDeletedRows(NewFiles& files, uint64_t read_version, RangeSpan rows, Fragment& fragment);

/// Deletes `rows[i]`, which must be live, from fragment i of `next`, a copy of the latest manifest.
Result<Deletions> DeleteRows(NewFiles& files, std::span<const Ranges> rows, Manifest& next);

}  // namespace lance_nd::table
