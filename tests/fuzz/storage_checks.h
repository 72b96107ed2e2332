#pragma once

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/thread_pool.h>

#include "base/errors.h"
#include "base/memory.h"
#include "findings.h"

/// What the fuzzers of a table's files hold every result to.
namespace lance_nd::fuzz {

/// A sound file can stand for gigabytes. On a machine this small it is refused, so whatever
/// libFuzzer then sees allocated has slipped past the ceiling. One thread keeps runs repeatable.
inline void PretendToSmallMachine() {
  LowerMemoryCeiling(16 << 20);
  RequireOk(arrow::SetCpuThreadPoolCapacity(1));
}

/// Such as 25 o'clock. Lance stores these values, and we return them as they were written.
inline bool HasValuesThatArrowFrownsOn(const arrow::DataType& type) {
  return arrow::is_decimal(type.id()) || arrow::is_time(type.id()) ||
         type.id() == arrow::Type::DATE64 ||
         std::ranges::any_of(type.fields(), [](const auto& field) {
           return HasValuesThatArrowFrownsOn(*field->type());
         });
}

template <typename ArrayOrScalar>
void RequireValid(const ArrayOrScalar& values, const arrow::DataType& type) {
  if (!HasValuesThatArrowFrownsOn(type)) return RequireOk(values.ValidateFull());
  if constexpr (std::is_same_v<ArrayOrScalar, arrow::Array>) RequireOk(values.Validate());
}

}  // namespace lance_nd::fuzz
