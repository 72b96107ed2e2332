#include "sql/binder.h"

#include <algorithm>
#include <utility>

#include "sql/casts.h"
#include "sql/functions.h"
#include "sql/literals.h"
#include "sql/logic.h"
#include "sql/masks.h"
#include "sql/numbers.h"
#include "sql/source.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;

/// Within an array function: whether the value differs from point to point.
bool VariesByPoint(const Syntax& syntax) {
  if (syntax.IsPath()) return syntax.kind == Kind::kName;
  return !ReductionOf(syntax) && std::ranges::any_of(syntax.children, VariesByPoint);
}

/// Whether `syntax` gives one of the values of a variable.
bool GivesExtreme(const Syntax& syntax) {
  const std::optional<Reduction> reduction = ReductionOf(syntax);
  return reduction && IsExtreme(*reduction);
}

bool IsArithmeticOfNumbers(const Syntax& syntax) {
  return syntax.kind == Kind::kNumber ||
         (syntax.kind == Kind::kArithmetic &&
          std::ranges::all_of(syntax.children, IsArithmeticOfNumbers));
}

Status ExplainArrays(std::string_view path, std::string_view variable) {
  return InvalidArgument(
      "{0} is a whole array in each row; ask about its values, as in nd_any({1} > 5), "
      "nd_all({1} > 5) or nd_max({1}) > 5",
      path, variable);
}

/// Replaces the error of an operator that was given the values of a variable.
Result<NodePtr> ExplainIfArray(Result<NodePtr> result, const Syntax& syntax) {
  for (size_t i = 0; !result.ok() && i < syntax.children.size(); ++i) {
    const Syntax& child = syntax.children[i];
    if (child.kind == Kind::kField && child.text == "values" &&
        child.children[0].kind == Kind::kName) {
      const std::string variable = SqlName(child.children[0].text);
      return ExplainArrays(variable + ".values", variable);
    }
  }
  return result;
}

/// The values of variables are widened, since nobody means a sum of two bytes to wrap around.
Result<NodePtr> WidenForArithmetic(const NodePtr& node, const Node& other) {
  if (node->family() == Family::kInteger && other.family() == Family::kInteger &&
      node->type->byte_width() < sizeof(int64_t)) {
    return Cast(node, arrow::int64());
  }
  return WidenToMeet(node, other);
}

}  // namespace

std::optional<Reduction> ReductionOf(const Syntax& syntax) {
  return syntax.kind == Kind::kCall ? ReductionNamed(syntax.text) : std::nullopt;
}

Binder::Binder(std::string_view text, const arrow::Schema& schema)
    : text_(std::make_shared<std::string>(text)), scope_(schema, Scope::Types::kWorking) {}

Status Binder::Locate(const Status& status, const Syntax& syntax) const {
  return sql::Locate(status, *text_, syntax.offset);
}

Status Binder::Count(const Node& bound) {
  if (++bound_parts_ > kMaxBoundParts) {
    return InvalidArgument(
        "the predicate has more than {} parts, if a term is counted once for each of its siblings",
        kMaxBoundParts);
  }
  if (bound.value && !bound.is_null()) {
    const bool is_list = bound.family() == Family::kList;
    constant_bytes_ += BytesOfCells(is_list ? Cells(bound.value).Items() : Datum(bound.value));
  }
  if (constant_bytes_ <= kMaxConstantBytes) return Status::OK();
  return InvalidArgument("the constants of the predicate take more than {} MiB",
                         kMaxConstantBytes >> 20U);
}

Result<NodePtr> Binder::Condition(const Syntax& syntax) {
  return BindCondition(syntax, {.direct = true});
}

Result<NodePtr> Binder::PointCondition(const Syntax& syntax, GridBuilder& grid) {
  return BindCondition(syntax, {.in_call = true, .grid = &grid});
}

Result<NodePtr> Binder::ConstantAtPoints(const Syntax& syntax, const TypePtr& points) {
  ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(syntax, {.direct = true, .in_call = true}));
  ARROW_ASSIGN_OR_RAISE(value, NanAsNull(value));
  return AdaptToPoints(value, syntax, points);
}

Result<Fields> Binder::Resolve(const Syntax& path, bool in_call) {
  Result<Fields> fields;
  if (path.kind == Kind::kName) {
    fields = scope_.names().Column(path.text, !in_call && !path.quoted);
  } else if (path.IsPath()) {
    ARROW_ASSIGN_OR_RAISE(const Fields parents, Resolve(path.children[0], in_call));
    fields = scope_.names().Child(parents, path.text);
  } else {
    fields = InvalidArgument("only a column has fields");
  }
  return fields.ok() ? fields : Locate(fields.status(), path);
}

Result<NodePtr> Binder::BindCondition(const Syntax& syntax, Context context) {
  const auto bind = [&]() -> Result<NodePtr> {
    ARROW_ASSIGN_OR_RAISE(NodePtr node, Bind(syntax, context));
    return AsCondition(std::move(node));
  };
  const auto lift = [&](const NodePtr& node) {
    return context.grid ? context.grid->Repeat(node) : node;
  };
  // Each term is covered by itself, so that the choices of different terms do not multiply.
  Result<NodePtr> result = IsLogic(syntax) || scope_.covering() ? bind() : scope_.Cover(bind, lift);
  return result.ok() ? result : Locate(result.status(), syntax);
}

Result<NodePtr> Binder::Bind(const Syntax& syntax, Context context) {
  if (context.grid && !VariesByPoint(syntax)) {
    ARROW_ASSIGN_OR_RAISE(NodePtr in_row, Bind(syntax, {.direct = true, .in_call = true}));
    ARROW_ASSIGN_OR_RAISE(in_row, NanAsNull(in_row));
    return context.grid->Repeat(std::move(in_row));
  }
  Result<NodePtr> result = BindKind(syntax, context);
  if (result.ok() && context.grid && !syntax.IsPath()) result = NanAsNull(*result);
  ARROW_RETURN_NOT_OK(Locate(result.ok() ? Count(**result) : result.status(), syntax));
  return Located(*std::move(result), text_, syntax.offset);
}

Result<NodePtr> Binder::BindKind(const Syntax& syntax, Context context) {
  switch (syntax.kind) {
    case Kind::kName:
    case Kind::kField:
      return BindPath(syntax, context);
    case Kind::kAnd:
    case Kind::kOr:
    case Kind::kNot:
    case Kind::kIs:
      return BindLogic(syntax, context);
    case Kind::kIsNull:
      return BindIsNull(syntax.children[0], context);
    case Kind::kIsDistinct:
    case Kind::kCompare:
    case Kind::kIn:
    case Kind::kBetween:
      return BindComparison(syntax, context);
    case Kind::kArithmetic:
      return BindArithmetic(syntax, context);
    case Kind::kCase:
    case Kind::kCaseOf:
      return BindCase(syntax, context);
    case Kind::kCast:
    case Kind::kTryCast:
      return BindCast(syntax, context);
    case Kind::kCall:
      return BindCall(syntax, context);
    default:
      return BindLiteral(syntax);
  }
}

Result<Nodes> Binder::BindChildren(const Syntax& syntax, Context context) {
  Nodes nodes(syntax.children.size());
  for (size_t i = 0; i < nodes.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(nodes[i], Bind(syntax.children[i], context.Inner()));
  }
  return nodes;
}

Result<NodePtr> Binder::BindLogic(const Syntax& syntax, Context context) {
  Nodes conditions(syntax.children.size());
  for (size_t i = 0; i < conditions.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(conditions[i], BindCondition(syntax.children[i], context));
  }
  if (syntax.kind == Kind::kNot) return Not(conditions[0]);
  if (syntax.kind == Kind::kIs) return Is(conditions[0], syntax.text == "true");
  return syntax.kind == Kind::kAnd ? And(std::move(conditions)) : Or(std::move(conditions));
}

Result<NodePtr> Binder::BindPath(const Syntax& syntax, Context context) {
  ARROW_ASSIGN_OR_RAISE(const Fields siblings, Resolve(syntax, context.in_call));
  if (siblings[0].is_variable() && !context.grid) {
    return ExplainArrays(SqlName(syntax.text), SqlName(syntax.text));
  }
  ARROW_ASSIGN_OR_RAISE(const Field field, scope_.ChooseDecoded(siblings));
  if (!context.grid) return scope_.Column(field);
  if (!field.is_variable()) return InvalidArgument("{} is not a variable", field.address);
  ARROW_RETURN_NOT_OK(context.grid->Require(siblings));
  return context.grid->Value(field);
}

Result<NodePtr> Binder::BindIsNull(const Syntax& operand, Context context) {
  if (context.grid || !operand.IsPath()) {
    ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(operand, context.Inner()));
    return IsNull(std::move(value));
  }
  ARROW_ASSIGN_OR_RAISE(const Fields siblings, Resolve(operand, context.in_call));
  ARROW_ASSIGN_OR_RAISE(NodePtr present, scope_.AnyPresent(siblings));
  return Not(std::move(present));
}

Result<NodePtr> Binder::BindBesideColumn(const Syntax& syntax, const TypePtr& column) {
  if (syntax.kind != Kind::kArithmetic) {
    ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(syntax, {}));
    return syntax.kind == Kind::kNumber ? NumberAs(std::move(value), column) : value;
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr left, BindBesideColumn(syntax.children[0], column));
  ARROW_ASSIGN_OR_RAISE(NodePtr right, BindBesideColumn(syntax.children[1], column));
  Result<NodePtr> result = Arithmetic(syntax.text[0], std::move(left), std::move(right));
  if (!result.ok()) return Locate(ExplainIfArray(std::move(result), syntax).status(), syntax);
  return Located(*std::move(result), text_, syntax.offset);
}

Result<NodePtr> Binder::BindOtherSide(const Syntax& syntax, const Syntax& comparison,
                                      const TypePtr& subject, Matching matching, Context context) {
  const bool only_numbers = IsArithmeticOfNumbers(syntax);
  const bool adapts_within = comparison.kind == Kind::kIn || comparison.kind == Kind::kBetween ||
                             (only_numbers && &syntax == &comparison.children[1]);
  if (matching != Matching::kExactIntegers || syntax.kind != Kind::kArithmetic || !adapts_within) {
    ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(syntax, context.Inner()));
    if (matching == Matching::kCommonType) return value;
    if (matching == Matching::kExactIntegers) return AdaptToColumn(value, syntax, subject);
    ARROW_ASSIGN_OR_RAISE(value, NanAsNull(value));
    return AdaptToPoints(value, syntax, subject);
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr value, BindBesideColumn(syntax, subject));
  if (only_numbers && value->family() == Family::kInteger) {
    ARROW_ASSIGN_OR_RAISE(const NodePtr plain, Bind(syntax, {}));
    if (CompareCells(Cells(value->value), 0, Cells(plain->value), 0) != 0) {
      return InvalidArgument("this overflows {}, the type of the column; write out the number",
                             TypeName(subject));
    }
  }
  return value;
}

Result<NodePtr> Binder::BindComparison(const Syntax& syntax, Context context) {
  const bool is_binary = syntax.kind == Kind::kCompare || syntax.kind == Kind::kIsDistinct;
  const size_t main = is_binary && IsConstant(syntax.children[0]) ? 1 : 0;
  const Syntax& subject = syntax.children[main];
  // Lance adapts the items of IN only to a top-level column.
  const bool is_column = syntax.kind == Kind::kIn ? subject.kind == Kind::kName : subject.IsPath();
  Matching matching = Matching::kCommonType;
  if (context.direct && is_column) matching = Matching::kExactIntegers;
  if (context.grid || std::ranges::any_of(syntax.children, GivesExtreme))
    matching = Matching::kPoints;
  Nodes nodes(syntax.children.size());
  ARROW_ASSIGN_OR_RAISE(nodes[main], Bind(subject, context.Inner()));
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i == main) continue;
    const Syntax& other = syntax.children[i];
    Result<NodePtr> node = BindOtherSide(other, syntax, nodes[main]->type, matching, context);
    ARROW_RETURN_NOT_OK(Locate(std::move(node).Value(&nodes[i]), other));
  }
  if (matching == Matching::kPoints && (!context.grid || nodes[main]->value)) {
    // As in `25.1 BETWEEN nd_min(x) AND nd_max(x)`.
    const bool one_type = is_binary || nodes[1]->type->Equals(nodes.back()->type);
    ARROW_ASSIGN_OR_RAISE(nodes[main], NanAsNull(nodes[main]));
    ARROW_ASSIGN_OR_RAISE(
        nodes[main],
        AdaptToPoints(nodes[main], subject, one_type ? nodes[1 - main]->type : arrow::null()));
  }
  Result<NodePtr> result;
  if (syntax.kind == Kind::kCompare) {
    result = Compare(ComparisonOf(syntax.text), nodes[0], nodes[1], matching);
  } else if (syntax.kind == Kind::kBetween) {
    result = Between(nodes[0], nodes[1], nodes[2], matching);
  } else if (syntax.kind == Kind::kIn) {
    result = In(nodes[0], {nodes.begin() + 1, nodes.end()}, matching);
  } else if (syntax.runs_on && (nodes[1]->family() == Family::kBoolean || nodes[1]->is_null())) {
    result = InvalidArgument("put IS DISTINCT FROM and its two sides in parentheses");
  } else {
    result = IsDistinct(nodes[0], nodes[1], matching);
  }
  return ExplainIfArray(std::move(result), syntax);
}

Result<NodePtr> Binder::BindArithmetic(const Syntax& syntax, Context context) {
  ARROW_ASSIGN_OR_RAISE(const Nodes sides, BindChildren(syntax, context));
  Nodes adapted = sides;
  for (size_t i = 0; context.grid && i < 2; ++i) {
    const Node& other = *sides[1 - i];
    ARROW_ASSIGN_OR_RAISE(adapted[i], AdaptToPoints(sides[i], syntax.children[i], other.type));
    ARROW_ASSIGN_OR_RAISE(adapted[i], WidenForArithmetic(adapted[i], other));
  }
  return ExplainIfArray(Arithmetic(syntax.text[0], adapted[0], adapted[1]), syntax);
}

Result<NodePtr> Binder::BindCase(const Syntax& syntax, Context context) {
  context.in_call = true;  // Lance takes CASE only inside a call.
  ARROW_ASSIGN_OR_RAISE(Nodes nodes, BindChildren(syntax, context));
  if (syntax.kind == Kind::kCase) return Case(std::move(nodes));
  Nodes values = {nodes[0]};
  for (size_t i = 1; i + 1 < nodes.size(); i += 2) values.push_back(nodes[i]);
  // Lance has decimals where we have the wide integer, and those have one zero.
  const bool by_bits = !context.grid && std::ranges::count(values, WideInteger(), &Node::type) == 0;
  ARROW_ASSIGN_OR_RAISE(values, Unify(std::move(values)));
  const NodePtr subject = Shared(values[0]);
  nodes.erase(nodes.begin());
  for (size_t i = 1; i < values.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(nodes[2 * i - 2], by_bits ? Identical(subject, values[i])
                                                    : Compare(Comparison::kEqual, subject,
                                                              values[i], Matching::kCommonType));
  }
  return Case(std::move(nodes));
}

Result<NodePtr> Binder::BindCast(const Syntax& syntax, Context context) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, TypeFromSql(syntax.text, context.in_call));
  ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(syntax.children[0], context.Inner()));
  return Cast(std::move(value), type,
              syntax.kind == Kind::kCast ? OnFailure::kFail : OnFailure::kNull);
}

Result<NodePtr> Binder::BindCall(const Syntax& syntax, Context context) {
  if (const std::optional<Reduction> reduction = ReductionOf(syntax)) {
    return BindReduction(*reduction, syntax);
  }
  ARROW_ASSIGN_OR_RAISE(const Function* function, FindFunction(syntax.text));
  const bool is_operator = syntax.text == "-" || syntax.text == "||" ||
                           syntax.text.ends_with("like") || syntax.text == "array_element";
  context.in_call |= !is_operator;
  ARROW_ASSIGN_OR_RAISE(Nodes arguments, BindChildren(syntax, context));
  // At a point, NaN has become null by now.
  if (context.grid && syntax.text == "isnan" && arguments.size() == 1) return IsNull(arguments[0]);
  Result<NodePtr> result = Call(*function, syntax.text, std::move(arguments));
  return function->parameters.starts_with('l') ? result : ExplainIfArray(std::move(result), syntax);
}

Result<NodePtr> Binder::BindReduction(Reduction reduction, const Syntax& syntax) {
  if (syntax.children.size() != 1) return InvalidArgument("{} takes 1 argument", syntax.text);
  GridBuilder builder(scope_);
  const Syntax& argument = syntax.children[0];
  if (!VariesByPoint(argument)) {
    return InvalidArgument("{} needs the bare name of a variable, as in nd_any(TEMP > 25)",
                           syntax.text);
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr at_point, IsExtreme(reduction)
                                              ? Bind(argument, {.in_call = true, .grid = &builder})
                                              : PointCondition(argument, builder));
  ARROW_ASSIGN_OR_RAISE(Grid grid, builder.Finish());
  return Reduce(reduction, std::move(grid), std::move(at_point));
}

}  // namespace lance_nd::sql
