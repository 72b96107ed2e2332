#pragma once

#include <cstddef>
#include <span>
#include <string_view>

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

}  // namespace lance_nd::sql
