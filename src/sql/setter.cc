#include "sql/setter.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>

#include "base/text.h"
#include "base/user_text.h"
#include "model/values/missing.h"
#include "sql/binding/literals.h"
#include "sql/functions/times.h"
#include "sql/program.h"
#include "sql/stored_times.h"

namespace lance_nd::sql {
namespace {

/// The places of a binding's outputs.
constexpr size_t kNewValue = 0;
constexpr size_t kOldValue = 1;

/// The conditions of a CASE only choose, and give no value.
bool LacksSomeName(const Syntax& syntax, const Scope& scope) {
  if (syntax.IsPath()) return scope.FormOf(syntax).kind == Form::Kind::kAbsent;
  const bool is_case = syntax.kind == Syntax::Kind::kCase || syntax.kind == Syntax::Kind::kCaseOf;
  const size_t count = syntax.children.size();
  for (size_t i = 0; i < count; ++i) {
    const bool gives_value = !is_case || i + 1 == count || (i > 0 && (count - i) % 2 == 0);
    if (gives_value && LacksSomeName(syntax.children[i], scope)) return true;
  }
  return false;
}

Result<NodePtr> InStorableType(NodePtr value) {
  if (value->family() == Family::kBoolean) return Cast(std::move(value), arrow::int8());
  if (value->type->Equals(WideInteger())) return Cast(std::move(value), arrow::int64());
  if (value->family() == Family::kInstant && value->type->id() != arrow::Type::TIMESTAMP)
    return Cast(std::move(value), model::TimeType(model::Calendar::kProleptic));
  if (value->family() == Family::kInterval) return CommonType(value->type, value->type).status();
  if (value->family() < Family::kList) return value;
  return InvalidArgument("each point takes one value, and this is a {}", TypeName(value->type));
}

/// A float32 keeps 0.1 as it was written, but not 20240301. Nobody has written all digits of 1 / 3.
bool LosesWrittenDigits(const Node& value, const arrow::DataType& type) {
  if (!value.value || value.is_typed || type.id() != arrow::Type::FLOAT) return false;
  const std::vector<model::Number> numbers = model::NumbersOf(value.value);
  if (numbers.empty() || !std::isfinite(numbers[0])) return false;
  const auto number = static_cast<double>(numbers[0]);
  const bool is_written = ParseNumber<double>(fmt::format("{:.15g}", number)) == number;
  const auto narrow = model::StoredAs<float>(number);
  return is_written && (!narrow || ParseNumber<double>(fmt::format("{}", *narrow)) != number);
}

/// Arithmetic on float32 stays in that type.
bool HasOverflowed(const NewValues& values) {
  if (values.after->type_id() != arrow::Type::FLOAT) return false;
  const auto& after = static_cast<const arrow::FloatArray&>(*values.after);
  const DatumView before(values.before);
  for (int64_t i = 0; i < after.length(); ++i) {
    if (std::isinf(after.Value(i)) && after.IsValid(i) && values.changed->Value(i) &&
        (values.before->IsNull(i) || !std::isinf(before.Real(i))))
      return true;
  }
  return false;
}

/// Numbers keep their type, since a variable can get a wider one.
Result<NodePtr> AsValueOf(const std::string& variable, const TypePtr& type, NodePtr value) {
  const Family family = FamilyOf(type);
  if (family == Family::kNull) return InStorableType(std::move(value));
  if (family == Family::kInstant) ARROW_RETURN_NOT_OK(TextAsTime(value, type).Value(&value));
  if (IsNumeric(family) && (IsNumeric(value->family()) || value->family() == Family::kBoolean)) {
    if (LosesWrittenDigits(*value, *type)) return Cast(std::move(value), arrow::float64());
    ARROW_ASSIGN_OR_RAISE(value, Adapt(value, type));
    return InStorableType(std::move(value));
  }
  if (family < Family::kList && (value->family() == family || value->family() == Family::kNull))
    return Cast(std::move(value), type);
  return InvalidArgument("{} is {}, and cannot be set to {}; {}", SqlName(variable), TypeName(type),
                         TypeName(value->type),
                         family == Family::kText
                             ? "write a text in single quotes, or use CAST(... AS string)"
                             : "use CAST, or set a new variable");
}

Result<NodePtr> AsAttribute(NodePtr value) {
  if (value->family() == Family::kInstant) return Cast(std::move(value), arrow::utf8());
  const Family family =
      value->family() == Family::kList ? FamilyOf(ItemType(value->type)) : value->family();
  if (IsNumeric(family) || family == Family::kText || value->family() == Family::kNull ||
      value->family() == Family::kBoolean)
    return value->family() == Family::kList ? value : InStorableType(std::move(value));
  return InvalidArgument("an attribute holds numbers or text, and this is a {}; use CAST",
                         TypeName(value->type));
}

std::vector<Dimension> WithoutOnes(std::vector<Dimension> dimensions) {
  std::erase_if(dimensions, [](const Dimension& one) { return one.size == 1; });
  return dimensions;
}

std::string SpellDimensions(const std::vector<Dimension>& dimensions) {
  std::string text;
  for (const auto& [name, size] : dimensions)
    text += fmt::format("{}{}={}", text.empty() ? "" : ", ", SqlName(name), size);
  return "(" + text + ")";
}

/// Walks the rows of one group, and cuts the blocks of points into rows.
class AssignmentWalk {
 public:
  /// `target` is null if the rows lack it.
  AssignmentWalk(Group& group, const model::Part* target, std::string_view name, Site site)
      : group_(group),
        binding_(*group.binding),
        target_(target),
        name_(name),
        site_(std::move(site)) {
    if (target == nullptr) return;
    const DatumView names(target->dim_names), sizes(target->dim_sizes);
    shapes_ = {names, DatumView(names.Items()), DatumView(sizes.Items()), sizes};
  }

  Result<std::vector<NewValues>> Run(Setter::Give give) {
    ARROW_ASSIGN_OR_RAISE(const Batch batch, group_.BatchOf(group_.rows));
    const auto admit = [this](int64_t row, const std::vector<Dimension>& grid) {
      return Admit(row, grid);
    };
    ARROW_ASSIGN_OR_RAISE(const auto walker, GridWalker::Make(*binding_.grid, batch, {}, admit));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(Block block, walker->Next(batch.length));
      if (block.length == 0) break;
      ARROW_RETURN_NOT_OK(Take(walker->BatchOf(block)));
    }
    std::vector<NewValues> all;
    for (auto& [row, pieces] : rows_) {
      if (pieces.changed.empty() || (!pieces.has_change && give == Setter::Give::kChangedRows))
        continue;
      NewValues& values = all.emplace_back(std::move(pieces.values));
      ARROW_ASSIGN_OR_RAISE(values.before, Joined(pieces.before));
      ARROW_ASSIGN_OR_RAISE(values.after, Joined(pieces.after));
      ARROW_ASSIGN_OR_RAISE(const auto changed, Joined(pieces.changed));
      values.changed = std::static_pointer_cast<arrow::BooleanArray>(changed);
      if (const Status status = MakeStorable(values); !status.ok()) {
        ARROW_RETURN_NOT_OK(group_.evaluation->Add({.site = site_, .text = status.message()},
                                                   Ranges{{row, row + 1}}));
      }
    }
    return all;
  }

 private:
  struct Shapes {
    DatumView names, name_items, size_items, sizes;
  };
  struct Pieces {
    NewValues values;
    arrow::ArrayVector before, after, changed;
    bool has_change = false;
  };

  static Result<model::ArrayPtr> Joined(const arrow::ArrayVector& pieces) {
    return pieces.size() == 1 ? pieces[0] : arrow::Concatenate(pieces);
  }

  Status MakeStorable(NewValues& values) const {
    if (HasOverflowed(values)) {
      return InvalidArgument(
          "a new value of {0} is past the range of float32; work it out with "
          "CAST({0} AS double)",
          SqlName(name_));
    }
    if (values.before->type_id() != arrow::Type::TIMESTAMP) return Status::OK();
    const Ranges all = Complement({}, values.before->length());
    ARROW_ASSIGN_OR_RAISE(values.before, AsStoredTimes(values.before, all, target_, values.row));
    return AsStoredTimes(values.after, model::TruePositions(*values.changed), target_, values.row)
        .Value(&values.after);
  }

  std::vector<Dimension> DimensionsOfTarget(int64_t row) const {
    std::vector<Dimension> own;
    const auto [first_name, end] = shapes_->names.Span(row);
    const int64_t first_size = shapes_->sizes.Span(row).first;
    own.reserve(end - first_name);
    for (int64_t i = 0; i < end - first_name; ++i) {
      own.push_back({shapes_->name_items.Text(first_name + i),
                     static_cast<int64_t>(shapes_->size_items.Integer(first_size + i))});
    }
    return own;
  }

  Result<bool> Admit(int64_t row, const std::vector<Dimension>& grid) {
    const std::vector<Dimension> own = shapes_ ? DimensionsOfTarget(row) : grid;
    if (own != grid && WithoutOnes(own) != WithoutOnes(grid)) {
      const Note note{
          .site = site_,
          .text = fmt::format("{} has the dimensions {}, but its new values or their condition "
                              "have {}; reduce those, as with nd_max or nd_any, or set a new "
                              "variable",
                              SqlName(name_), SpellDimensions(own), SpellDimensions(grid))};
      ARROW_RETURN_NOT_OK(group_.evaluation->Add(note, Ranges{{row, row + 1}}));
      return false;
    }
    NewValues& values = rows_[row].values;
    values.row = row;
    for (const auto& [name, size] : own) {
      values.dims.emplace_back(name);
      values.shape.push_back(size);
    }
    return true;
  }

  Status Take(Batch points) {
    const auto evaluate = [&](const NodePtr& node) -> Result<model::ArrayPtr> {
      ARROW_ASSIGN_OR_RAISE(const Datum values, node->Evaluate(points));
      return ToArray(values, points.length);
    };
    ARROW_ASSIGN_OR_RAISE(const auto changed, evaluate(binding_.condition));
    ARROW_ASSIGN_OR_RAISE(const auto before, evaluate(binding_.outputs[kOldValue]));
    points.wanted = changed;
    ARROW_ASSIGN_OR_RAISE(const auto after, evaluate(binding_.outputs[kNewValue]));
    for (const auto& [row, start, length] : *points.segments) {
      Pieces& pieces = rows_[row];
      pieces.before.push_back(before->Slice(start, length));
      pieces.after.push_back(after->Slice(start, length));
      pieces.changed.push_back(changed->Slice(start, length));
      pieces.has_change |=
          static_cast<const arrow::BooleanArray&>(*pieces.changed.back()).true_count() > 0;
    }
    return Status::OK();
  }

  Group& group_;
  const Binding& binding_;
  const model::Part* const target_;
  const std::string_view name_;
  const Site site_;
  std::optional<Shapes> shapes_;
  std::map<int64_t, Pieces> rows_;
};

bool SetsSomeValue(const NewValues& values) {
  return !Intersection(model::TruePositions(*values.changed), model::ValidPositions(*values.after))
              .empty();
}

}  // namespace

class Setter::Plan {
 public:
  Plan(Texts texts, SchemaPtr schema) : texts(std::move(texts)), program(std::move(schema)) {}

  Status Make() {
    const bool at_points = !texts.variable.empty();
    ARROW_ASSIGN_OR_RAISE(value, Add(texts.expression, at_points));
    if (!at_points) {
      return program.Finish(
          [this](Binder& binder, Binding& binding) { return BindAttribute(binder, binding); });
    }
    if (!Trimmed(texts.where).empty()) ARROW_RETURN_NOT_OK(Add(texts.where, true).Value(&where_));
    if (!program.names().FindColumn(texts.variable).empty()) {
      const bool is_time = SpellsTime(value->syntax) || value->syntax.IsCall("date_trunc");
      const Use use = is_time ? Use::kTimes : Use::kValues;
      ARROW_RETURN_NOT_OK(Add(SqlIdentifier(texts.variable), true, use).Value(&target_));
    }
    return program.Finish(
        [this](Binder& binder, Binding& binding) { return BindValues(binder, binding); });
  }

  /// Its number among the subjects, if these rows have it.
  std::optional<size_t> Target(const Scope& scope) const {
    if (target_ == nullptr || scope.FormOf(target_->syntax).kind != Form::Kind::kVariable)
      return std::nullopt;
    return scope.subjects().IndexOf(target_->syntax);
  }

  const Texts texts;
  Program program;
  const Statement* value = nullptr;
  std::vector<std::string> point_inputs;
  bool uses_whole_arrays = false;

 private:
  using Use = model::Subject::Use;

  Result<const Statement*> Add(const std::string& text, bool at_points, Use use = Use::kValues) {
    ARROW_ASSIGN_OR_RAISE(Syntax syntax, ParseSyntax(text));
    FindInputs(syntax);
    return program.Add(std::move(syntax), std::make_shared<std::string>(text), at_points, use);
  }

  void FindInputs(const Syntax& syntax) {
    if (syntax.kind == Syntax::Kind::kName) {
      point_inputs.push_back(syntax.text);
    } else if (syntax.IsPath()) {
      const Syntax& parent = syntax.children[0];
      uses_whole_arrays |= parent.kind == Syntax::Kind::kName &&
                           parent.text != model::kGlobalAttrs && syntax.text != model::kDimNames;
    } else if (ReductionOf(syntax)) {
      uses_whole_arrays = true;
    } else {
      for (const Syntax& child : syntax.children) FindInputs(child);
    }
  }

  Status BindAttribute(Binder& binder, Binding& binding) const {
    binder.SetText(value->site);
    ARROW_ASSIGN_OR_RAISE(const NodePtr bound, binder.Value(value->syntax, true));
    const Result<NodePtr> output = AsAttribute(bound);
    binding.outputs = {output.ok() ? Located(*output, value->site)
                                   : binder.Refuse(value->syntax, output.status())};
    return Status::OK();
  }

  Result<NodePtr> OldValue(Binder& binder, bool is_measured, GridBuilder& grid) const {
    if (!Target(binder.scope())) return NullConstant(arrow::null());
    binder.SetText(target_->site);
    return binder.Value(target_->syntax, is_measured, &grid);
  }

  /// Leaves the condition as it is if the value does not suit the variable.
  Status Assign(NodePtr after, const NodePtr& measured, NodePtr before, Binding& binding) const {
    ARROW_ASSIGN_OR_RAISE(after, AsValueOf(texts.variable, before->type, std::move(after)));
    if (before->family() == Family::kNull) before = NullConstant(after->type);
    ARROW_ASSIGN_OR_RAISE(NodePtr differs, measured->is_null() ? IsDistinct(before, after)
                                                               : IsDistinct(measured, after));
    ARROW_ASSIGN_OR_RAISE(NodePtr changes,
                          And({binding.condition, Located(differs, value->site)}, Outcome::kTrue));
    ARROW_ASSIGN_OR_RAISE(binding.condition, Is(std::move(changes), true));
    binding.outputs = {Located(std::move(after), value->site), std::move(before)};
    return Status::OK();
  }

  Status BindValues(Binder& binder, Binding& binding) const {
    GridBuilder grid(binding.scope, {.text_number = UINT32_MAX});
    binding.condition = BooleanConstant(true);
    if (where_ != nullptr) {
      binder.SetText(where_->site);
      ARROW_ASSIGN_OR_RAISE(binding.condition,
                            binder.Condition(where_->syntax, Outcome::kTrue, &grid));
    }
    binder.SetText(value->site);
    ARROW_ASSIGN_OR_RAISE(const NodePtr after, binder.Value(value->syntax, true, &grid));
    // A bare number means one thing only if the variable has the same units in all rows.
    ARROW_ASSIGN_OR_RAISE(const NodePtr measured,
                          OldValue(binder, after->value && IsNumeric(after->family()), grid));
    ARROW_ASSIGN_OR_RAISE(const NodePtr before, OldValue(binder, false, grid));
    if (const Status status = Assign(after, measured, before, binding); !status.ok()) {
      binder.SetText(value->site);
      const NodePtr refusal = binder.Refuse(value->syntax, status);
      ARROW_ASSIGN_OR_RAISE(binding.condition, Is(binding.condition, true));
      binding.outputs = {refusal, refusal};
    }
    binding.grid = binder.FinishGrid(grid);
    const std::optional<size_t> target = Target(binding.scope);
    if (!target && !texts.is_for_all_rows && !binder.VariesByPoint(value->syntax))
      binding.gate = BooleanConstant(false);
    // Among variables of one rank, the last gives a grid the order of its dimensions.
    std::ranges::stable_partition(binding.grid->variables, [&](const Grid::Variable& variable) {
      return variable.subject != target;
    });
    return Status::OK();
  }

  const Statement* where_ = nullptr;
  const Statement* target_ = nullptr;
};

Result<Setter> Setter::Make(const Texts& texts, SchemaPtr schema, bool allows_unknown) {
  const auto plan = std::make_shared<Plan>(texts, std::move(schema));
  if (allows_unknown) plan->program.names().AllowUnknown();
  ARROW_RETURN_NOT_OK(plan->Make());
  Setter setter;
  setter.plan_ = plan;
  return setter;
}

const std::vector<ColumnPath>& Setter::columns() const {
  return plan_->program.columns(Depth::kValues);
}

const std::vector<std::string>& Setter::point_inputs() const { return plan_->point_inputs; }

bool Setter::uses_whole_arrays() const { return plan_->uses_whole_arrays; }

Result<std::vector<NewValues>> Setter::SetValues(const model::StoredRows& rows, Give give,
                                                 Notes& notes, const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kValues, &notes, stop));
  std::vector<NewValues> all;
  for (Group& group : groups) {
    ARROW_ASSIGN_OR_RAISE(group.rows, group.Where(group.binding->gate, group.rows));
    if (group.rows.empty()) continue;
    const Scope& scope = group.binding->scope;
    const std::optional<size_t> target = plan_->Target(scope);
    AssignmentWalk walk(group, target ? &group.parts[*target] : nullptr, plan_->texts.variable,
                        plan_->value->site);
    ARROW_ASSIGN_OR_RAISE(std::vector<NewValues> some, walk.Run(give));
    const bool lacks_name = LacksSomeName(plan_->value->syntax, scope);
    for (NewValues& values : some) {
      if (lacks_name && !SetsSomeValue(values)) {
        if (give == Give::kChangedRows) continue;
        ARROW_ASSIGN_OR_RAISE(const auto none, model::MaskOf({}, values.changed->length()));
        values.changed = std::static_pointer_cast<arrow::BooleanArray>(none);
      }
      all.push_back(std::move(values));
    }
  }
  return all;
}

Result<std::vector<NewAttributes>> Setter::SetAttribute(const model::StoredRows& rows,
                                                        RangeSpan wanted, Notes& notes,
                                                        const arrow::StopToken& stop) const {
  ARROW_ASSIGN_OR_RAISE(auto groups, plan_->program.Split(rows, Depth::kValues, &notes, stop));
  std::vector<NewAttributes> all;
  for (Group& group : groups) {
    const Node& output = *group.binding->outputs[kNewValue];
    NewAttributes some{Intersection(group.rows, wanted), {}, output.value && !output.is_typed};
    if (some.rows.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const Batch batch, group.BatchOf(some.rows));
    ARROW_ASSIGN_OR_RAISE(some.values, output.Evaluate(batch));
    if (LacksSomeName(plan_->value->syntax, group.binding->scope)) {
      ARROW_ASSIGN_OR_RAISE(const auto values, ToArray(some.values, batch.length));
      some.rows = Intersection(some.rows, model::ValidPositions(*values));
    }
    all.push_back(std::move(some));
  }
  return all;
}

}  // namespace lance_nd::sql
