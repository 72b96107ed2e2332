#pragma once

#include "cli/invocation.h"

namespace lance_nd::cli {

/// Prints rows as they come: as JSON, as a table with a line each, or in full.
Status PrintRows(Scanner& scanner, bool with_values, const Invocation& call);

/// Prints points as they come. As JSON they are the list `points`, followed by their count `rows`.
Status PrintPoints(arrow::RecordBatchReader& points, const Invocation& call);

}  // namespace lance_nd::cli
