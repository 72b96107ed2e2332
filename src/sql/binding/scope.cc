#include "sql/binding/scope.h"

#include <algorithm>

#include <arrow/compute/expression.h>

#include "model/time/date_text.h"
#include "sql/grid/reductions.h"

namespace lance_nd::sql {
namespace {

using Use = model::Subject::Use;

bool IsTimeCast(const Syntax& syntax) {
  return (syntax.kind == Syntax::Kind::kCast || syntax.kind == Syntax::Kind::kTryCast) &&
         (syntax.text.starts_with("date") || syntax.text.starts_with("timestamp"));
}

/// How `syntax` uses its children, if it is itself used so.
Use UseOfChildren(const Syntax& syntax, Use use) {
  using enum Syntax::Kind;
  if (syntax.kind == kCall && syntax.text.starts_with("date")) return Use::kTimes;
  const bool meets =
      IsComparison(syntax) || syntax.kind == kArithmetic || syntax.IsCall("array_has");
  if (meets && std::ranges::any_of(syntax.children, SpellsTime)) return Use::kTimes;
  const bool passes_on = syntax.kind == kArithmetic || syntax.kind == kCase ||
                         (syntax.kind == kCall && syntax.text != "to_timestamp");
  return passes_on ? use : Use::kValues;
}

}  // namespace

bool SpellsTime(const Syntax& syntax) {
  if (syntax.kind == Syntax::Kind::kString) {
    return model::ParseDateText(syntax.text).fault != model::DateText::Fault::kNoDate;
  }
  if (syntax.kind == Syntax::Kind::kValue)
    return FamilyOf(syntax.origin->type()->GetSharedPtr()) == Family::kInstant;
  if (syntax.kind == Syntax::Kind::kArithmetic)
    return std::ranges::any_of(syntax.children, SpellsTime);
  return IsTimeCast(syntax) || syntax.IsCall("interval");
}

Result<model::Reference> Resolve(const Syntax& path, const Site& text, model::Names& names,
                                 bool exact_case) {
  Result<model::Reference> reference;
  if (path.kind == Syntax::Kind::kName) {
    reference = names.Bare(path.text, !exact_case && !path.quoted);
  } else if (path.IsPath()) {
    ARROW_ASSIGN_OR_RAISE(const auto parent, Resolve(path.children[0], text, names, exact_case));
    reference = names.Child(parent, path.text);
  } else {
    reference = InvalidArgument("only a column has fields");
  }
  return reference.ok() ? reference : text.At(path.offset).Locate(reference.status());
}

Status Subjects::Add(const Syntax& syntax, const Site& text, model::Names& names, Place place) {
  if (syntax.kind == Syntax::Kind::kString && syntax.quoted && names.Knows(syntax.text)) {
    return text.At(syntax.offset)
        .Locate(InvalidArgument("double quotes make a text, and not a name; write the name bare "
                                "or in `backticks`, or the text as {}",
                                Escape(SqlText(syntax.text))));
  }
  if (syntax.kind == Syntax::Kind::kName || syntax.kind == Syntax::Kind::kField) {
    ARROW_ASSIGN_OR_RAISE(const auto reference, Resolve(syntax, text, names, place.in_call));
    const auto has_numbers = [&](const model::Field& field) {
      const model::Fields values =
          field.is_values() ? model::Fields{field} : names.FindChild({field}, model::kValues);
      return !values.empty() && values[0].type->id() == arrow::Type::LIST &&
             arrow::is_numeric(ItemType(values[0].type)->id());
    };
    if (place.use == Use::kTimes && std::ranges::none_of(reference.fields, has_numbers)) {
      place.use = Use::kValues;
    }
    const auto [entry, is_new] =
        index_of_spelling_.try_emplace({reference.key, place.use}, subjects_.size());
    if (is_new) {
      ARROW_ASSIGN_OR_RAISE(subjects_.emplace_back(),
                            model::Subject::Make(names, reference, place.use, wants_bounds_));
    }
    index_of_path_[&syntax] = entry->second;
    return Status::OK();
  }
  // At a point, a bare name stands for one value.
  if (syntax.kind == Syntax::Kind::kIsNull && syntax.children[0].IsPath() &&
      !(place.at_points && syntax.children[0].kind == Syntax::Kind::kName)) {
    return Add(syntax.children[0], text, names, {place.at_points, place.in_call, Use::kPresence});
  }
  const Place inner{ReductionOf(syntax) || place.at_points, place.in_call || EntersCall(syntax),
                    UseOfChildren(syntax, place.use)};
  for (const Syntax& child : syntax.children) ARROW_RETURN_NOT_OK(Add(child, text, names, inner));
  return Status::OK();
}

NodePtr Scope::InputOf(size_t subject, Slot slot) {
  NodePtr& node = inputs_[{subject, slot}];
  if (node) return node;
  const Form& form = forms_[subject];
  TypePtr type = form.type;
  if (slot == Slot::kDimNames) type = arrow::utf8();
  if (slot == Slot::kDimSizes) type = arrow::uint32();
  const bool is_list = form.kind == Form::Kind::kVariable && slot < Slot::kMin;
  return node = Input(is_list ? arrow::list(type) : type, !form.keeps_blanks);
}

NodeValues Scope::Load(std::span<const model::Part> parts) const {
  constexpr model::ArrayPtr model::Part::* kSlots[] = {
      &model::Part::values, &model::Part::dim_names, &model::Part::dim_sizes, &model::Part::min,
      &model::Part::max};
  NodeValues values;
  for (const auto& [key, node] : inputs_) {
    const model::ArrayPtr& array = parts[key.first].*kSlots[static_cast<int>(key.second)];
    if (array) values.emplace(node.get(), array);
  }
  return values;
}

}  // namespace lance_nd::sql
