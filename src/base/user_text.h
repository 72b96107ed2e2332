#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

/// Users' names and texts in messages.
namespace lance_nd {

/// With invalid UTF-8, and all that could steer a terminal, spelled out as escapes.
std::string Escape(std::string_view text);
/// Escaped and clipped.
std::string Printable(std::string_view text);

/// How a predicate spells exactly this name, or this text. Neither is escaped or clipped.
std::string SqlIdentifier(std::string_view name);
std::string SqlText(std::string_view text);
/// An identifier that is fit for a message.
std::string SqlName(std::string_view name);

/// Counts insertions, deletions, replacements and swaps of neighbours.
size_t EditDistance(std::string_view a, std::string_view b);

/// "; did you mean a or b?" with the candidates nearest to `name`, or nothing if none is near.
std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates,
                       std::string (*spell)(std::string_view) = SqlName);

}  // namespace lance_nd
