#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "file/schema.h"
#include "model/names.h"

/// Corrections of rows: what they say, as plain values.
namespace lance_nd::edit {

/// A variable, one of its attributes, or a global attribute.
struct Target {
  std::string variable;
  std::string attribute;

  bool is_variable() const { return attribute.empty(); }
  const std::string& name() const { return is_variable() ? variable : attribute; }
  Target Renamed(const std::string& name) const {
    return is_variable() ? Target{name} : Target{variable, name};
  }
  /// Whether the column stores the variable, or the attributes among which this one is.
  bool LiesIn(const file::Field& column) const;
  /// As a predicate writes it.
  std::string Spelling() const;
  auto operator<=>(const Target&) const = default;
};

struct Assignment {
  Target target;
  std::string expression;
  /// Even a single value reaches the rows that lack the variable, since that is new or a scalar.
  bool is_for_all_rows = false;

  bool operator==(const Assignment&) const = default;
};

/// One change, with its targets resolved. It applies to a table, or as a rule to one file.
struct Edit {
  enum class Kind { kUpdate, kDelete, kRename, kDrop };

  Kind kind = Kind::kUpdate;
  std::vector<Assignment> set;
  /// Picks the rows of an update or a delete. Empty for all.
  std::string filter;
  /// Picks the points of an update.
  std::string where;
  /// What is renamed or dropped.
  std::vector<Target> names;
  std::string new_name;

  bool Sets(const Target& target) const;
  /// For people.
  std::string Spelling() const;
  bool operator==(const Edit&) const = default;
};

/// These read what users write, by the names of a table.
Result<Edit> ParseUpdate(std::span<const std::string> set, std::string_view filter,
                         std::string_view where, model::Names& names);
Result<Edit> ParseRename(std::string_view from, std::string_view to, model::Names& names);
Result<Edit> ParseDrop(std::span<const std::string> dropped, model::Names& names);

}  // namespace lance_nd::edit
