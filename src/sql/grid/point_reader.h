#pragma once

#include <arrow/record_batch.h>

#include "sql/program.h"

/// Runs a program whose bindings have a grid.
namespace lance_nd::sql {

/// The outputs at the matching points, in row order and in the types of `schema`.
Result<std::shared_ptr<arrow::RecordBatchReader>> ReadPoints(
    std::shared_ptr<const Program> program, std::shared_ptr<const model::StoredRows> rows,
    std::shared_ptr<arrow::Schema> schema, const arrow::StopToken& stop);

/// Works them out and drops them.
Status WalkPoints(const Program& program, const model::StoredRows& rows, Notes& notes,
                  const arrow::StopToken& stop);

}  // namespace lance_nd::sql
