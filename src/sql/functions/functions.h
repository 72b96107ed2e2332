#pragma once

#include <span>
#include <string_view>

#include "model/units.h"
#include "sql/evaluation/node.h"

namespace lance_nd::sql {

struct Function {
  /// Its names, separated by spaces.
  std::string_view names;
  /// A letter for each parameter: `t`ext, `i`nteger, `n`umber, `l`ist, `d`ate or timestamp, or
  /// `a`ny. Capitals are optional, and a final `*` repeats the last parameter.
  std::string_view parameters;
  /// Is given arguments of those kinds, with every integer an int64.
  Result<NodePtr> (*bind)(const Nodes& arguments);
  /// It compares its arguments with each other.
  bool compares = false;
};

std::span<const Function> ListFunctions();
std::span<const Function> NumberFunctions();
std::span<const Function> TextFunctions();
std::span<const Function> TimeFunctions();

Result<const Function*> FindFunction(std::string_view name);

Result<NodePtr> Call(const Function& function, std::string_view name, Nodes arguments);

/// The value of an argument that must be a text constant; `what` names it in the error.
Result<std::string> ConstantText(const NodePtr& argument, std::string_view what);

/// `op` is one of + - * / %. Integers never wrap around, and their quotient is a float.
Result<NodePtr> Arithmetic(char op, NodePtr left, NodePtr right);

/// Also takes booleans, and texts for the numbers that they spell. `user` is named in the error.
Result<NodePtr> AsNumber(const NodePtr& node, std::string_view user);

/// A float32 stays one.
Result<NodePtr> ConvertUnits(NodePtr values, const model::UnitsConverter& converter);

/// For two lists. A null item equals a null item.
Result<NodePtr> ListsEqual(Nodes lists);

/// Applies `change`, which works value by value, to the items of each list.
Result<NodePtr> ChangeItems(const NodePtr& lists,
                            const std::function<Result<NodePtr>(const NodePtr&)>& change);

/// Each value as a list of one.
Result<NodePtr> AsList(const NodePtr& value);

}  // namespace lance_nd::sql
