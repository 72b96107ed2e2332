#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "model/values/numbers.h"

/// Attributes as single values, whatever their types.
namespace lance_nd::model {

using ScalarPtr = std::shared_ptr<arrow::Scalar>;
using Attributes = std::map<std::string, ScalarPtr, std::less<>>;

/// Null if there is none.
ScalarPtr FindAttribute(const Attributes& attributes, std::string_view name);

/// The items of a list, or the one value. Null for no attribute.
ArrayPtr ItemsOf(const ScalarPtr& attribute);

/// Empty unless the attribute is one text.
std::string TextOf(const ScalarPtr& attribute);

/// Those that it holds, or that its text spells.
std::vector<Number> NumbersOf(const ScalarPtr& attribute);

/// One number, or a list of several. The type is an integer, a float32 or a float64.
Result<ScalarPtr> MakeAttribute(const TypePtr& type, const std::vector<Number>& numbers,
                                bool is_list);

}  // namespace lance_nd::model
