#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/renames.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

/// Lance knows nothing of stats. It renames, drops and updates a variable and leaves them as they
/// were. So a name proves nothing: field ids tie a column of stats to its variable, and data files
/// tie them to the values. See docs/format.md.
namespace lance_nd::read {

/// The element of a variable's `values`, or null if it is not laid out as one.
const file::Field* FindValueField(const file::Field& variable);

/// Whether the column has the form of that variable's stats.
bool CanBeStatsOf(const file::Field& variable, const file::Field& stats);
/// Whether it was made for that variable, whatever the two are called now.
bool AreLinked(const file::Field& variable, const file::Field& stats);

/// Whether the fragment has stats that we computed from the very values that it has. The two
/// columns must be linked.
bool HasTrueStats(const table::FragmentReader& fragment, const file::Field& variable,
                  const file::Field& stats);
/// Null unless the column of that name has true stats in this fragment.
const file::Field* FindTrueStats(const table::Snapshot& snapshot,
                                 const table::FragmentReader& fragment, const std::string& column);

/// The names that the column at this position is known to have had, the latest first.
std::vector<std::string> FormerNames(const file::Schema& schema, size_t position);
void NoteFormerName(std::string_view name, file::Field& variable);

/// Of the variables that the fragment holds.
model::Renames RenamesIn(const table::Snapshot& snapshot, const table::Fragment& fragment);

}  // namespace lance_nd::read
