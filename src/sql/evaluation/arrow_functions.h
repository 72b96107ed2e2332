#pragma once

#include <string>
#include <vector>

#include <arrow/compute/cast.h>
#include <arrow/datum.h>

#include "base/errors.h"

/// The only ways into Arrow's compute functions. Most are loaded on first use, which saves each
/// start some time, but changes a registry that Arrow reads without a lock.
namespace lance_nd::sql {

Status LoadArrowFunctions();

Result<arrow::Datum> CallArrow(const std::string& function,
                               const std::vector<arrow::Datum>& arguments,
                               const arrow::compute::FunctionOptions* options = nullptr);

/// Loads nothing.
Result<arrow::Datum> CastWithArrow(const arrow::Datum& values,
                                   const arrow::compute::CastOptions& options);
Result<std::shared_ptr<arrow::Array>> CastWithArrow(
    const arrow::Array& values, const std::shared_ptr<arrow::DataType>& to,
    arrow::compute::CastOptions options = arrow::compute::CastOptions::Safe());

}  // namespace lance_nd::sql
