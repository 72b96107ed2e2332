#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lance_nd/control.h"
#include "lance_nd/table.h"

/// What a table holds: its variables, attributes, period and area.
namespace lance_nd {

struct DescribeOptions {
  /// Describes only the rows for which this predicate is true.
  std::string filter;
  /// Progress counts fragments.
  Control control;
};

/// A text, and the number of rows that have it. Lists of these start with the most common.
struct CountedText {
  std::string text;
  int64_t rows = 0;
};

struct VariableSummary {
  std::string name;
  int64_t rows = 0;
  /// Those of most rows in their order, and then those that only other rows have.
  std::vector<std::string> dims;
  /// Such as "float32", "string" or "timestamp".
  std::vector<CountedText> dtypes;
  /// Each spelling. Decoded times have none.
  std::vector<CountedText> units;
  /// Without the missing values. A time is ISO 8601 text in its own calendar, and a duration is in
  /// seconds. They are null pointers for text, and where the rows' values cannot be compared.
  std::shared_ptr<arrow::Scalar> min, max;
  /// The most common one, if any.
  std::string long_name;
};

struct CountedValue {
  std::shared_ptr<arrow::Scalar> value;
  int64_t rows = 0;
};

/// Of a global attribute.
struct AttributeSummary {
  std::string name;
  int64_t rows = 0;
  int64_t distinct = 0;
  /// Up to ten, the most common first.
  std::vector<CountedValue> common;
};

/// ISO 8601 text, each in the calendar of its row.
struct TimeSpan {
  std::string start, end;
};

/// In degrees, with longitudes from -180 to 180. Across the date line, `west` is above `east`.
struct BoundingBox {
  double west = 0, south = 0, east = 0, north = 0;
};

/// Rows that lie in about the same place.
struct Footprint {
  BoundingBox box;
  int64_t rows = 0;
};

/// Something that whoever keeps the table should know.
struct Finding {
  /// "units", "types", "undecoded", "gaps", "overlaps", "duplicates", "positions" or "stats".
  std::string kind;
  /// Empty if it is about whole rows.
  std::string variable;
  int64_t rows = 0;
  std::string message;
};

struct Description {
  uint64_t version = 0;
  int64_t rows = 0;
  /// Both are in column order, and list only what the described rows have.
  std::vector<VariableSummary> variables;
  std::vector<AttributeSummary> attributes;
  /// Empty if no row has a time, or a position.
  std::optional<TimeSpan> time;
  std::optional<BoundingBox> bbox;
  std::vector<Finding> warnings;
  /// For a map: at most 5,000.
  std::vector<Footprint> footprints;
  /// For a chart: at most 200 periods without gaps, such as "2024-03", with the rows in each.
  std::vector<CountedText> coverage;
};

/// Works from stats and attributes, on all cores. It reads values only where the stats cannot tell.
/// Each row's time, latitude and longitude are found by CF's rules.
arrow::Result<Description> Describe(const Table& table, const DescribeOptions& options = {});

}  // namespace lance_nd
