#pragma once

#include "maintenance/edit/edit.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

namespace lance_nd::edit {

/// The long stretches of `rows` in which each of the attributes that `edit` sets has one value.
/// They are in order, and may touch.
Result<std::vector<Range>> FindAlikeRows(const table::Snapshot& snapshot,
                                         table::FragmentReader& fragment, const Edit& edit,
                                         RangeSpan rows);

}  // namespace lance_nd::edit
