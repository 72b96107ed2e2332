#include "store/cloud/http/document.h"

#include <climits>
#include <memory>

#include <expat.h>
#include <nlohmann/json.hpp>

namespace lance_nd::store {
namespace {

// No reply is this deep, and a node's destructor recurses.
constexpr size_t kMaxDepth = 32;

Node FromJson(std::string name, const nlohmann::json& value, size_t depth) {
  Node node{std::move(name)};
  if (value.is_string()) {
    node.text = value.get<std::string>();
  } else if (value.is_number() || value.is_boolean()) {
    node.text = value.dump();
  } else if (depth < kMaxDepth) {
    for (auto item = value.begin(); item != value.end(); ++item) {
      node.children.push_back(FromJson(value.is_object() ? item.key() : "", *item, depth + 1));
    }
  }
  return node;
}

}  // namespace

const Node& Node::operator[](std::string_view child) const {
  static const Node& none = *new Node;
  for (const Node& node : children) {
    if (node.name == child) return node;
  }
  return none;
}

Node ParseXml(std::string_view text) {
  // S3 sends blanks ahead of a slow reply, to keep the connection open.
  text.remove_prefix(std::min(text.find('<'), text.size()));
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser || text.size() > INT_MAX) return {};
  using Stack = std::vector<Node>;
  Stack open(1);
  XML_SetUserData(parser.get(), &open);
  XML_SetElementHandler(
      parser.get(),
      [](void* stack, const char* name, const char** attributes) {
        Node& node = static_cast<Stack*>(stack)->emplace_back(Node{name});
        for (; *attributes != nullptr; attributes += 2) {
          node.attributes.push_back({attributes[0], attributes[1]});
        }
      },
      [](void* stack, const char* /*name*/) {
        Stack& nodes = *static_cast<Stack*>(stack);
        if (nodes.size() < kMaxDepth) {
          nodes[nodes.size() - 2].children.push_back(std::move(nodes.back()));
        }
        nodes.pop_back();
      });
  XML_SetCharacterDataHandler(parser.get(), [](void* stack, const char* data, int size) {
    static_cast<Stack*>(stack)->back().text.append(data, size);
  });
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), 1) != XML_STATUS_OK) {
    return {};
  }
  return std::move(open.front().children.front());
}

Node ParseJson(std::string_view text) {
  const auto value = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_object() ? FromJson("object", value, 0) : Node();
}

std::string EscapeXml(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      escaped += c;
    } else {
      escaped += "&#" + std::to_string(c) + ";";
    }
  }
  return escaped;
}

std::string QuoteJson(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace lance_nd::store
