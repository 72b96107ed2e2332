#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "sql/names.h"
#include "sql/node.h"

namespace lance_nd::sql {

/// Turns fields into input nodes, and covers the siblings of a name.
class Scope {
 public:
  enum class Types { kWorking, kStored };

  Scope(const arrow::Schema& schema, Types types) : names_(schema), types_(types) {}

  Names& names() { return names_; }

  NodePtr Column(const Field& field);
  /// `dim_names`, `dim_sizes` or `values` of a variable.
  Result<NodePtr> Part(const Field& variable, std::string_view name);
  /// Whether a row has the field. Reads as little as will tell.
  Result<NodePtr> Present(const Field& field);
  Result<NodePtr> AnyPresent(const Fields& fields);

  using Lift = std::function<NodePtr(NodePtr)>;

  /// Calls `bind` once for each way to choose among the siblings that it meets, and gives each row
  /// the result for the siblings that it has. `lift` carries conditions on rows to where the
  /// result is evaluated.
  Result<NodePtr> Cover(const std::function<Result<NodePtr>()>& bind, const Lift& lift = {});
  bool covering() const { return choices_.has_value(); }

  /// The sibling whose turn it is. Only for use within `Cover`.
  Field Choose(const Fields& siblings);
  /// As `Choose`, for a use of its values, which must be decoded ones.
  Result<Field> ChooseDecoded(const Fields& siblings);

 private:
  struct Choice {
    Fields siblings;
    size_t current = 0;
  };

  Result<NodePtr> BindEachChoice(const std::function<Result<NodePtr>()>& bind, const Lift& lift);
  bool NextChoice();

  Names names_;
  Types types_;
  std::map<ColumnPath, NodePtr> columns_;
  std::optional<std::vector<Choice>> choices_;
};

/// The fields that some nodes read.
class Inputs {
 public:
  explicit Inputs(const Nodes& roots);

  const std::vector<ColumnPath>& columns() const { return columns_; }

  /// Checks the caller's arrays, and converts them to the types of the input nodes.
  Result<NodeValues> Load(const arrow::ArrayVector& arrays, int64_t num_rows) const;

 private:
  Nodes nodes_;
  std::vector<ColumnPath> columns_;
};

}  // namespace lance_nd::sql
