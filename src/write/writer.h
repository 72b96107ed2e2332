#pragma once

#include "lance_nd/writer.h"
#include "table/commit/commit.h"

namespace lance_nd::write {

/// For callers that bring their own store, clock or retry delay.
Result<Writer> OpenWriter(const table::Environment& environment, const WriteOptions& options);

/// Turns a writer's proposal, in which its fragments follow those of `latest`, into the one to
/// commit, or into none. `latest` is null for a new table.
using Amend = std::function<Result<std::optional<table::Proposal>>(
    const table::SnapshotPointer& latest, table::NewFiles& files, table::Proposal proposal)>;

/// Like `Writer::Finish`, with further changes in the same commit. An append needs no rows then.
Result<Table> FinishAmended(Writer& writer, const Amend& amend);

}  // namespace lance_nd::write
