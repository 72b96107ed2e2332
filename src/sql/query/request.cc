#include "sql/query/request.h"

#include <algorithm>
#include <utility>

#include "base/list_text.h"
#include "base/wording.h"
#include "sql/functions/aggregates.h"
#include "sql/sort_key.h"

namespace lance_nd::sql {
namespace {

Site SiteOfText(std::string_view text) { return {std::make_shared<std::string>(text)}; }

std::vector<std::string> ItemsOfTexts(const std::vector<std::string>& texts, model::Names& names) {
  std::vector<std::string> items;
  for (const std::string& text : texts) {
    std::vector<std::string> own;
    AddListItems(text, own);
    // A text with a comma outside all brackets parses only if that is part of a name.
    if (own.size() <= 1 || ParseKey(text, names).ok()) own = {text};
    items.insert(items.end(), own.begin(), own.end());
  }
  return items;
}

Status NothingSelected(model::Names& names) {
  const model::Fields variables = names.AllVariables();
  return InvalidArgument("select at least one variable, as in --select {}",
                         variables.empty() ? "\"count(*)\"" : SqlName(variables[0].name));
}

Result<NamedSyntax> ParseSelected(const std::string& text, model::Names& names) {
  if (std::optional<Syntax> exact = ExactName(text, names))
    return NamedSyntax{*std::move(exact), text, text};
  if (Trimmed(text).empty()) return NothingSelected(names);
  Result<NamedSyntax> named = ParseNamedSyntax(text);
  // Without a blank or a bracket, it was meant as a name.
  const bool is_plain = text.find_first_of(" (`'\"") == std::string::npos;
  if (is_plain && (!named.ok() || IsConstant(named->syntax))) return names.Bare(text).status();
  ARROW_RETURN_NOT_OK(named);
  if (named->syntax.kind == Syntax::Kind::kName && named->name == named->expression) {
    named->name = named->syntax.text;
  }
  return named;
}

Status AddSelected(const std::string& text, model::Names& names, QueryRequest& request) {
  ARROW_ASSIGN_OR_RAISE(NamedSyntax named, ParseSelected(text, names));
  if (std::ranges::count(request.selected, named.name, &QueryItem::name) > 0) {
    return InvalidArgument("{} is selected twice", SqlName(named.name));
  }
  const bool is_name = named.syntax.kind == Syntax::Kind::kName;
  std::string expression = is_name ? SqlName(named.syntax.text) : std::string(named.expression);
  request.selected.push_back(
      {std::move(named.syntax), SiteOfText(text), std::move(named.name), std::move(expression)});
  return Status::OK();
}

Result<QueryKey> ParseQueryKey(const std::string& text, model::Names& names,
                               const QueryRequest& request) {
  std::string_view bare = text;
  QueryKey key{.is_descending = TakeDirection(bare)};
  bare = Trimmed(bare);
  const auto number = ExactName(bare, names) ? std::nullopt : ParseNumber<size_t>(bare);
  if (number && (*number < 1 || *number > request.selected.size())) {
    return InvalidArgument("there is no column {}; the query selects {}, counted from 1", *number,
                           Counted(std::ssize(request.selected), "column"));
  }
  if (number) {
    key.selected = *number - 1;
    return key;
  }
  // A column's name may have blanks.
  key.selected = request.FindAlias({.kind = Syntax::Kind::kName, .text = std::string(bare)}, names);
  if (key.selected) return key;
  ARROW_ASSIGN_OR_RAISE(KeySyntax parsed, ParseKey(text, names));
  key.is_descending = parsed.is_descending;
  key.selected = request.FindAlias(parsed.syntax, names);
  key.item = {std::move(parsed.syntax), SiteOfText(text), text, std::string(bare)};
  return key;
}

Result<std::vector<QueryKey>> ParseQueryKeys(const std::vector<std::string>& texts,
                                             model::Names& names, const QueryRequest& request) {
  std::vector<QueryKey> keys;
  for (const std::string& text : ItemsOfTexts(texts, names)) {
    ARROW_ASSIGN_OR_RAISE(QueryKey key, ParseQueryKey(text, names, request));
    if (key.selected) key.item = request.selected[*key.selected];
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace

Result<QueryRequest> QueryRequest::Parse(const QueryTexts& texts, model::Names& names) {
  QueryRequest request;
  for (const std::string& text : ItemsOfTexts(texts.select, names))
    ARROW_RETURN_NOT_OK(AddSelected(text, names, request));
  if (request.selected.empty()) return NothingSelected(names);
  for (QueryItem& item : request.selected) {
    item.only_spans = item.syntax.kind == Syntax::Kind::kName &&
                      std::ranges::count(texts.unwanted, item.name) > 0;
  }
  ARROW_ASSIGN_OR_RAISE(request.group_by, ParseQueryKeys(texts.group_by, names, request));
  ARROW_ASSIGN_OR_RAISE(request.order_by, ParseQueryKeys(texts.order_by, names, request));
  return request;
}

bool QueryRequest::is_grouped() const {
  const auto aggregates = [](const QueryItem& item) { return HasAggregate(item.syntax); };
  return !group_by.empty() || std::ranges::any_of(selected, aggregates) ||
         std::ranges::any_of(order_by, aggregates, &QueryKey::item);
}

std::optional<size_t> QueryRequest::FindAlias(const Syntax& name, model::Names& names) const {
  if (name.kind != Syntax::Kind::kName) return std::nullopt;
  auto found = std::ranges::find(selected, name.text, &QueryItem::name);
  if (found == selected.end() && !names.IsBare(name.text)) {
    const auto in_lower_case = [](const QueryItem& item) { return AsciiToLower(item.name); };
    if (std::ranges::count(selected, AsciiToLower(name.text), in_lower_case) == 1)
      found = std::ranges::find(selected, AsciiToLower(name.text), in_lower_case);
  }
  // A column without a name of its own is worked out anew, as times if it has them.
  if (found == selected.end() || found->name == found->expression ||
      (found->syntax.kind == Syntax::Kind::kName && found->syntax.text == name.text)) {
    return std::nullopt;
  }
  return found - selected.begin();
}

}  // namespace lance_nd::sql
