#include "sql/query/grouping.h"

#include <algorithm>
#include <utility>

#include <arrow/record_batch.h>

#include "sql/binding/binder.h"
#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/masks.h"
#include "sql/grid/point_columns.h"

namespace lance_nd::sql {
namespace {

using arrow::compute::SortOrder;

bool IsSameSyntax(const Syntax& a, const Syntax& b) {
  return a.kind == b.kind && a.text == b.text &&
         std::ranges::equal(a.children, b.children, IsSameSyntax);
}

Syntax OfGroup(size_t column, uint32_t offset) {
  return {.kind = Syntax::Kind::kOfGroup, .offset = offset, .text = std::to_string(column)};
}

Syntax MovedTo(Syntax syntax, uint32_t offset) {
  syntax.offset = offset;
  for (Syntax& child : syntax.children) child = MovedTo(std::move(child), offset);
  return syntax;
}

/// Whether it asks about a row itself, and so cannot be worked out from keys and aggregates.
bool NeedsRow(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::kName || syntax.kind == Syntax::Kind::kField ||
         ReductionOf(syntax) || syntax.IsCall("in_units") || syntax.IsCall("is_decoded");
}

Role RoleOf(Aggregate aggregate) {
  if (aggregate == Aggregate::kCount) return Role::kCounted;
  return aggregate == Aggregate::kMin || aggregate == Aggregate::kMax ? Role::kCompared
                                                                      : Role::kSummed;
}

}  // namespace

class Grouping::Builder {
 public:
  Builder(const QueryRequest& request, model::Names& names) : request_(request), names_(names) {}

  Result<Grouping> Build() {
    for (const QueryKey& key : request_.group_by) ARROW_RETURN_NOT_OK(AddKey(key));
    made_.num_keys_ = made_.inputs_.size();
    for (const QueryItem& item : request_.selected) ARROW_RETURN_NOT_OK(AddOutput(item));
    made_.num_selected_ = made_.outputs_.size();
    for (const QueryKey& key : request_.order_by) {
      sees_aliases_ = !key.selected;
      ARROW_RETURN_NOT_OK(AddOutput(key.item));
      OrderByLastOutput(key.is_descending);
    }
    for (size_t i = 0; i < made_.num_keys_; ++i) {
      made_.outputs_.push_back({OfGroup(i, 0)});
      OrderByLastOutput(false);
    }
    FindInputsOfCalls();
    return std::move(made_);
  }

 private:
  void OrderByLastOutput(bool is_descending) {
    made_.order_.emplace_back(static_cast<int>(made_.outputs_.size() - 1),
                              is_descending ? SortOrder::Descending : SortOrder::Ascending);
  }

  size_t AddExpression(const Syntax& syntax, const QueryItem& whole) {
    std::vector<QueryItem>& all = made_.expressions_;
    const auto is_same = [&](const QueryItem& item) { return IsSameSyntax(item.syntax, syntax); };
    const size_t index = std::ranges::find_if(all, is_same) - all.begin();
    if (index == all.size()) all.push_back({syntax, whole.site, whole.name, whole.expression});
    return index;
  }

  Status AddKey(const QueryKey& key) {
    const QueryItem& item = key.item;
    if (HasAggregate(item.syntax)) {
      return item.site.At(item.syntax.offset)
          .Locate(InvalidArgument("points cannot be grouped by an aggregate; to sort the groups "
                                  "by it, use --order-by"));
    }
    if (key.is_descending) {
      return InvalidArgument(
          "--group-by takes no DESC; write --group-by \"{0}\" --order-by \"{0} DESC\"",
          Printable(item.expression));
    }
    // So the keys have the same numbers as expressions and as inputs.
    const size_t expression = AddExpression(item.syntax, item);
    if (expression == made_.inputs_.size()) made_.inputs_.push_back({expression, Role::kGroupKey});
    return Status::OK();
  }

  Status AddOutput(const QueryItem& item) {
    ARROW_ASSIGN_OR_RAISE(Syntax syntax, Rewrite(item.syntax, item));
    made_.outputs_.push_back({std::move(syntax), item.site, item.name, item.expression});
    return Status::OK();
  }

  /// Puts the columns of the groups in the places of the keys and aggregates.
  Result<Syntax> Rewrite(const Syntax& syntax, const QueryItem& whole) {
    for (size_t i = 0; i < made_.num_keys_; ++i) {
      const Syntax& key = made_.expressions_[i].syntax;
      if (!IsConstant(key) && IsSameSyntax(syntax, key)) return OfGroup(i, syntax.offset);
    }
    if (const auto aggregate = AggregateOf(syntax)) return AddCall(*aggregate, syntax, whole);
    if (const auto alias = sees_aliases_ ? request_.FindAlias(syntax, names_) : std::nullopt)
      return MovedTo(made_.outputs_[*alias].syntax, syntax.offset);
    if (NeedsRow(syntax)) return RefuseUngrouped(syntax, whole);
    if (syntax.kind == Syntax::Kind::kCall && !IsPlaceCall(syntax))
      ARROW_RETURN_NOT_OK(whole.site.At(syntax.offset).Locate(FindFunction(syntax.text).status()));
    Syntax rewritten{
        syntax.kind, syntax.quoted, syntax.runs_on, syntax.height, syntax.offset, syntax.text,
        {},          syntax.origin};
    for (const Syntax& child : syntax.children) {
      ARROW_ASSIGN_OR_RAISE(rewritten.children.emplace_back(), Rewrite(child, whole));
    }
    return rewritten;
  }

  Result<Syntax> AddCall(Aggregate aggregate, const Syntax& syntax, const QueryItem& whole) {
    const bool counts_all = aggregate == Aggregate::kCount && syntax.children.empty();
    if (syntax.children.size() != 1 && !counts_all) {
      const bool is_extreme = RoleOf(aggregate) == Role::kCompared && !syntax.children.empty();
      return whole.site.At(syntax.offset)
          .Locate(InvalidArgument("{} takes 1 argument{}", syntax.text,
                                  is_extreme ? "; least and greatest take several" : ""));
    }
    // Until `FindInputsOfCalls`, its input is the number of an expression.
    Call call{aggregate};
    if (!counts_all) call.input = AddExpression(syntax.children[0], whole);
    const size_t index = std::ranges::find(made_.calls_, call) - made_.calls_.begin();
    if (index == made_.calls_.size()) made_.calls_.push_back(call);
    return OfGroup(made_.num_keys_ + index, syntax.offset);
  }

  /// `count` comes last, since any column of its argument will do but a key, which may not have a
  /// cell for each point.
  void FindInputsOfCalls() {
    std::vector<Input>& inputs = made_.inputs_;
    for (const bool counts : {false, true}) {
      for (Call& call : made_.calls_) {
        if (!call.input || (call.aggregate == Aggregate::kCount) != counts) continue;
        const Input wanted{*call.input, RoleOf(call.aggregate)};
        const auto serves = [&](const Input& input) {
          return input.expression == wanted.expression &&
                 (counts ? input.role != Role::kGroupKey : input.role == wanted.role);
        };
        call.input = std::ranges::find_if(inputs, serves) - inputs.begin();
        if (call.input == inputs.size()) inputs.push_back(wanted);
      }
    }
  }

  Status RefuseUngrouped(const Syntax& term, const QueryItem& whole) {
    const Site site = whole.site.At(term.offset);
    if (HasAggregate(term)) {
      return site.Locate(InvalidArgument(
          "{0} takes no aggregate; put it inside the aggregate, as in max({0}(...))",
          Printable(term.text)));
    }
    std::string spelling = term.text + "(...)";
    if (term.kind != Syntax::Kind::kCall) {
      ARROW_ASSIGN_OR_RAISE(const auto reference, Resolve(term, whole.site, names_, true));
      spelling = reference.spelling;
    }
    const std::string key = HasAggregate(whole.syntax) ? spelling : Printable(whole.expression);
    return site.Locate(InvalidArgument(
        "{0} is neither grouped nor inside an aggregate, so a group has no one value of it; add "
        "--group-by \"{1}\", or write an aggregate such as min({1})",
        spelling, key));
  }

  const QueryRequest& request_;
  model::Names& names_;
  Grouping made_;
  bool sees_aliases_ = false;
};

Result<Grouping> Grouping::Make(const QueryRequest& request, model::Names& names) {
  return Builder(request, names).Build();
}

Result<Nodes> Grouping::BindOutputs(const Nodes& columns) const {
  const Subjects none;
  Scope scope(none, {});
  Binder binder(scope, false);
  binder.SetGroupColumns(columns);
  Nodes nodes;
  for (const QueryItem& output : outputs_) {
    binder.SetText(output.site);
    ARROW_ASSIGN_OR_RAISE(NodePtr values, binder.Value(output.syntax, false));
    if (!binder.findings().errors.empty()) return binder.findings().errors.begin()->second;
    const Result<NodePtr> node = nodes.size() < num_selected_
                                     ? AsOutput(std::move(values), output.expression)
                                     : AsOrderKey(std::move(values));
    ARROW_RETURN_NOT_OK(binder.SiteOf(output.syntax).Locate(node.status()));
    nodes.push_back(Located(*node, binder.SiteOf(output.syntax)));
  }
  return nodes;
}

Result<std::shared_ptr<arrow::Table>> Grouping::Finish(const arrow::Table& groups) const {
  Nodes columns;
  for (const auto& field : groups.fields()) columns.push_back(sql::Input(field->type(), true));
  ARROW_ASSIGN_OR_RAISE(const Nodes outputs, BindOutputs(columns));
  arrow::FieldVector fields;
  for (size_t i = 0; i < outputs.size(); ++i)
    fields.push_back(arrow::field(outputs_[i].name, outputs[i]->type));
  const auto schema = arrow::schema(std::move(fields));
  arrow::RecordBatchVector batches;
  for (const auto& some : arrow::TableBatchReader(groups)) {
    ARROW_RETURN_NOT_OK(some);
    const int64_t length = (*some)->num_rows();
    NodeValues known;
    for (size_t i = 0; i < columns.size(); ++i)
      known.emplace(columns[i].get(), (*some)->column(static_cast<int>(i)));
    arrow::ArrayVector arrays;
    for (const NodePtr& output : outputs) {
      ARROW_ASSIGN_OR_RAISE(const Datum values, output->Evaluate({length, &known}));
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), ToArray(values, length));
    }
    batches.push_back(arrow::RecordBatch::Make(schema, length, std::move(arrays)));
  }
  return arrow::Table::FromRecordBatches(schema, batches);
}

Result<NodePtr> AsGroupInput(NodePtr values, Role role) {
  const Family family = values->family();
  if (family == Family::kNull) return values;
  if (role == Role::kCounted) {
    ARROW_ASSIGN_OR_RAISE(NodePtr is_null, IsNull(std::move(values)));
    return Case({std::move(is_null), NullConstant(arrow::boolean()), BooleanConstant(true)});
  }
  if (values->type->id() == arrow::Type::HALF_FLOAT)
    ARROW_RETURN_NOT_OK(Cast(values, arrow::float32()).Value(&values));
  if (role == Role::kSummed) {
    if (family == Family::kFloat) return values;
    if (family > Family::kText) {
      return InvalidArgument("sum, avg and stddev need numbers, not {}{}", TypeName(values->type),
                             IsTemporal(family) ? "; min and max take times too" : "");
    }
    ARROW_ASSIGN_OR_RAISE(values, Cast(values, arrow::float64()));
    return NanAsNull(std::move(values));
  }
  if (family >= Family::kList) return InvalidArgument("a {} has no order", TypeName(values->type));
  // Acero tells keys apart by their bits. Adding zero turns -0.0 into 0.0.
  if (role == Role::kGroupKey && family == Family::kFloat)
    return Arithmetic('+', std::move(values), Constant(Datum(0.0F).scalar()));
  return WithoutPadding(std::move(values));
}

Result<TypePtr> GroupInputType(const TypePtr& a, const TypePtr& b, Role role) {
  const bool are_times = FamilyOf(a) == Family::kInstant && FamilyOf(b) == Family::kInstant;
  // As texts, numbers and times have another least and greatest.
  const bool needs_own_order = role == Role::kCompared && !are_times;
  return needs_own_order || (are_times && model::CalendarOf(*a) != model::CalendarOf(*b))
             ? CommonType(a, b)
             : ColumnType(a, b);
}

}  // namespace lance_nd::sql
