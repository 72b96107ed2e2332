#include "sql/sort_key.h"

#include <algorithm>
#include <utility>

#include "sql/functions/masks.h"

namespace lance_nd::sql {
namespace {

Syntax NameSyntax(std::string_view name) {
  return {.kind = Syntax::Kind::kName, .quoted = true, .text = std::string(name)};
}

Syntax Above(Syntax child, Syntax::Kind kind, std::string_view text) {
  Syntax parent{.kind = kind, .offset = child.offset, .text = std::string(text)};
  parent.children.push_back(std::move(child));
  return parent;
}

/// Takes `prefix` and `suffix` off the text, if it has both.
std::optional<std::string_view> Between(std::string_view text, std::string_view prefix,
                                        std::string_view suffix) {
  if (text.size() < prefix.size() + suffix.size() || !text.starts_with(prefix) ||
      !text.ends_with(suffix)) {
    return std::nullopt;
  }
  return text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
}

/// The spellings in which a name needs no backticks.
std::optional<Syntax> PlainKey(std::string text, model::Names& names) {
  if (std::optional<Syntax> name = ExactName(text, names)) return name;
  std::erase(text, '`');
  const auto is_variable = [&](std::string_view name) {
    return std::ranges::any_of(names.FindColumn(name), &model::Field::is_variable);
  };
  for (const std::string bound : {"min", "max"}) {
    for (const auto& name :
         {Between(text, "", "." + bound), Between(text, "nd_" + bound + "(", ")"),
          Between(text, model::kStatsOfPrefix, "." + bound)}) {
      if (name && is_variable(*name))
        return Above(NameSyntax(*name), Syntax::Kind::kCall, "nd_" + bound);
    }
  }
  constexpr std::string_view kInfix = ".attrs.";
  const size_t infix = text.find(kInfix);
  if (infix == std::string::npos || !is_variable(text.substr(0, infix))) return std::nullopt;
  Syntax attrs = Above(NameSyntax(text.substr(0, infix)), Syntax::Kind::kField, model::kAttrs);
  Syntax attribute =
      Above(std::move(attrs), Syntax::Kind::kField, text.substr(infix + kInfix.size()));
  return Resolve(attribute, {}, names, true).ok() ? std::optional(std::move(attribute))
                                                  : std::nullopt;
}

/// The first output is the key. A second is the same from the stats, where they are known.
Status BindKey(const Syntax& key, bool was_bare_name, Binder& binder, Binding& binding) {
  const std::optional<Reduction> reduction = ReductionOf(key);
  const bool is_extreme = reduction && IsExtreme(*reduction) && key.children.size() == 1 &&
                          key.children[0].kind == Syntax::Kind::kName;
  const Form form = is_extreme ? binding.scope.FormOf(key.children[0]) : Form();
  const bool is_attribute = was_bare_name && form.kind != Form::Kind::kVariable;
  ARROW_ASSIGN_OR_RAISE(NodePtr value, binder.Value(is_attribute ? key.children[0] : key, true));
  if (value->family() >= Family::kList) {
    value = binder.Refuse(key, InvalidArgument("a {} has no order", TypeName(value->type)));
  }
  ARROW_ASSIGN_OR_RAISE(binding.outputs.emplace_back(), WithoutPadding(std::move(value)));
  if (!form.has_bounds) return Status::OK();
  const NodePtr bound =
      binding.scope.InputOf(binding.scope.subjects().IndexOf(key.children[0]),
                            reduction == Reduction::kMin ? Scope::Slot::kMin : Scope::Slot::kMax);
  ARROW_ASSIGN_OR_RAISE(const NodePtr known, NanAsNull(bound));
  return WithoutPadding(known).Value(&binding.outputs.emplace_back());
}

}  // namespace

std::optional<Syntax> ExactName(std::string_view text, model::Names& names) {
  if (names.IsBare(text)) return NameSyntax(text);
  const auto attribute = Between(text, fmt::format("{}.", model::kGlobalAttrs), "");
  if (!attribute || names.FindGlobalAttribute(*attribute).empty()) return std::nullopt;
  return Above(NameSyntax(model::kGlobalAttrs), Syntax::Kind::kField, *attribute);
}

bool TakeDirection(std::string_view& text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const size_t gap = text.find_last_of(" \t\r\n");
  const std::string last_word =
      gap == std::string_view::npos ? "" : AsciiToLower(text.substr(gap + 1));
  if (last_word == "desc" || last_word == "asc") text = text.substr(0, gap);
  return last_word == "desc";
}

Result<KeySyntax> ParseKey(std::string_view text, model::Names& names) {
  if (std::optional<Syntax> name = ExactName(text, names)) return KeySyntax{*std::move(name)};
  KeySyntax key{.is_descending = TakeDirection(text)};
  if (Trimmed(text).empty()) return InvalidArgument("a key is empty");
  std::optional<Syntax> plain = PlainKey(std::string(Trimmed(text)), names);
  ARROW_ASSIGN_OR_RAISE(key.syntax, plain ? *std::move(plain) : ParseSyntax(text));
  if (!IsConstant(key.syntax)) return key;
  return InvalidArgument("the key {} is the same for all; write a name bare or in `backticks`",
                         Printable(text));
}

Result<SortKey> SortKey::Parse(std::string_view text, SchemaPtr schema, Manner manner) {
  const auto program = std::make_shared<Program>(std::move(schema));
  if (manner == Manner::kLenient) program->IgnoreFaults();
  ARROW_ASSIGN_OR_RAISE(KeySyntax parsed, ParseKey(text, program->names()));
  return Make(program, std::move(parsed), text);
}

Result<SortKey> SortKey::OfExtreme(const Syntax& path, bool is_variable, bool is_greatest,
                                   SchemaPtr schema) {
  Syntax key = is_variable && is_greatest ? Above(path, Syntax::Kind::kCall, "nd_max") : path;
  return Make(std::make_shared<Program>(std::move(schema)), {std::move(key)}, path.text);
}

Result<SortKey> SortKey::Make(const std::shared_ptr<Program>& program, KeySyntax parsed,
                              std::string_view text) {
  const bool is_bare_name = parsed.syntax.kind == Syntax::Kind::kName;
  if (is_bare_name) parsed.syntax = Above(std::move(parsed.syntax), Syntax::Kind::kCall, "nd_min");
  ARROW_ASSIGN_OR_RAISE(const Statement* statement,
                        program->Add(std::move(parsed.syntax), std::make_shared<std::string>(text),
                                     false, model::Subject::Use::kTimes));
  ARROW_RETURN_NOT_OK(program->Finish([statement, is_bare_name](Binder& binder, Binding& binding) {
    binder.SetText(statement->site);
    return BindKey(statement->syntax, is_bare_name, binder, binding);
  }));
  SortKey key;
  key.program_ = program;
  key.is_descending_ = parsed.is_descending;
  return key;
}

Result<Ranges> SortKey::Read(const model::StoredRows& rows, Depth depth, Notes* notes,
                             const arrow::StopToken& stop, const Visit& visit) const {
  ARROW_ASSIGN_OR_RAISE(std::vector<Group> groups, program_->Split(rows, depth, notes, stop));
  Ranges open;
  for (Group& group : groups) {
    const Nodes& outputs = group.binding->outputs;
    const bool lacks_values =
        depth == Depth::kOutline && std::ranges::any_of(group.parts, [](const model::Part& part) {
          return part.form.kind == Form::Kind::kVariable;
        });
    if (lacks_values) ARROW_RETURN_NOT_OK(group.NoteWhatMayBeReached());
    Ranges told;
    if (!lacks_values || outputs.size() > 1) {
      ARROW_ASSIGN_OR_RAISE(const Batch batch, group.BatchOf(group.rows));
      ARROW_ASSIGN_OR_RAISE(const Datum result, outputs[lacks_values ? 1 : 0]->Evaluate(batch));
      ARROW_ASSIGN_OR_RAISE(const auto values, ToArray(result, batch.length));
      told = Intersection(group.rows, model::ValidPositions(*values));
      ARROW_RETURN_NOT_OK(visit(told, DatumView(values)));
    }
    if (lacks_values) open = Union(open, Intersection(group.rows, Complement(told, rows.size())));
  }
  return open;
}

}  // namespace lance_nd::sql
