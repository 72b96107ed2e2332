#pragma once

#include "model/time/calendar.h"
#include "model/values/numbers.h"

/// The types in which the values of a row are evaluated.
namespace lance_nd::model {

/// One layout for text, one for bytes, one for lists.
TypePtr WorkingType(const TypePtr& stored);

/// Of a list.
inline const TypePtr& ItemType(const TypePtr& list) { return list->field(0)->type(); }

/// Microseconds since a calendar's day 0. Unless that is the proleptic Gregorian, the type names it
/// in the place of a time zone, and must not leave the library.
const TypePtr& TimeType(Calendar calendar);

/// Proleptic Gregorian for all types but those of `TimeType`.
Calendar CalendarOf(const arrow::DataType& type);

/// Whether each number of one type is also one of the other, as far as a widening goes.
bool IsNarrower(const arrow::DataType& type, const arrow::DataType& than);

}  // namespace lance_nd::model
