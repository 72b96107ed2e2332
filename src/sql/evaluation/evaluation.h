#pragma once

#include <functional>
#include <optional>

#include <arrow/util/cancel.h>

#include "model/dimensions.h"
#include "sql/refusals.h"

namespace lance_nd::sql {

/// What all nodes share while they work on one batch of rows. Use it from one thread at a time.
class Evaluation {
 public:
  using AllVariables = std::function<Result<std::span<const model::VariableFields>>()>;

  /// Without `notes`, a refused row is an error. The arguments must outlive this object.
  Evaluation(const model::StoredRows& stored, model::RecordCache& records,
             AllVariables all_variables, Notes* notes, arrow::StopToken stop)
      : rows_(stored, records),
        all_variables_(std::move(all_variables)),
        notes_(notes),
        stop_(std::move(stop)) {}

  model::Rows& rows() { return rows_; }
  bool takes_notes() const { return notes_ != nullptr; }
  Status Poll() const { return stop_.Poll(); }

  Status Add(const Note& note, RangeSpan rows);

  /// By the numbers of their subjects.
  std::map<size_t, model::LazyValues>& lazy_values() { return lazy_values_; }

  Result<const model::Dimensions*> dimensions();
  /// As `model::Dimensions::Join`. Nothing if the row is refused for that.
  Result<std::optional<std::vector<model::Link>>> Join(int64_t row,
                                                       const std::vector<std::string_view>& names,
                                                       const Site& site);

 private:
  model::Rows rows_;
  const AllVariables all_variables_;
  Notes* const notes_;
  const arrow::StopToken stop_;
  std::optional<model::Dimensions> dimensions_;
  std::map<size_t, model::LazyValues> lazy_values_;
};

}  // namespace lance_nd::sql
