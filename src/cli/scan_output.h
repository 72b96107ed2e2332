#pragma once

#include "base/errors.h"
#include "cli/console.h"

namespace lance_nd::cli {

/// Prints rows as they come: as JSON, as a table with a line each, or in full.
Status PrintRows(Scanner& scanner, const Arguments& arguments, Console& console);

/// Prints points as they come. As JSON they are the list `points`, followed by their count `rows`.
Status PrintPoints(arrow::RecordBatchReader& points, const Arguments& arguments, Console& console);

}  // namespace lance_nd::cli
