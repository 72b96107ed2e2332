#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <arrow/compute/type_fwd.h>
#include <arrow/util/cancel.h>

#include "model/values/subject.h"
#include "sql/key_bounds.h"
#include "sql/refusals.h"

namespace lance_nd::sql {

/// A condition on rows. Cheap to copy, and safe to share between threads.
class Predicate {
 public:
  using SchemaPtr = std::shared_ptr<const arrow::Schema>;

  /// Errors are `InvalidArgument`, and point at the place in the text.
  static Result<Predicate> Parse(std::string_view text, SchemaPtr schema);
  /// For the schema of a single row, in which a name that it lacks is missing.
  static Result<Predicate> ParseForOneRow(std::string_view text, SchemaPtr schema);
  /// A test that may keep too many rows, and in which `v.values > 5` asks the stats of `v` whether
  /// a value could be above 5.
  static Result<Predicate> ParsePrune(std::string_view text, SchemaPtr schema);
  static Result<Predicate> Bind(const arrow::compute::Expression& expression,
                                const SchemaPtr& schema);
  static Result<Predicate> BindPrune(const arrow::compute::Expression& expression,
                                     const SchemaPtr& schema);

  /// Whether `Match` reads the values of variables, so that it pays to `Screen` first.
  bool reads_values() const;
  /// Whether rows are likely to give rise to notes.
  bool takes_notes() const;

  /// The fields that `Match` and `Screen` are sure to read.
  const std::vector<model::ColumnPath>& columns() const;
  const std::vector<model::ColumnPath>& outline_columns() const;

  /// The rows for which it is true. Without `notes`, a refused row is an error.
  Result<Ranges> Match(const model::StoredRows& rows, Notes* notes,
                       const arrow::StopToken& stop) const;

  /// All rows for which it could be true, if the stats are right. It takes the notes of `Match`
  /// that do not depend on values, and perhaps of more rows.
  Result<Ranges> Screen(const model::StoredRows& rows, Notes* notes,
                        const arrow::StopToken& stop) const;

  /// Those of so many sets of rows that need not be looked at, for its matches or its refusals.
  Result<Ranges> RuleOut(int64_t sets, const FindBounds& find) const;

 private:
  Predicate(std::shared_ptr<const Program> program, const Syntax& syntax, model::Depth depth)
      : program_(std::move(program)), syntax_(&syntax), depth_(depth) {}

  /// From a text or an expression. What reads only outlines is a prune test.
  template <typename Source>
  static Result<Predicate> Make(const Source& source, SchemaPtr schema, model::Depth depth,
                                bool allows_unknown = false);

  std::shared_ptr<const Program> program_;
  /// It is the program's.
  const Syntax* syntax_;
  model::Depth depth_;
};

}  // namespace lance_nd::sql
