#pragma once

#include <span>

#include "base/range.h"
#include "model/values/meaning.h"

/// From stored values to those that they stand for.
namespace lance_nd::model {

/// Items that share a meaning.
struct Stretch {
  Range items;
  const Meaning* meaning;
};

/// The items in the type of their meanings, which all have the same: what is missing is null, text
/// has no padding, and times are in their calendar. Items in no stretch may be anything. It copies
/// only what it changes. Stretches ascend.
Result<ArrayPtr> Interpret(const ArrayPtr& items, std::span<const Stretch> stretches);

/// The same for the least or greatest value of each row. Null also where it is no longer that.
Result<ArrayPtr> InterpretBounds(const ArrayPtr& bounds, std::span<const Stretch> stretches,
                                 bool is_max);

/// Whether some are the default fill of their type, or several blanks.
bool LooksUnwritten(const arrow::Array& items, Range range);

/// A quick test that the texts, or lists of texts, have one value besides null. False for other
/// types.
bool HasOneValue(const arrow::ArrayData& values);

/// A quick test that all these rows have the same. False may also mean that it cannot tell quickly.
bool IsSameInAll(const arrow::Array& values, RangeSpan rows);

/// Whether a narrower type holds all of them. Another writer may have changed a widened column.
bool FitInto(const arrow::Array& items, Range range, const arrow::DataType& type);

/// For a meaning with `time_units`: timestamps in nanoseconds, or else of the meaning's type. Null
/// if a time is out of range.
Result<ArrayPtr> DecodeStoredTimes(const ArrayPtr& numbers, const Meaning& meaning);

/// The same lists with other items, as many as before.
ArrayPtr WithItems(const arrow::Array& lists, const ArrayPtr& items);

/// The same array if no text has any.
Result<ArrayPtr> TrimPadding(const ArrayPtr& texts);

}  // namespace lance_nd::model
