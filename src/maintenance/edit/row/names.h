#pragma once

#include "maintenance/edit/edit.h"
#include "maintenance/edit/row/record_draft.h"

/// Renames and drops in one row.
namespace lance_nd::edit {

/// Whether the attribute names variables or dimensions, as `bounds` does.
bool IsReference(std::string_view attribute);

/// Does all of a rename or a drop but to the names themselves, which in a table the schema has. So
/// it changes the record, the references and the dimensions. Returns whether the row has a name.
Result<bool> PrepareNames(const Edit& edit, RowDraft& draft);

/// The rest, for a row in memory.
void ChangeNames(const Edit& edit, Dataset& row);

}  // namespace lance_nd::edit
