#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/time/time_units.h"
#include "model/units.h"
#include "model/values/attributes.h"
#include "model/values/record_summary.h"

/// What the stored values of one variable in one row stand for.
namespace lance_nd::model {

/// From the numbers in a file to those that they stand for.
struct Unpacking {
  TypePtr stored_type;
  /// `_Unsigned` says that the stored integers are of the other sign.
  bool flips_sign = false;
  bool is_packed = false;
  /// False if a factor is not one finite number, or the scale is 0.
  bool is_sound = true;
  double scale = 1;
  double offset = 0;

  static Unpacking Of(const TypePtr& stored_type, const Attributes& attributes);

  /// The integer with the same bits, in the sign that is meant.
  Number WithSign(Number stored) const;
  /// The inverse. A number that is as stored already stays.
  Number AsStored(Number number) const;
  /// Rounds to `result` after each step, as decoding does.
  Number Scale(Number number, const arrow::DataType& result) const;
};

struct Meaning {
  /// Of the values: the row's own type, with the calendar of times.
  TypePtr type;
  Units units;
  /// If set, the values cannot be used, and this says why.
  std::string fault;

  /// Values of the column that are missing, besides nulls and NaN.
  std::vector<Number> missing;
  /// The same for text, without padding.
  std::vector<std::string> missing_texts;
  /// A text of nothing but this is missing.
  std::optional<char> fill_char;
  bool is_padded = true;

  /// Nanoseconds of times are the noise of a float.
  bool rounds_to_micros = false;
  /// Set if the column has the file's numbers for times.
  std::optional<TimeUnits> time_units;
  Unpacking unpacking;
};

/// All that tells a variable's meaning.
struct Evidence {
  /// Of the values in the column.
  TypePtr column_type;
  /// It is a `@raw` column.
  bool is_raw_column = false;
  /// Its type was asked for, and so is that of its rows.
  bool is_widened = false;
  /// Null if the row has none, or needs none since it is plain.
  const VariableRecord* record = nullptr;
  bool is_plain_row = false;
  /// Those of the row. Bounds have the units and calendar of their axis.
  Attributes attributes;

  enum class Times {
    /// Numbers stay numbers.
    kAsStored,
    /// Times that are stored as numbers are decoded, unless the writer chose to keep numbers.
    kWhereMeant,
    kAlways,
  };
  Times times = Times::kWhereMeant;
};

Meaning MeaningOf(const Evidence& evidence);

/// The attributes of a row that `MeaningOf` looks at.
inline constexpr std::string_view kTellingAttributes[] = {
    "units", "calendar", "_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"};

/// Whether a row's meaning can be told without its record. The one exception are values that look
/// unwritten: the default fill of the column's type, or a text of blanks.
bool IsPlain(const Record& record);

}  // namespace lance_nd::model
