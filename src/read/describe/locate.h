#pragma once

#include "read/describe/column_survey.h"
#include "read/describe/row_extent.h"

namespace lance_nd::read {

/// A batch of rows, with all the variables that they have.
struct SurveyedVariables {
  struct Entry {
    const ColumnSurveyor* column;
    VariableGroup group;
  };

  SurveyedBatch& batch;
  std::vector<Entry> entries;
  /// `ColumnSurveyor::ReadValues`, with positions in the batch.
  std::function<Status(const ColumnSurveyor&, RangeSpan, const ColumnSurveyor::VisitValues&)> read;
};

struct LocatedRows {
  std::vector<RowExtent> extents;
  /// Rows with a latitude or longitude that is no place on Earth.
  Sightings off_earth;
  /// By variable, the rows whose time is a number that counts from no date.
  SightingsBy<std::string> undated;

  void Add(const LocatedRows& more);
};

/// Finds each row's time, latitude and longitude among its variables.
Result<LocatedRows> LocateRows(const SurveyedVariables& variables);

}  // namespace lance_nd::read
