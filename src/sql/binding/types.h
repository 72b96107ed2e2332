#pragma once

#include <cstdint>
#include <string>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "model/values/types.h"

namespace lance_nd::sql {

using model::Int128;
using model::ItemType;
using model::kNanosPerDay;
using model::kNanosPerSecond;
using model::TypePtr;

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
  kInterval,  // It has months, and so no fixed length.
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

/// The type in which two values meet, as in NumPy. Times of two calendars meet by their fields.
Result<TypePtr> CommonType(const TypePtr& a, const TypePtr& b);

struct IntegerRange {
  Int128 min;
  Int128 max;

  bool Holds(Int128 value) const { return value >= min && value <= max; }
};

/// For integers, and for times as counts of their unit.
IntegerRange RangeOf(const TypePtr& type);

/// For instants and durations.
int64_t NanosPerTick(const TypePtr& type);

/// For messages.
std::string TypeName(const TypePtr& type);

}  // namespace lance_nd::sql
