#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "lance_nd/dataset.h"

namespace lance_nd::report {

using Json = nlohmann::ordered_json;

/// On one line, and in ASCII, so that it is safe on a terminal too.
std::string Dump(const Json& value);

/// NaN and infinities become null, times ISO 8601 text, and bytes hexadecimal text.
Json ToJson(const arrow::Array& values, int64_t index);
Json ToJson(const arrow::Scalar& value);
Json ToJson(const Dataset& row, bool with_values);

}  // namespace lance_nd::report
