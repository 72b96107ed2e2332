#pragma once

#include <span>
#include <vector>

#include "model/record.h"
#include "nd/fragment_builder.h"

namespace lance_nd::nd {

/// Finds homes for all parts of the datasets and converts them to the homes' types. On an error the
/// router is as it was. The result points into the datasets.
Result<std::vector<RoutedRow>> RouteRows(Router& router, std::span<const Dataset* const> datasets,
                                         Rounding rounding, model::RecordCache& records);

}  // namespace lance_nd::nd
