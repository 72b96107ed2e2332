#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lance_nd::store {

/// An XML element or a JSON value. The items of a JSON array are children without a name.
struct Node {
  std::string name;
  std::string text;
  std::vector<Node> children;
  /// XML's attributes, by name and text.
  std::vector<Node> attributes;

  /// The first child of that name, or an empty node.
  const Node& operator[](std::string_view child) const;
};

/// Both give a node without a name if the text is malformed. They say no more, since it may hold a
/// secret.
Node ParseXml(std::string_view text);
Node ParseJson(std::string_view text);

std::string EscapeXml(std::string_view text);

/// With the quotation marks.
std::string QuoteJson(std::string_view text);

}  // namespace lance_nd::store
