#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <arrow/type_fwd.h>

#include "base/errors.h"

namespace lance_nd::sql {

using TypePtr = std::shared_ptr<arrow::DataType>;
using Int128 = __int128;

inline constexpr int64_t kNanosPerSecond = 1'000'000'000;
inline constexpr int64_t kNanosPerDay = 86'400 * kNanosPerSecond;

/// Types within a family compare with each other, and so do integers with floats.
enum class Family {
  kNull,
  kBoolean,
  kInteger,
  kFloat,
  kText,
  kBytes,
  kInstant,  // A timestamp or a date.
  kDuration,
  kList,
  kOther,
};

Family FamilyOf(const TypePtr& type);

inline bool IsNumeric(Family family) {
  return family == Family::kInteger || family == Family::kFloat;
}
inline bool IsTemporal(Family family) {
  return family == Family::kInstant || family == Family::kDuration;
}

/// The integer type that holds both int64 and uint64.
const TypePtr& WideInteger();

/// The type in which a column is evaluated: one layout for text, one for bytes, one for lists.
TypePtr WorkingType(const TypePtr& stored);

/// The type to which Lance converts both sides of an operator.
Result<TypePtr> CommonType(const TypePtr& a, const TypePtr& b);

const TypePtr& ItemType(const TypePtr& list);

struct IntegerRange {
  Int128 min;
  Int128 max;

  bool Holds(Int128 value) const { return value >= min && value <= max; }
};

/// For integers, and for times as counts of their unit.
IntegerRange RangeOf(const TypePtr& type);

/// For instants and durations.
int64_t NanosPerTick(const TypePtr& type);

/// The nearest value that a float type holds.
double RoundTo(const TypePtr& type, double value);

/// For messages.
std::string TypeName(const TypePtr& type);

}  // namespace lance_nd::sql
