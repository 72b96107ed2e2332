#pragma once

#include "sql/program.h"

namespace lance_nd::sql {

/// For a group that was read in outline: takes all the notes that its values could give rise to,
/// whatever they are, and returns the rows that pass its gate. So stats never hide a refusal.
Result<Ranges> NoteWhatMayBeReached(Group& group, Evaluation& evaluation);

}  // namespace lance_nd::sql
