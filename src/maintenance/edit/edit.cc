#include "maintenance/edit/edit.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/limits.h"
#include "base/text.h"
#include "base/user_text.h"
#include "model/columns.h"
#include "model/record/parts.h"
#include "sql/binding/scope.h"
#include "sql/sort_key.h"

namespace lance_nd::edit {
namespace {

using sql::Syntax;

constexpr std::string_view kHowToName =
    "write a variable's name, VARIABLE.attrs.NAME or __global_attrs__.NAME, with an unusual name "
    "in `backticks`";

Status CheckIsUsers(const Target& target) {
  const std::string& name = target.name();
  if (name.empty() || name.size() > limits::kNameBytes || !IsUtf8(name))
    return InvalidArgument("a name is UTF-8 text of 1 to {} bytes", limits::kNameBytes);
  const bool is_global = target.variable.empty();
  if (model::IsReservedName(target.variable) || model::IsAboutParts(target.attribute) ||
      (is_global && (name == model::kEncodingAttribute ||
                     std::ranges::count(model::kSourceAttributes, name) > 0)))
    return InvalidArgument("{} is kept by lance-nd, and cannot be changed", SqlName(name));
  return Status::OK();
}

bool HasVariable(model::Names& names, std::string_view name) {
  return std::ranges::any_of(names.FindColumn(name), &model::Field::is_variable);
}

Result<Target> BareTarget(const std::string& name, model::Names& names) {
  const model::Fields columns = names.FindColumn(name);
  if (columns.empty())
    return names.FindGlobalAttribute(name).empty() ? Target{name} : Target{"", name};
  if (columns[0].is_variable() && !columns[0].is_alone) return Target{columns[0].name};
  return InvalidArgument("{} is a column of the storage, and no variable; {}", SqlName(name),
                         kHowToName);
}

/// It need not exist, but the variable of an attribute must.
Result<Target> TargetOf(const Syntax& path, model::Names& names) {
  std::vector<std::string> steps;
  for (const Syntax* step = &path; path.IsPath(); step = step->children.data()) {
    steps.insert(steps.begin(), step->text);
    if (step->kind == Syntax::Kind::kName) break;
  }
  if (steps.size() == 1) return BareTarget(steps[0], names);
  if (steps.size() == 2 && steps[0] == model::kGlobalAttrs) return Target{"", steps[1]};
  const bool is_values = steps.size() == 2 && steps[1] == model::kValues;
  if (!is_values && (steps.size() != 3 || steps[1] != model::kAttrs))
    return InvalidArgument("this names nothing that can be changed; {}", kHowToName);
  ARROW_RETURN_NOT_OK(names.Bare(steps[0]));
  ARROW_ASSIGN_OR_RAISE(Target owner, BareTarget(steps[0], names));
  if (!owner.is_variable())
    return InvalidArgument("{} is a global attribute, and no variable", SqlName(steps[0]));
  return is_values ? owner : Target{owner.variable, steps[2]};
}

Result<Syntax> ParseName(std::string_view text, model::Names& names) {
  if (std::optional<Syntax> exact = sql::ExactName(text, names)) return *std::move(exact);
  return sql::ParseSyntax(text);
}

Result<Target> ExistingTarget(std::string_view text, model::Names& names) {
  text = names.IsBare(text) ? text : Trimmed(text);
  const Result<Syntax> path = ParseName(text, names);
  if (!path.ok() || !path->IsPath()) return names.Bare(text).status();
  const sql::Site site{std::make_shared<std::string>(text)};
  ARROW_RETURN_NOT_OK(sql::Resolve(*path, site, names, /*exact_case=*/true));
  ARROW_ASSIGN_OR_RAISE(Target target, TargetOf(*path, names));
  ARROW_RETURN_NOT_OK(CheckIsUsers(target));
  return target;
}

/// Else a slip of the shift key would make a second variable or attribute.
Status CheckIsNoSlip(const Target& target, model::Names& names) {
  std::vector<std::string> known;
  if (target.is_variable() || target.variable.empty()) {
    for (const std::string_view name : names.Known()) known.emplace_back(name);
  }
  const model::Fields owners =
      target.is_variable() ? model::Fields() : names.FindColumn(target.variable);
  for (const model::Field& attrs : names.FindChild(owners, model::kAttrs)) {
    for (const auto& field : attrs.type->fields()) known.push_back(field->name());
  }
  if (std::ranges::count(known, target.name()) > 0) return Status::OK();
  for (const std::string& name : known) {
    if (AsciiToLower(name) != AsciiToLower(target.name())) continue;
    return InvalidArgument(
        "the table has {} and not {}; to add the latter, write it in `backticks`", SqlName(name),
        SqlName(target.name()));
  }
  return Status::OK();
}

size_t FindEqualsSign(std::string_view text) {
  bool is_quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    is_quoted ^= text[at] == '`';
    if (text[at] == '=' && !is_quoted) return at;
  }
  return std::string_view::npos;
}

Result<Assignment> ParseAssignment(std::string_view text, model::Names& names) {
  const size_t sign = FindEqualsSign(text);
  if (sign == std::string_view::npos || Trimmed(text.substr(0, sign)).empty() ||
      Trimmed(text.substr(sign + 1)).empty())
    return InvalidArgument("'{}' is not of the form TARGET = EXPRESSION", Printable(text));
  const std::string_view left = Trimmed(text.substr(0, sign));
  const Result<Syntax> path = ParseName(left, names);
  if (!path.ok()) return InvalidArgument("'{}' is no target; {}", Printable(left), kHowToName);
  ARROW_ASSIGN_OR_RAISE(Target target, At(Printable(left), TargetOf(*path, names)));
  ARROW_RETURN_NOT_OK(CheckIsUsers(target));
  if (!left.ends_with('`')) ARROW_RETURN_NOT_OK(CheckIsNoSlip(target, names));
  return Assignment{std::move(target), std::string(Trimmed(text.substr(sign + 1)))};
}

Result<Syntax> ParseValue(std::string_view text) {
  Result<Syntax> value = sql::ParseSyntax(text);
  const size_t comma = text.find(',');
  const bool has_several = !value.ok() && comma != text.npos && text.find('=', comma) != text.npos;
  return has_several ? At("give each TARGET = EXPRESSION by itself", value.status()) : value;
}

/// Values that `in_units` has converted must not keep their old label.
Status AddImpliedUnits(Edit& edit, model::Names& names) {
  for (size_t index = 0, count = edit.set.size(); index < count; ++index) {
    const Target target = edit.set[index].target;
    const Target units{target.variable, "units"};
    ARROW_ASSIGN_OR_RAISE(const Syntax value, ParseValue(edit.set[index].expression));
    if (!target.is_variable() || !value.IsCall("in_units") || value.children.size() != 2 ||
        value.children[0].kind != Syntax::Kind::kName || edit.Sets(units))
      continue;
    const bool converts_itself = value.children[0].text == target.variable;
    if (edit.where.empty() || !HasVariable(names, target.variable)) {
      edit.set.push_back({units, SqlText(Trimmed(value.children[1].text))});
    } else if (converts_itself) {
      return InvalidArgument(
          "converting only some points would leave {} in two units; pick rows "
          "with a filter instead",
          SqlName(target.variable));
    }
  }
  return Status::OK();
}

Result<std::string> NewNameOf(const Target& from, std::string_view to, model::Names& names) {
  to = Trimmed(to);
  const Result<Syntax> path = sql::ParseSyntax(to);
  if (!path.ok() || !path->IsPath()) return std::string(to);
  if (path->kind == Syntax::Kind::kName) return path->text;
  const bool names_attribute = to.starts_with(model::kGlobalAttrs) || to.find(".attrs.") != to.npos;
  if (!names_attribute) return std::string(to);
  ARROW_ASSIGN_OR_RAISE(const Target target, At(Printable(to), TargetOf(*path, names)));
  if (!from.is_variable() && target.variable == from.variable) return target.attribute;
  return InvalidArgument(
      "a rename cannot move {} to {}; set the one with an update, and drop the "
      "other",
      Escape(from.Spelling()), Escape(target.Spelling()));
}

std::string_view GroupOf(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

}  // namespace

bool Target::LiesIn(const file::Field& column) const {
  if (variable.empty()) return column.name == model::kGlobalAttrs;
  return model::IsVariable(column) && model::LogicalName(column) == variable;
}

std::string Target::Spelling() const {
  if (is_variable()) return SqlIdentifier(variable);
  if (variable.empty()) return fmt::format("{}.{}", model::kGlobalAttrs, SqlIdentifier(attribute));
  return fmt::format("{}.{}.{}", SqlIdentifier(variable), model::kAttrs, SqlIdentifier(attribute));
}

bool Edit::Sets(const Target& target) const {
  return std::ranges::count(set, target, &Assignment::target) > 0;
}

std::string Edit::Spelling() const {
  std::vector<std::string> items;
  items.reserve(names.size() + set.size());
  for (const Target& name : names) items.push_back(name.Spelling());
  for (const Assignment& one : set) items.push_back(one.target.Spelling() + " = " + one.expression);
  switch (kind) {
    case Kind::kDelete:
      return "delete rows for which " + filter;
    case Kind::kRename:
      return fmt::format("rename {} to {}", fmt::join(items, ", "), SqlIdentifier(new_name));
    case Kind::kDrop:
      return fmt::format("drop {}", fmt::join(items, ", "));
    default:
      return fmt::format("update {}{}{}{}{}", fmt::join(items, ", "),
                         where.empty() ? "" : " at points where ", where,
                         filter.empty() ? "" : " in rows for which ", filter);
  }
}

Result<Edit> ParseUpdate(std::span<const std::string> set, std::string_view filter,
                         std::string_view where, model::Names& names) {
  Edit edit{.filter = std::string(Trimmed(filter)), .where = std::string(Trimmed(where))};
  if (set.empty()) return InvalidArgument("an update needs at least one TARGET = EXPRESSION");
  // The attributes of a new variable can be set along with it.
  const auto of_new_variable = [&](std::string_view text) -> std::optional<Assignment> {
    const size_t sign = FindEqualsSign(text);
    const Result<Syntax> path = sql::ParseSyntax(text.substr(0, sign));
    if (sign == text.npos || !path.ok() || !path->IsPath() || path->height != 3) return {};
    const Syntax& attrs = path->children[0];
    const Target target{attrs.children[0].text, path->text};
    if (attrs.text != model::kAttrs || !edit.Sets({target.variable}) || !CheckIsUsers(target).ok())
      return {};
    return Assignment{target, std::string(Trimmed(text.substr(sign + 1)))};
  };
  std::vector<Result<Assignment>> parsed;
  for (const std::string& text : set) {
    if (parsed.emplace_back(ParseAssignment(text, names)).ok()) edit.set.push_back(*parsed.back());
  }
  for (size_t index = 0; index < set.size(); ++index) {
    if (parsed[index].ok()) continue;
    const std::optional<Assignment> late = of_new_variable(set[index]);
    if (!late || HasVariable(names, late->target.variable)) return parsed[index].status();
    edit.set.push_back(*late);
  }
  for (const Assignment& one : edit.set) {
    if (std::ranges::count(edit.set, one.target, &Assignment::target) > 1)
      return InvalidArgument("{} is set twice", Escape(one.target.Spelling()));
  }
  const auto sets_values = [](const Assignment& one) { return one.target.is_variable(); };
  if (!edit.where.empty() && std::ranges::none_of(edit.set, sets_values)) {
    return InvalidArgument(
        "'where' picks points, and an attribute has none; pick rows with a "
        "filter, such as nd_any({})",
        Printable(edit.where));
  }
  ARROW_RETURN_NOT_OK(AddImpliedUnits(edit, names));
  std::ranges::stable_partition(edit.set, sets_values);
  return edit;
}

Result<Edit> ParseRename(std::string_view from, std::string_view to, model::Names& names) {
  ARROW_ASSIGN_OR_RAISE(const Target target, ExistingTarget(from, names));
  ARROW_ASSIGN_OR_RAISE(std::string name, NewNameOf(target, to, names));
  ARROW_RETURN_NOT_OK(CheckIsUsers(target.Renamed(name)));
  if (name == target.name()) return InvalidArgument("{} is its name already", SqlName(name));
  if (GroupOf(name) != GroupOf(target.name()) || name.ends_with('/')) {
    return InvalidArgument(
        "a rename cannot move {} to another group; keep what its name has up to "
        "the last '/'",
        SqlName(target.name()));
  }
  return Edit{.kind = Edit::Kind::kRename, .names = {target}, .new_name = std::move(name)};
}

Result<Edit> ParseDrop(std::span<const std::string> dropped, model::Names& names) {
  Edit edit{.kind = Edit::Kind::kDrop};
  if (dropped.empty()) return InvalidArgument("name at least one variable or attribute to drop");
  for (const std::string& text : dropped) {
    ARROW_ASSIGN_OR_RAISE(Target target, ExistingTarget(text, names));
    if (std::ranges::count(edit.names, target) == 0) edit.names.push_back(std::move(target));
  }
  return edit;
}

}  // namespace lance_nd::edit
