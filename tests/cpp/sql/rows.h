#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <arrow/compute/expression.h>
#include <arrow/json/from_string.h>

#include "columns.h"
#include "testing.h"

namespace lance_nd::sql {

/// A few rows, written as JSON, to try predicates on.
class Rows {
 public:
  Rows(const arrow::FieldVector& fields, std::string_view json)
      : stored_(Must(arrow::RecordBatch::FromStructArray(
            Must(arrow::json::ArrayFromJSONString(arrow::struct_(fields), json))))) {}

  const BatchRows& stored() const { return stored_; }
  SchemaPtr schema() const { return stored_.schema(); }

  /// A letter for each row: T if it is among them, else F. On an error, its message.
  std::string Letters(const Result<Ranges>& rows) const {
    if (!rows.ok()) return rows.status().message();
    std::string letters(stored_.size(), 'F');
    for (const Range& range : *rows) letters.replace(range.begin, range.size(), range.size(), 'T');
    return letters;
  }

  /// The same, with - where neither a condition nor its opposite is true.
  std::string Run(const Result<Predicate>& holds, const Result<Predicate>& fails) const {
    const Result<Ranges> matches = Matching(holds, stored_);
    std::string letters = Letters(matches);
    if (!matches.ok()) return letters;
    const Result<Ranges> others = Matching(fails, stored_);
    if (!others.ok()) return others.status().message();
    for (int64_t row = 0; row < stored_.size(); ++row) {
      if (letters[row] == 'F' && !Contains(*others, row)) letters[row] = '-';
    }
    return letters;
  }

  std::string Filter(std::string_view text) const {
    const std::string_view inner = text.substr(0, text.size() - (text.ends_with(';') ? 1 : 0));
    return Run(Predicate::Parse(text, schema()),
               Predicate::Parse(fmt::format("NOT ({}\n)", inner), schema()));
  }

  std::string Filter(const arrow::compute::Expression& expression) const {
    const Result<Predicate> holds = Predicate::Bind(expression, schema());
    return Run(holds, holds.ok() ? Predicate::Bind(not_(expression), schema()) : holds);
  }

  std::string Prune(std::string_view text) const {
    return Letters(Matching(Predicate::ParsePrune(text, schema()), stored_));
  }

  std::string Stats(std::string_view text) const {
    return Letters(Must(Predicate::Parse(text, schema())).Screen(stored_, nullptr, {}));
  }

  ::testing::AssertionResult Refuses(std::string_view text, std::string_view message) const {
    return Fails(Matching(Predicate::Parse(text, schema()), stored_), ErrorKind::kInvalidArgument,
                 message);
  }

 private:
  BatchRows stored_;
};

inline std::string Repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

}  // namespace lance_nd::sql
