#pragma once

#include <string>
#include <string_view>

#include "base/errors.h"
#include "lance_nd/describe.h"
#include "lance_nd/versions.h"

/// A description as JSON, and the words for it that the terminal and the page share.
namespace lance_nd::report {

std::string AsJson(const Description& description);

/// These give plain text, which is not escaped.
std::string AsText(const TimeSpan& time);
std::string AsText(const BoundingBox& box);
/// With the rows of each, if there are several.
std::string AsText(const std::vector<CountedText>& texts);
std::string RangeAsText(const VariableSummary& variable);
std::string CommonAsText(const AttributeSummary& attribute, size_t most_values, size_t most_bytes);

}  // namespace lance_nd::report
