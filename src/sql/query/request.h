#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/names.h"
#include "sql/syntax/source.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

/// A query as the user writes it. An item of a list may be several, with commas between.
struct QueryTexts {
  /// Names, or expressions with an optional `AS name`.
  std::vector<std::string> select;
  /// As `nd_any` takes it. If it is empty, every point matches.
  std::string where;
  /// These take expressions, and the names or numbers of selected columns.
  std::vector<std::string> order_by;
  std::vector<std::string> group_by;
  /// Selected columns that nobody looks at. A variable among them spans the grid, but is left null.
  std::vector<std::string> unwanted;
  /// Gives times in microseconds where that changes no value.
  bool prefers_micros = false;
};

/// One of the expressions of a query.
struct QueryItem {
  Syntax syntax;
  /// The text that the syntax is from.
  Site site;
  std::string name;
  /// Without the name, for a message that suggests another expression.
  std::string expression;
  /// It is a name of which only the dimensions count.
  bool only_spans = false;
};

struct QueryKey {
  QueryItem item;
  bool is_descending = false;
  /// Set if it names a selected column, of which `item` is then a copy.
  std::optional<size_t> selected;
};

/// The lists of a query, parsed.
struct QueryRequest {
  static Result<QueryRequest> Parse(const QueryTexts& texts, model::Names& names);

  /// Whether the result has a line for each group, rather than for each point.
  bool is_grouped() const;
  /// The selected column that has been given this name with `AS`.
  std::optional<size_t> FindAlias(const Syntax& name, model::Names& names) const;

  std::vector<QueryItem> selected;
  std::vector<QueryKey> group_by, order_by;
};

}  // namespace lance_nd::sql
