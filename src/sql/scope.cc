#include "sql/scope.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include <arrow/array/array_base.h>

#include "sql/casts.h"
#include "sql/limits.h"
#include "sql/logic.h"

namespace lance_nd::sql {
namespace {

std::string Describe(const Fields& siblings) {
  std::string text = "this name is stored in several fields:";
  for (const Field& field : siblings) {
    // The first child of a variable is the list of its values.
    const bool has_values = field.is_variable() && field.type->num_fields() > 0;
    const TypePtr& type = has_values ? field.type->field(0)->type() : field.type;
    text += fmt::format(" {} ({}),", field.address, TypeName(type));
  }
  text.back() = ';';
  return text + " write one of those to address it alone";
}

}  // namespace

NodePtr Scope::Column(const Field& field) {
  NodePtr& node = columns_[field.path];
  if (!node)
    node = Input(types_ == Types::kStored ? field.type : WorkingType(field.type), field.path);
  return node;
}

Result<NodePtr> Scope::Part(const Field& variable, std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const Fields part, names_.Child({variable}, name));
  return Column(part[0]);
}

Result<NodePtr> Scope::Present(const Field& field) {
  if (!field.is_variable() && !field.is_values()) return IsPresent(Column(field));
  ARROW_ASSIGN_OR_RAISE(NodePtr sizes, Part(names_.FindStored(field.path[0])[0], "dim_sizes"));
  return IsPresent(std::move(sizes));
}

Result<NodePtr> Scope::AnyPresent(const Fields& fields) {
  Nodes tests;
  for (const Field& field : fields) {
    ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), Present(field));
  }
  return Or(std::move(tests));
}

Field Scope::Choose(const Fields& siblings) {
  if (siblings.size() == 1) return siblings[0];
  for (const Choice& choice : *choices_) {
    if (std::ranges::equal(choice.siblings, siblings, {}, &Field::path, &Field::path)) {
      return siblings[choice.current];
    }
  }
  choices_->push_back({siblings});
  return siblings[0];
}

Result<Field> Scope::ChooseDecoded(const Fields& siblings) {
  Field field = Choose(siblings);
  if (!field.undecoded) return field;
  return InvalidArgument("some rows keep these values undecoded, in {}, so their units differ",
                         field.address);
}

bool Scope::NextChoice() {
  for (Choice& choice : *choices_) {
    if (++choice.current < choice.siblings.size()) return true;
    choice.current = 0;
  }
  return false;
}

Result<NodePtr> Scope::BindEachChoice(const std::function<Result<NodePtr>()>& bind,
                                      const Lift& lift) {
  // The first sibling also serves the rows that have none, so its cases go last.
  ARROW_ASSIGN_OR_RAISE(NodePtr fallback, bind());
  Nodes cases = {fallback};
  while (NextChoice()) {
    if (cases.size() >= 2 * kMaxCombinations - 1) {
      return InvalidArgument("the names in this term have more than {} combinations of siblings",
                             kMaxCombinations);
    }
    Nodes present;
    for (const Choice& choice : *choices_) {
      if (choice.current == 0) continue;
      ARROW_ASSIGN_OR_RAISE(present.emplace_back(), Present(choice.siblings[choice.current]));
    }
    ARROW_ASSIGN_OR_RAISE(NodePtr applies, And(std::move(present)));
    ARROW_ASSIGN_OR_RAISE(NodePtr result, bind());
    cases.insert(cases.begin(), {lift ? lift(applies) : applies, result});
  }
  return cases.size() == 1 ? fallback : Case(std::move(cases));
}

Result<NodePtr> Scope::Cover(const std::function<Result<NodePtr>()>& bind, const Lift& lift) {
  choices_.emplace();
  Result<NodePtr> result = BindEachChoice(bind, lift);
  const std::vector<Choice> choices = *std::exchange(choices_, std::nullopt);
  if (result.ok() || choices.empty()) return result;
  // Blame the name whose turn had just come.
  const auto moved = std::ranges::find_if(choices, [](const Choice& c) { return c.current > 0; });
  const Choice& blamed = moved == choices.end() ? choices.back() : *moved;
  const std::string& message = result.status().message();
  const size_t place = std::min(message.find('\n'), message.size());
  return InvalidArgument("{} ({}){}", message.substr(0, place), Describe(blamed.siblings),
                         message.substr(place));
}

Inputs::Inputs(const Nodes& roots) {
  std::unordered_set<const Node*> seen;
  Nodes pending(roots.rbegin(), roots.rend());
  while (!pending.empty()) {
    const NodePtr node = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(node.get()).second) continue;
    pending.insert(pending.end(), node->operands.rbegin(), node->operands.rend());
    if (node->column.empty()) continue;
    nodes_.push_back(node);
    columns_.push_back(node->column);
  }
}

Result<NodeValues> Inputs::Load(const arrow::ArrayVector& arrays, int64_t num_rows) const {
  const auto fits = [num_rows](const auto& array) { return array && array->length() == num_rows; };
  if (arrays.size() != nodes_.size() || !std::ranges::all_of(arrays, fits)) {
    return InvalidArgument("expected {} arrays of {} rows each", nodes_.size(), num_rows);
  }
  NodeValues values;
  for (size_t i = 0; i < arrays.size(); ++i) {
    Datum& value = values[nodes_[i].get()] = arrays[i];
    // Of a struct only the nulls are used.
    if (nodes_[i]->type->id() == arrow::Type::STRUCT) continue;
    ARROW_ASSIGN_OR_RAISE(value, Convert(value, nodes_[i]->type));
  }
  return values;
}

}  // namespace lance_nd::sql
