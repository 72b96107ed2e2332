#include "base/list_text.h"

#include <algorithm>

#include "base/text.h"

namespace lance_nd {
namespace {

/// The position of the bracket or quote that closes the one at `open`, or `npos`.
size_t FindClosing(std::string_view text, size_t open) {
  if (text[open] != '(' && text[open] != '[') return text.find(text[open], open + 1);
  int depth = 0;
  for (size_t at = open; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '[') ++depth;
    if ((text[at] == ')' || text[at] == ']') && --depth == 0) return at;
    if (text[at] == '\'' || text[at] == '"' || text[at] == '`') at = text.find(text[at], at + 1);
    if (at == std::string_view::npos) break;
  }
  return std::string_view::npos;
}

}  // namespace

void AddListItems(std::string_view text, std::vector<std::string>& items) {
  for (size_t start = 0, at = 0; start <= text.size(); ++at) {
    at = std::min(text.find_first_of(",([\'\"`", at), text.size());
    if (at < text.size() && text[at] != ',') {
      // One that is never closed is part of a name.
      if (const size_t closing = FindClosing(text, at); closing != std::string_view::npos)
        at = closing;
      continue;
    }
    const std::string_view item = Trimmed(text.substr(start, at - start));
    if (!item.empty()) items.emplace_back(item);
    start = at + 1;
  }
}

}  // namespace lance_nd
