#pragma once

#include <array>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "model/values/rows.h"
#include "sql/query/request.h"

namespace lance_nd::sql {

/// The `units`, `long_name` and `standard_name` of a query's columns. A column has those of the
/// variables whose values it passes on. Immutable, and safe to share between threads.
class Labels {
 public:
  static constexpr std::string_view kNames[] = {"units", "long_name", "standard_name"};

  /// How many rows give each text, by the numbers of the variable and of the label.
  class Tally {
   public:
    void Add(const Tally& other);

   private:
    friend class Labels;
    using Counts = std::map<std::string, int64_t, std::less<>>;
    std::map<std::pair<size_t, size_t>, Counts> counts_;
    /// The variables that some row holds as packed numbers, which are not in their units.
    std::set<size_t> packed_;
  };

  Labels() = default;
  Labels(const std::vector<QueryItem>& selected, model::Names& names);

  Status Read(const model::StoredRows& stored, RangeSpan rows, Tally& tally) const;

  /// Adds them to the first fields, which are the selected ones.
  Result<arrow::FieldVector> Attach(arrow::FieldVector fields, const Tally& tally) const;

 private:
  struct Variable {
    std::string name;
    /// For each label.
    std::array<model::Fields, std::size(kNames)> attributes;
    /// Decoding takes these out of a row.
    model::Fields factors;
  };
  /// Values that go into a column.
  struct Source {
    size_t variable;
    /// Set if they are converted.
    std::string units;
    /// Else the column is another quantity in the same units, such as their sum.
    bool keeps_names = true;
    /// A time that is cast to a number counts from 1970, whatever its units.
    bool is_cast = false;
  };

  /// False if some values of the column are of no variable.
  bool AddSources(const Syntax& syntax, Source source, model::Names& names,
                  std::vector<Source>& sources);
  size_t AddVariable(const model::Fields& columns, model::Names& names);
  Status FindPacked(const model::StoredRows& stored, RangeSpan rows, Tally& tally) const;
  /// Empty unless the sources agree.
  Result<std::string> Choose(const std::vector<Source>& sources, size_t label,
                             const Tally& tally) const;

  std::vector<Variable> variables_;
  std::vector<std::vector<Source>> sources_of_column_;
};

}  // namespace lance_nd::sql
