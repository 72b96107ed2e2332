#pragma once

#include <optional>
#include <span>
#include <unordered_set>

#include <arrow/util/cancel.h>

#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// Without the variables and attributes of these ids, and the stats of those variables.
file::Schema SchemaWithout(file::Schema schema, const std::unordered_set<int32_t>& ids);

/// The version without the variables and attributes that no live row has; the same pointer if there
/// are none. Where `rows_to_keep` has a value for a fragment, only those rows count.
Result<table::SnapshotPointer> WithoutUnusedNames(
    const table::SnapshotPointer& snapshot, const arrow::StopToken& stop,
    std::span<const std::optional<Ranges>> rows_to_keep = {});

}  // namespace lance_nd::maintenance
