#pragma once

#include "formats/worker/workers.h"
#include "maintenance/edit/gate.h"
#include "write/writer_state.h"

namespace lance_nd::archive {

/// Takes a split file through the gate, and writes its rows unless a rule deletes it. Returns
/// whether it has. The file does not fit in memory, so it is first stored as a version of its own
/// that no table has, and the rules run on that.
Result<bool> AdmitSplitFile(netcdf::SourceFile& file, uint64_t stamp,
                            const netcdf::ReadOptions& read, edit::Gate& gate,
                            write::WriterState& writer);

}  // namespace lance_nd::archive
