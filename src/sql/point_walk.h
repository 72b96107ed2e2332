#pragma once

#include <memory>

#include "sql/point_source.h"
#include "sql/program.h"

namespace lance_nd::sql {

/// Streams the outputs at the matching points, in row order and in the types of `schema`. The first
/// `num_keys` outputs are the keys of groups.
Result<std::unique_ptr<PointSource>> WalkPoints(std::shared_ptr<const Program> program,
                                                std::shared_ptr<const model::StoredRows> rows,
                                                const arrow::Schema& schema, size_t num_keys,
                                                const arrow::StopToken& stop, Share share);

/// Goes through the points of a group for the sake of its notes.
Status VisitPoints(Group group);

}  // namespace lance_nd::sql
