#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sql/sort_key.h"

// Rules out whole sets of rows by the least and the greatest value that each has for a name.

namespace lance_nd::sql {

struct ValueBounds {
  /// The null type if no row has a value.
  TypePtr type = arrow::null();
  /// A text, or else eight bytes: an integer, a count of ticks or a double.
  std::string least, greatest;
  std::string units;
};

/// How to find the bounds of the variable or global attribute by which a key sorts.
struct BoundsRecipe {
  /// Empty for a key of any other form.
  static Result<std::optional<BoundsRecipe>> OfKey(std::string_view key, const SchemaPtr& schema);

  /// Each field that has a say in the values.
  std::vector<ColumnPath> columns;
  /// Between them, they give each row's least and greatest value.
  std::vector<SortKey> keys;
};

/// Works out the bounds of one set of rows. Use it from one thread at a time.
class BoundsTally {
 public:
  void Add(const DatumView& values, int64_t index);
  /// Takes the notes of the keys. Empty if a term could mean different things to different rows.
  std::optional<ValueBounds> Finish(const Notes& notes) const;

 private:
  struct Cell {
    DatumView values;
    int64_t index;
  };

  std::optional<Cell> least_, greatest_;
  bool has_several_types_ = false;
};

/// For the name that has these columns: the bounds of each set, where they are known.
using FindBounds =
    std::function<std::vector<std::optional<ValueBounds>>(std::span<const ColumnPath> columns)>;
/// Whether a term of a condition is sure to refuse no row.
using IsHarmless = std::function<bool(const Syntax& term)>;

/// The sets in which no row matches the condition, and none has a say in whether it is refused.
Result<Ranges> RuleOutSets(const Syntax& condition, const arrow::Schema& schema, int64_t sets,
                           const FindBounds& find, const IsHarmless& is_harmless);

}  // namespace lance_nd::sql
