#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/time/time_units.h"
#include "model/values/meaning.h"
#include "model/values/rows.h"

/// What a name stands for in each row, whichever field stores it.
namespace lance_nd::model {

/// All that an expression must know of a name before it sees the values. Rows that agree in it can
/// be evaluated together.
struct Form {
  enum class Kind { kAbsent, kVariable, kValue };

  Kind kind = Kind::kAbsent;
  /// Of the value, or of each of a variable's values.
  TypePtr type = arrow::null();
  Units units;
  /// If set, the values cannot be used, and this says why.
  std::string fault;
  /// Of a variable: the place of its column in the schema.
  int position = 0;
  bool has_bounds = false;
  /// Its texts may end in blanks.
  bool keeps_blanks = false;
  /// Its times count nanoseconds, but are whole microseconds.
  bool rounds_to_micros = false;

  bool operator==(const Form& other) const {
    return kind == other.kind && position == other.position && has_bounds == other.has_bounds &&
           keeps_blanks == other.keeps_blanks && units == other.units && fault == other.fault &&
           rounds_to_micros == other.rounds_to_micros && type->Equals(other.type);
  }
};

/// How much of a variable is read.
enum class Depth {
  /// The names of its dimensions, and its bounds.
  kOutline,
  /// Its dimensions and values.
  kValues,
};

/// The rows of a batch that have one form. The arrays are as long as the batch, and may hold
/// anything in other rows.
struct Part {
  Form form;
  Ranges rows;
  /// What is missing is null or NaN. For a variable, a list in each row.
  ArrayPtr values;
  ArrayPtr dim_names, dim_sizes;
  /// Null in a row for which they are not known.
  ArrayPtr min, max;
  /// If set, `values` is a stand-in for these.
  std::optional<LazyValues> lazy;
  /// The rows whose times are stored as plain numbers, in order, and what those count.
  std::vector<std::pair<Range, TimeUnits>> counted_times;
};

/// No two share a row. The rows that lack the name are in none.
using Parts = std::vector<Part>;

/// One way to read the values of a name.
class PartReader {
 public:
  virtual ~PartReader() = default;

  /// The fields that it is sure to read.
  virtual void AddColumns(Depth depth, std::vector<ColumnPath>& columns) const = 0;
  /// Those of other variables that it may read besides.
  virtual void AddColumnsOfOthers(std::vector<ColumnPath>& /*columns*/) const {}
  /// The forms that the schema alone suggests.
  virtual void AddLikelyForms(std::vector<Form>& forms) const = 0;
  /// Adds parts for those of the `open` rows that it has a value for.
  virtual Status Read(Rows& rows, RangeSpan open, Depth depth, Parts& parts) const = 0;
};

/// Reads fields that hold one value in each row, such as an attribute with its siblings. Those that
/// decoding moved come from the record, and the limits of a packed variable are unpacked.
std::shared_ptr<const PartReader> MakeAttributeReader(Names& names, const Reference& reference);

/// A name in a question. Immutable, and safe to share between threads.
class Subject {
 public:
  enum class Use {
    kValues,
    /// Also where the writer chose to keep times as numbers.
    kTimes,
    /// Only whether the row has it, as a boolean that is never null.
    kPresence,
    /// Only the dimensions of a variable.
    kShape,
  };

  /// Without `wants_bounds`, it acts as if there were no stats, and spares reading them.
  static Result<Subject> Make(Names& names, const Reference& reference, Use use,
                              bool wants_bounds = true);

  /// For the values of a variable, that of the variable.
  const std::string& spelling() const { return spelling_; }
  bool is_presence() const { return use_ == Use::kPresence; }
  bool is_shape() const { return use_ == Use::kShape; }
  /// Whether it is a variable in some row.
  bool is_variable() const { return is_variable_; }
  /// Whether it is a variable in some rows, and a global attribute in some.
  bool is_both() const { return is_both_; }
  bool has_stats() const;

  void AddColumns(Depth depth, std::vector<ColumnPath>& columns) const;
  /// Of a variable or global attribute: each field that can have a say in its values.
  std::vector<ColumnPath> ColumnsBehind() const;
  std::vector<Form> LikelyForms() const;
  Result<Parts> Read(Rows& rows, Depth depth) const;

 private:
  Result<Parts> Presence(Rows& rows, const Parts& parts) const;

  std::string spelling_;
  Use use_ = Use::kValues;
  bool is_variable_ = false;
  bool is_both_ = false;
  /// A row takes the first that has a value for it.
  std::vector<std::shared_ptr<const PartReader>> readers_;
  /// For presence: a field that each row with the variable has.
  std::vector<ColumnPath> sizes_;
};

}  // namespace lance_nd::model
