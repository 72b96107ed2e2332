#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <arrow/array/array_primitive.h>
#include <arrow/json/from_string.h>

#include "columns.h"
#include "testing.h"

namespace lance_nd::sql {

/// A few rows, written as JSON, to try predicates on.
class Rows {
 public:
  Rows(const arrow::FieldVector& fields, std::string_view json)
      : batch_(Must(arrow::RecordBatch::FromStructArray(
            Must(arrow::json::ArrayFromJSONString(arrow::struct_(fields), json))))) {}

  const arrow::RecordBatch& batch() const { return *batch_; }
  const arrow::Schema& schema() const { return *batch_->schema(); }

  /// A letter for each row: T, F, or - for null. On an error, its message.
  std::string Run(const Result<std::shared_ptr<const Predicate>>& predicate) const {
    if (!predicate.ok()) return predicate.status().message();
    const auto columns = Must(ColumnsAt((*predicate)->columns(), *batch_));
    const auto mask = (*predicate)->Evaluate(columns, batch_->num_rows());
    if (!mask.ok()) return mask.status().message();
    std::string letters;
    for (const std::optional<bool> cell : **mask) letters += !cell ? '-' : *cell ? 'T' : 'F';
    return letters;
  }

  std::string Filter(std::string_view text) const { return Run(Parse(text, schema())); }
  std::string Prune(std::string_view text) const { return Run(ParsePrune(text, schema())); }

  std::string Stats(std::string_view text) const {
    const auto test = Must(Parse(text, schema()))->StatsTest();
    return test ? Run(test) : "no test";
  }

  ::testing::AssertionResult Refuses(std::string_view text, std::string_view message) const {
    return Fails(Parse(text, schema()), ErrorKind::kInvalidArgument, message);
  }

 private:
  std::shared_ptr<arrow::RecordBatch> batch_;
};

inline std::string Repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace lance_nd::sql
