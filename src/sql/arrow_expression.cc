#include <algorithm>
#include <optional>
#include <utility>

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/expression.h>

#include "sql/compiled.h"
#include "sql/limits.h"
#include "sql/logic.h"
#include "sql/scope.h"
#include "sql/source.h"

namespace lance_nd::sql {
namespace {

namespace compute = arrow::compute;
using compute::Expression;

bool IsCall(const Expression& expression, std::string_view function, size_t arity) {
  const Expression::Call* call = expression.call();
  return call != nullptr && call->function_name == function && call->arguments.size() == arity;
}

Status TooDeep() {
  return InvalidArgument("the expression is nested more than {} levels deep", kMaxNesting);
}

/// Arrow evaluates each term. The logic between terms is ours, so that a long chain needs no deep
/// recursion and each term can cover siblings.
class ExpressionBinder {
 public:
  explicit ExpressionBinder(const arrow::Schema& schema)
      : schema_(schema), scope_(schema, Scope::Types::kStored) {}

  Result<NodePtr> Condition(const Expression& expression, int depth) {
    if (depth > kMaxNesting) return TooDeep();
    if (IsCall(expression, "invert", 1)) {
      ARROW_ASSIGN_OR_RAISE(NodePtr operand, Condition(expression.call()->arguments[0], depth + 1));
      return Not(std::move(operand));
    }
    const bool is_and = IsCall(expression, "and_kleene", 2);
    if (!is_and && !IsCall(expression, "or_kleene", 2)) {
      return scope_.Cover([&] { return Term(expression, depth); });
    }
    Nodes conditions;
    for (std::vector<const Expression*> pending = {&expression}; !pending.empty();) {
      const Expression& next = *pending.back();
      pending.pop_back();
      if (IsCall(next, expression.call()->function_name, 2)) {
        pending.insert(pending.end(), {&next.call()->arguments[1], next.call()->arguments.data()});
      } else {
        ARROW_ASSIGN_OR_RAISE(conditions.emplace_back(), Condition(next, depth + 1));
      }
    }
    return is_and ? And(std::move(conditions)) : Or(std::move(conditions));
  }

 private:
  Result<NodePtr> Term(const Expression& expression, int depth) {
    Nodes inputs;
    ARROW_ASSIGN_OR_RAISE(const Expression flat, Flatten(expression, depth, inputs));
    arrow::FieldVector fields;
    for (const NodePtr& input : inputs) fields.push_back(arrow::field("input", input->type));
    ARROW_RETURN_NOT_OK(LoadArrowFunctions());
    const Result<Expression> bound = flat.Bind(arrow::Schema(std::move(fields)));
    if (!bound.ok()) return InvalidArgument("{}", Printable(bound.status().message()));
    if (!bound->IsScalarExpression()) return InvalidArgument("the expression must work row by row");
    const auto execute = [term = *bound](const std::vector<Datum>& values, const Batch& batch) {
      auto result =
          compute::ExecuteScalarExpression(term, compute::ExecBatch(values, batch.length));
      if (result.status().IsInvalid()) {
        result = InvalidArgument("{}", Printable(result.status().message()));
      }
      return result;
    };
    ARROW_ASSIGN_OR_RAISE(NodePtr term,
                          Apply(bound->type()->GetSharedPtr(), std::move(inputs), execute));
    return AsCondition(std::move(term));
  }

  /// Replaces each reference with the position of a node in `inputs`.
  Result<Expression> Flatten(const Expression& expression, int depth, Nodes& inputs) {
    if (depth > kMaxNesting) return TooDeep();
    const auto input = [&](NodePtr node) {
      inputs.push_back(std::move(node));
      return compute::field_ref(static_cast<int>(inputs.size()) - 1);
    };
    if (expression.literal() != nullptr) return expression;
    ARROW_ASSIGN_OR_RAISE(Fields fields, Resolve(expression, depth));
    if (!fields.empty()) {
      ARROW_ASSIGN_OR_RAISE(const Field field, scope_.ChooseDecoded(fields));
      if (field.type->id() != arrow::Type::STRUCT) return input(scope_.Column(field));
      return InvalidArgument("{} is a struct; refer to one of its fields", field.address);
    }
    const Expression::Call* call = expression.call();
    if (call == nullptr) return InvalidArgument("the expression is empty");
    if (IsCall(expression, "is_null", 1) || IsCall(expression, "is_valid", 1)) {
      ARROW_ASSIGN_OR_RAISE(fields, Resolve(call->arguments[0], depth));
      // Arrow can be told to count NaN as null.
      const auto may_be_nan = [](const Field& f) { return FamilyOf(f.type) == Family::kFloat; };
      if (!fields.empty() && std::ranges::none_of(fields, may_be_nan)) {
        ARROW_ASSIGN_OR_RAISE(NodePtr present, scope_.AnyPresent(fields));
        const Expression test = input(std::move(present));
        return call->function_name == "is_null" ? compute::not_(test) : test;
      }
    }
    std::vector<Expression> arguments;
    for (const Expression& argument : call->arguments) {
      ARROW_ASSIGN_OR_RAISE(arguments.emplace_back(), Flatten(argument, depth + 1, inputs));
    }
    return compute::call(call->function_name, std::move(arguments), call->options);
  }

  /// Nothing if `expression` is not a reference.
  Result<Fields> Resolve(const Expression& expression, int depth) {
    if (depth > kMaxNesting) return TooDeep();
    if (expression.field_ref() != nullptr) return Follow({}, *expression.field_ref());
    if (!IsCall(expression, "struct_field", 1)) return Fields{};
    const Expression::Call& call = *expression.call();
    const auto* options = dynamic_cast<const compute::StructFieldOptions*>(call.options.get());
    ARROW_ASSIGN_OR_RAISE(Fields parents, Resolve(call.arguments[0], depth + 1));
    if (options == nullptr || parents.empty()) return Fields{};
    return Follow(std::move(parents), options->field_ref);
  }

  /// No `fields` stands for the schema.
  Result<Fields> Follow(Fields fields, const arrow::FieldRef& reference) {
    if (const std::string* name = reference.name()) {
      return fields.empty() ? scope_.names().Column(*name) : scope_.names().Child(fields, *name);
    }
    if (reference.IsNested()) {
      for (const arrow::FieldRef& step : *reference.nested_refs()) {
        ARROW_ASSIGN_OR_RAISE(fields, Follow(std::move(fields), step));
      }
      return fields;
    }
    for (const int index : reference.field_path()->indices()) {
      const auto& children = fields.empty() ? schema_.fields() : fields[0].type->fields();
      if (index < 0 || index >= children.size()) {
        return InvalidArgument("there is no field number {}", index);
      }
      const arrow::FieldRef name(children[index]->name());
      ARROW_ASSIGN_OR_RAISE(fields, Follow(std::move(fields), name));
    }
    return fields;
  }

  const arrow::Schema& schema_;
  Scope scope_;
};

}  // namespace

Result<std::shared_ptr<const Predicate>> Bind(const Expression& expression,
                                              const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(NodePtr condition, ExpressionBinder(schema).Condition(expression, 1));
  return MakePredicate(std::move(condition));
}

}  // namespace lance_nd::sql
