#include "sql/evaluation/arrow_functions.h"

#include <mutex>
#include <shared_mutex>

#include <arrow/array/array_base.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/compute/registry.h>

namespace lance_nd::sql {
namespace {

std::shared_mutex& RegistryMutex() {
  // Made here, where TSan can see that it happens once.
  [[maybe_unused]] static const auto* const registry = arrow::compute::GetFunctionRegistry();
  static std::shared_mutex mutex;
  return mutex;
}

}  // namespace

Status LoadArrowFunctions() {
  static const Status loaded = [] {
    const std::scoped_lock lock(RegistryMutex());
    return arrow::compute::Initialize();
  }();
  return loaded;
}

Result<arrow::Datum> CallArrow(const std::string& function,
                               const std::vector<arrow::Datum>& arguments,
                               const arrow::compute::FunctionOptions* options) {
  ARROW_RETURN_NOT_OK(LoadArrowFunctions());
  return arrow::compute::CallFunction(function, arguments, options);
}

Result<arrow::Datum> CastWithArrow(const arrow::Datum& values,
                                   const arrow::compute::CastOptions& options) {
  const std::shared_lock lock(RegistryMutex());
  return arrow::compute::Cast(values, options);
}

Result<std::shared_ptr<arrow::Array>> CastWithArrow(const arrow::Array& values,
                                                    const std::shared_ptr<arrow::DataType>& to,
                                                    arrow::compute::CastOptions options) {
  options.to_type = to;
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum cast, CastWithArrow(arrow::Datum(values), options));
  return cast.make_array();
}

}  // namespace lance_nd::sql
