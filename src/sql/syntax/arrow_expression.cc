#include "sql/syntax/arrow_expression.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/expression.h>
#include <arrow/compute/registry.h>

#include "sql/binding/scope.h"
#include "sql/functions/casts.h"
#include "sql/limits.h"

namespace lance_nd::sql {
namespace {

namespace compute = arrow::compute;
using compute::Expression;

/// A function of Arrow's, and what it is in SQL.
struct Counterpart {
  std::string_view function;
  /// 0 for any number.
  size_t arity;
  Syntax::Kind kind;
  std::string_view text;
};

constexpr Counterpart kCounterparts[] = {
    {"equal", 2, Syntax::Kind::kCompare, "="},
    {"not_equal", 2, Syntax::Kind::kCompare, "!="},
    {"less", 2, Syntax::Kind::kCompare, "<"},
    {"less_equal", 2, Syntax::Kind::kCompare, "<="},
    {"greater", 2, Syntax::Kind::kCompare, ">"},
    {"greater_equal", 2, Syntax::Kind::kCompare, ">="},
    {"add", 2, Syntax::Kind::kArithmetic, "+"},
    {"subtract", 2, Syntax::Kind::kArithmetic, "-"},
    {"multiply", 2, Syntax::Kind::kArithmetic, "*"},
    {"divide", 2, Syntax::Kind::kArithmetic, "/"},
    {"invert", 1, Syntax::Kind::kNot, ""},
    {"is_null", 1, Syntax::Kind::kIsNull, ""},
    {"if_else", 3, Syntax::Kind::kCaseOf, ""},
    {"is_nan", 1, Syntax::Kind::kCall, "isnan"},
    {"abs", 1, Syntax::Kind::kCall, "abs"},
    {"coalesce", 0, Syntax::Kind::kCall, "coalesce"},
};

bool IsCallOf(const Expression& expression, std::string_view function, size_t arity) {
  const Expression::Call* call = expression.call();
  return call != nullptr && call->function_name == function && call->arguments.size() == arity;
}

class Translator {
 public:
  Translator(const arrow::Schema& schema, model::Names& names) : schema_(schema), names_(names) {}

  Result<Syntax> Translate(const Expression& expression, int depth) {
    if (depth > kMaxNesting) {
      return InvalidArgument("the expression is nested more than {} levels deep", kMaxNesting);
    }
    if (const Datum* literal = expression.literal()) return Literal(*literal);
    if (expression.field_ref() != nullptr) return Follow(std::nullopt, *expression.field_ref());
    if (expression.call() == nullptr) return InvalidArgument("the expression is empty");
    if (IsCallOf(expression, "and_kleene", 2) || IsCallOf(expression, "or_kleene", 2)) {
      return Chain(expression, depth);
    }
    std::vector<Syntax> arguments;
    for (const Expression& argument : expression.call()->arguments) {
      ARROW_ASSIGN_OR_RAISE(arguments.emplace_back(), Translate(argument, depth + 1));
    }
    return Call(expression, std::move(arguments));
  }

 private:
  using enum Syntax::Kind;

  /// Each part gets a place of its own, by which refusals tell terms apart.
  template <typename... Children>
  Syntax Make(Syntax::Kind kind, std::string_view text, Children... children) {
    Syntax syntax{.kind = kind, .offset = ++parts_, .text = std::string(text)};
    (syntax.children.push_back(std::move(children)), ...);
    return syntax;
  }

  Result<Syntax> Literal(const Datum& value) {
    if (!value.is_scalar()) return InvalidArgument("a literal must be one value");
    if (value.scalar()->is_valid && FamilyOf(model::WorkingType(value.type())) == Family::kText) {
      return Make(kString, value.scalar()->ToString());
    }
    Syntax syntax = Make(kValue, "");
    syntax.origin = std::make_shared<Expression>(value);
    return syntax;
  }

  /// Without recursion, so that it may be long.
  Result<Syntax> Chain(const Expression& expression, int depth) {
    const std::string& function = expression.call()->function_name;
    Syntax chain = Make(function == "and_kleene" ? kAnd : kOr, "");
    for (std::vector<const Expression*> pending = {&expression}; !pending.empty();) {
      const Expression& next = *pending.back();
      pending.pop_back();
      if (IsCallOf(next, function, 2)) {
        pending.insert(pending.end(), {&next.call()->arguments[1], next.call()->arguments.data()});
      } else {
        ARROW_ASSIGN_OR_RAISE(chain.children.emplace_back(), Translate(next, depth + 1));
      }
    }
    return chain;
  }

  Result<Syntax> Call(const Expression& expression, std::vector<Syntax> arguments) {
    const Expression::Call& call = *expression.call();
    std::string_view function = call.function_name;
    if (function.ends_with("_checked")) function.remove_suffix(std::string_view("_checked").size());
    if (arguments.size() == 1) {
      const auto* field = dynamic_cast<const compute::StructFieldOptions*>(call.options.get());
      const auto* set = dynamic_cast<const compute::SetLookupOptions*>(call.options.get());
      if (field != nullptr && arguments[0].IsPath()) return Follow(arguments[0], field->field_ref);
      if (set != nullptr && function == "is_in") return IsIn(std::move(arguments[0]), *set);
      if (function == "is_valid") return Make(kNot, "", Make(kIsNull, "", std::move(arguments[0])));
      for (const char* part : {"year", "quarter", "month", "day", "hour", "minute", "second"}) {
        if (function == part) return Make(kCall, "date_part", Make(kString, part), arguments[0]);
      }
    }
    const auto* known = std::ranges::find(kCounterparts, function, &Counterpart::function);
    const bool is_known =
        known != std::end(kCounterparts) && (known->arity == 0 || known->arity == arguments.size());
    if (is_known && known->kind == kCaseOf) {
      return Make(kCaseOf, "", std::move(arguments[0]), Make(kBoolean, "true"),
                  std::move(arguments[1]), Make(kBoolean, "false"), std::move(arguments[2]),
                  Make(kNull, ""));
    }
    Syntax syntax = is_known ? Make(known->kind, known->text) : Make(kArrowCall, function);
    if (!is_known) {
      // A name that Arrow lacks can only be one of SQL's, such as nd_max.
      ARROW_RETURN_NOT_OK(LoadArrowFunctions());
      if (!compute::GetFunctionRegistry()->GetFunction(call.function_name).ok()) {
        syntax = Make(kCall, call.function_name);
      }
    }
    syntax.children = std::move(arguments);
    syntax.origin = std::make_shared<Expression>(expression);
    return syntax;
  }

  Result<Syntax> IsIn(Syntax subject, const compute::SetLookupOptions& options) {
    if (!options.value_set.is_arraylike()) return InvalidArgument("is_in needs an array of values");
    Syntax in = Make(kIn, "", subject);
    Syntax any = Make(kOr, "");
    for (const auto& chunk : options.value_set.chunks()) {
      for (int64_t i = 0; i < chunk->length(); ++i) {
        if (chunk->IsNull(i)) continue;
        ARROW_ASSIGN_OR_RAISE(const auto item, chunk->GetScalar(i));
        ARROW_ASSIGN_OR_RAISE(in.children.emplace_back(), Literal(item));
      }
    }
    any.children.push_back(in.children.size() > 1 ? std::move(in) : Make(kBoolean, "false"));
    if (options.value_set.null_count() > 0 &&
        options.GetNullMatchingBehavior() == compute::SetLookupOptions::MATCH) {
      any.children.push_back(Make(kIsNull, "", std::move(subject)));
    }
    return any;
  }

  /// No `path` stands for the schema.
  Result<Syntax> Follow(std::optional<Syntax> path, const arrow::FieldRef& reference) {
    if (const std::string* name = reference.name()) {
      Syntax step = path ? Make(kField, *name, *std::move(path)) : Make(kName, *name);
      step.quoted = true;
      ARROW_RETURN_NOT_OK(Resolve(step, {}, names_, true));
      return step;
    }
    for (size_t i = 0; reference.IsNested() && i < reference.nested_refs()->size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(path, Follow(std::move(path), (*reference.nested_refs())[i]));
    }
    for (size_t i = 0; reference.IsFieldPath() && i < reference.field_path()->indices().size();
         ++i) {
      const int index = reference.field_path()->indices()[i];
      ARROW_ASSIGN_OR_RAISE(const arrow::FieldVector fields, FieldsBelow(path));
      if (index < 0 || index >= std::ssize(fields)) {
        return InvalidArgument("there is no field number {}", index);
      }
      ARROW_ASSIGN_OR_RAISE(path, Follow(std::move(path), fields[index]->name()));
    }
    if (!path) return InvalidArgument("the expression refers to no field");
    return *std::move(path);
  }

  Result<arrow::FieldVector> FieldsBelow(const std::optional<Syntax>& path) {
    if (!path) return schema_.fields();
    ARROW_ASSIGN_OR_RAISE(const model::Reference reference, Resolve(*path, {}, names_, true));
    return reference.fields.empty() ? arrow::FieldVector() : reference.fields[0].type->fields();
  }

  const arrow::Schema& schema_;
  model::Names& names_;
  uint32_t parts_ = 0;
};

Result<Datum> Execute(const Expression& call, std::vector<Datum> values, const Batch& batch) {
  for (Datum& value : values) {
    if (batch.wanted.is_scalar()) break;
    ARROW_ASSIGN_OR_RAISE(
        value, CallArrow("if_else", {batch.wanted, value, arrow::MakeNullScalar(value.type())}));
  }
  auto result = compute::ExecuteScalarExpression(call, compute::ExecBatch(values, batch.length));
  if (result.status().IsInvalid())
    return InvalidArgument("{}", Printable(result.status().message()));
  ARROW_RETURN_NOT_OK(result);
  return Convert(*result, model::WorkingType(result->type()));
}

}  // namespace

Result<Syntax> SyntaxOf(const Expression& expression, const arrow::Schema& schema,
                        model::Names& names) {
  return Translator(schema, names).Translate(expression, 1);
}

Result<NodePtr> CallInArrow(const Expression& origin, Nodes arguments) {
  std::vector<Expression> references;
  arrow::FieldVector fields;
  Nodes inputs;
  for (NodePtr& argument : arguments) {
    if (argument->family() == Family::kNull) return argument;
    if (model::CalendarOf(*argument->type) != model::Calendar::kProleptic) {
      ARROW_ASSIGN_OR_RAISE(argument, Cast(argument, model::TimeType(model::Calendar::kProleptic)));
    }
    references.push_back(argument->value ? compute::literal(argument->value)
                                         : compute::field_ref(static_cast<int>(inputs.size())));
    if (argument->value) continue;
    fields.push_back(arrow::field("input", argument->type));
    inputs.push_back(argument);
  }
  ARROW_RETURN_NOT_OK(LoadArrowFunctions());
  const Result<Expression> bound =
      compute::call(origin.call()->function_name, std::move(references), origin.call()->options)
          .Bind(arrow::Schema(std::move(fields)));
  if (!bound.ok()) return InvalidArgument("{}", Printable(bound.status().message()));
  if (!bound->IsScalarExpression()) return InvalidArgument("the expression must work row by row");
  return Apply(
      model::WorkingType(bound->type()->GetSharedPtr()), std::move(inputs),
      [call = *bound](const std::vector<Datum>& values, const Batch& batch) {
        return Execute(call, values, batch);
      },
      true);
}

}  // namespace lance_nd::sql
