#pragma once

#include "maintenance/edit/edit.h"
#include "table/snapshot.h"

namespace lance_nd::edit {

/// Makes a rename or a drop in the schema of `next`. A field keeps its id, and so its values.
Status ChangeNamesInSchema(const Edit& edit, const table::Snapshot& latest, table::Manifest& next);

}  // namespace lance_nd::edit
