#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "sql/program.h"

namespace lance_nd::sql {

/// An expression, or a name as it is, with `.min` or `.max` for a variable. `ASC` or `DESC` may
/// follow.
struct KeySyntax {
  Syntax syntax;
  bool is_descending = false;
};

/// Takes `ASC` or `DESC` off the end of a key, and tells whether it was `DESC`.
bool TakeDirection(std::string_view& text);

Result<KeySyntax> ParseKey(std::string_view text, model::Names& names);

/// The syntax for a variable or global attribute that is called exactly this, if there is one.
std::optional<Syntax> ExactName(std::string_view text, model::Names& names);

/// One value for each row, to sort rows by or to tell them apart. That of a variable is its least.
/// Cheap to copy, and safe to share between threads.
class SortKey {
 public:
  /// `values` is as long as the batch.
  using Visit = std::function<Status(RangeSpan rows, const DatumView& values)>;
  /// A lenient key takes values that cannot be decoded as they are stored.
  enum class Manner { kStrict, kLenient };

  static Result<SortKey> Parse(std::string_view text, SchemaPtr schema, Manner manner);
  /// Of the least or the greatest value that a row has for a name.
  static Result<SortKey> OfExtreme(const Syntax& path, bool is_variable, bool is_greatest,
                                   SchemaPtr schema);

  bool is_descending() const { return is_descending_; }
  const std::vector<ColumnPath>& columns(Depth depth) const { return program_->columns(depth); }

  /// Visits the rows whose keys can be told at this depth, and returns the others. In outline it
  /// also takes the notes that do not depend on values.
  Result<Ranges> Read(const model::StoredRows& rows, Depth depth, Notes* notes,
                      const arrow::StopToken& stop, const Visit& visit) const;

 private:
  static Result<SortKey> Make(const std::shared_ptr<Program>& program, KeySyntax parsed,
                              std::string_view text);

  std::shared_ptr<const Program> program_;
  bool is_descending_ = false;
};

}  // namespace lance_nd::sql
