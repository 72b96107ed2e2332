#pragma once

#include <span>
#include <vector>

#include "model/values/record_summary.h"
#include "write/fragments/fragment_builder.h"

namespace lance_nd::write {

/// Finds destinations for all parts of the datasets and converts them to the destinations' types.
/// On an error the router is as it was. The result points into the datasets.
Result<std::vector<RoutedRow>> RouteRows(Router& router, std::span<const Dataset* const> datasets,
                                         Rounding rounding, model::RecordCache& records);

}  // namespace lance_nd::write
