#include "sql/lists.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>

#include "sql/casts.h"
#include "sql/compare.h"
#include "sql/functions.h"
#include "sql/logic.h"

namespace lance_nd::sql {
namespace {

/// The items of one list.
struct List {
  List(const Cells& lists, int64_t row) : items(lists.Items()) {
    std::tie(begin, end) = lists.Span(row);
  }

  int64_t size() const { return end - begin; }

  /// The index in `items` of the first that equals `values[i]`, or `end`. A null finds a null.
  int64_t Find(const Cells& values, int64_t i) const {
    if (!values.IsNull(i)) return items.Find(begin, end, values, i);
    int64_t index = begin;
    while (index < end && !items.IsNull(index)) ++index;
    return index;
  }

  bool Matches(int64_t index, const Cells& values, int64_t i) const {
    if (items.IsNull(index) || values.IsNull(i)) return items.IsNull(index) == values.IsNull(i);
    return CompareStrictly(items, index, values, i) == 0;
  }

  Cells items;
  int64_t begin = 0;
  int64_t end = 0;
};

Status CheckItems(const NodePtr& list) {
  const Family family = FamilyOf(ItemType(list->type));
  if (family != Family::kList && family != Family::kOther) return Status::OK();
  return InvalidArgument("a {} is not supported here", TypeName(list->type));
}

/// Makes a list and a value comparable item by item.
Result<Nodes> ListAndValue(NodePtr list, NodePtr value) {
  ARROW_RETURN_NOT_OK(CheckItems(list));
  const TypePtr item = ItemType(list->type);
  ARROW_ASSIGN_OR_RAISE(value, TextAsTime(value, item));
  ARROW_ASSIGN_OR_RAISE(const TypePtr common, CommonType(item, value->type));
  // Cells of one family compare as they are, so a long list is seldom converted.
  if (FamilyOf(item) != FamilyOf(common) || IsTemporal(FamilyOf(item))) {
    ARROW_ASSIGN_OR_RAISE(list, Cast(list, arrow::list(common)));
  }
  ARROW_ASSIGN_OR_RAISE(value, Cast(value, common));
  return Nodes{std::move(list), std::move(value)};
}

Result<NodePtr> Has(const Nodes& arguments) {
  // Lance reads a search in a literal list as IN, whose answer a null item leaves unknown.
  if (arguments[0]->value && !arguments[0]->is_null() && !arguments[1]->value) {
    const auto items = Cells(arguments[0]->value).Items().make_array();
    Nodes constants;
    for (int64_t i = 0; i < items->length(); ++i) {
      ARROW_ASSIGN_OR_RAISE(auto item, items->GetScalar(i));
      constants.push_back(Constant(std::move(item)));
    }
    if (!constants.empty()) return In(arguments[1], std::move(constants), Matching::kCommonType);
  }
  ARROW_ASSIGN_OR_RAISE(Nodes operands, ListAndValue(arguments[0], arguments[1]));
  const NodePtr& value = operands[1];
  const bool either_zero = !operands[0]->value && value->family() == Family::kFloat &&
                           value->value && !value->is_null() && Cells(value->value).Real(0) == 0;
  if (either_zero)
    operands = {operands[0], Constant(Datum(0.0).scalar()), Constant(Datum(-0.0).scalar())};
  return Map(arrow::boolean(), std::move(operands),
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const List list(in[0], row);
               const auto is_found = [&](const Cells& value) {
                 return list.Find(value, row) < list.end;
               };
               out.Boolean(std::any_of(in.begin() + 1, in.end(), is_found));
             });
}

Result<NodePtr> HasSeveral(const Nodes& arguments, bool all) {
  ARROW_ASSIGN_OR_RAISE(Nodes lists, Unify(arguments));
  ARROW_RETURN_NOT_OK(CheckItems(lists[0]));
  // Lance gives this answer even for a null list.
  if (lists[1]->value && !lists[1]->is_null() && List(Cells(lists[1]->value), 0).size() == 0) {
    return BooleanConstant(all);
  }
  return Map(arrow::boolean(), std::move(lists),
             [all](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const List list(in[0], row);
               const List wanted(in[1], row);
               for (int64_t i = wanted.begin; i < wanted.end; ++i) {
                 if ((list.Find(wanted.items, i) < list.end) != all) return out.Boolean(!all);
               }
               out.Boolean(all);
             });
}

Result<NodePtr> Position(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(Nodes operands, ListAndValue(arguments[0], arguments[1]));
  return Map(arrow::uint64(), std::move(operands),
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               if (in[0].IsNull(row)) return out.Null();
               const List list(in[0], row);
               const int64_t index = list.Find(in[1], row);
               index == list.end ? out.Null() : out.Integer(index - list.begin + 1);
             },
             {.sees_nulls = true});
}

Result<NodePtr> Element(const Nodes& arguments) {
  ARROW_RETURN_NOT_OK(CheckItems(arguments[0]));
  return Map(ItemType(arguments[0]->type), arguments,
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const List list(in[0], row);
               const Int128 position = in[1].Integer(row);
               const Int128 index = position < 0 ? list.end + position : list.begin + position - 1;
               if (index < list.begin || index >= list.end) return out.Null();
               out.Copy(list.items, static_cast<int64_t>(index));
             });
}

Result<NodePtr> Length(const Nodes& arguments) {
  ARROW_RETURN_NOT_OK(CheckItems(arguments[0]));
  return Map(arrow::uint64(), arguments,
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               if (in.size() > 1 && in[1].Integer(row) != 1) return out.Null();
               const auto [begin, end] = in[0].Span(row);
               out.Integer(end - begin);
             });
}

Result<NodePtr> Empty(const Nodes& arguments) {
  return Map(arrow::boolean(), arguments,
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const auto [begin, end] = in[0].Span(row);
               out.Boolean(begin == end);
             });
}

Result<NodePtr> ListExtreme(const Nodes& arguments, int direction) {
  ARROW_RETURN_NOT_OK(CheckItems(arguments[0]));
  return Map(ItemType(arguments[0]->type), arguments,
             [direction](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const List list(in[0], row);
               int64_t best = -1;
               for (int64_t i = list.begin; i < list.end; ++i) {
                 if (list.items.IsNull(i)) continue;
                 if (best < 0 || CompareStrictly(list.items, i, list.items, best) * direction > 0) {
                   best = i;
                 }
               }
               best < 0 ? out.Null() : out.Copy(list.items, best);
             });
}

Result<NodePtr> Join(const Nodes& arguments) {
  const Family family = FamilyOf(ItemType(arguments[0]->type));
  if (family != Family::kText && family != Family::kInteger) {
    return InvalidArgument("array_to_string needs a list of text or of integers");
  }
  return Map(arrow::utf8(), arguments,
             [family](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const List list(in[0], row);
               std::string joined;
               std::string_view separator;
               for (int64_t i = list.begin; i < list.end; ++i) {
                 if (list.items.IsNull(i)) continue;
                 joined += std::exchange(separator, in[1].Text(row));
                 joined += family == Family::kText ? std::string(list.items.Text(i))
                                                   : fmt::format("{}", list.items.Integer(i));
                 if (!out.AdmitsText(joined.size())) return;
               }
               out.Text(joined);
             });
}

Result<NodePtr> MakeList(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Nodes items, Unify(arguments));
  CellWriter writer(items.empty() ? arrow::null() : items[0]->type);
  for (const NodePtr& item : items) {
    if (!item->value || item->family() == Family::kList) {
      return InvalidArgument("the items of a list must be single literals");
    }
    writer.Copy(Cells(item->value), 0);
  }
  ARROW_ASSIGN_OR_RAISE(const Datum array, writer.Finish());
  return Constant(std::make_shared<arrow::ListScalar>(array.make_array()));
}

constexpr Function kListFunctions[] = {
    {"array_has array_contains list_has list_contains", "la", Has},
    {"array_has_any list_has_any arrays_overlap", "ll",
     [](const Nodes& arguments) { return HasSeveral(arguments, false); }},
    {"array_has_all list_has_all", "ll",
     [](const Nodes& arguments) { return HasSeveral(arguments, true); }},
    {"array_position list_position array_indexof", "la", Position},
    {"array_element list_element array_extract", "li", Element},
    {"array_length list_length", "lI", Length},
    {"cardinality", "l", Length},
    {"empty array_empty list_empty", "l", Empty},
    {"array_min", "l", [](const Nodes& arguments) { return ListExtreme(arguments, -1); }},
    {"array_max list_max", "l", [](const Nodes& arguments) { return ListExtreme(arguments, 1); }},
    {"array_to_string array_join list_to_string", "lt", Join},
    {"make_array make_list", "A*", MakeList},
};

}  // namespace

std::span<const Function> ListFunctions() { return kListFunctions; }

Result<NodePtr> ListsEqual(Nodes lists) {
  ARROW_RETURN_NOT_OK(CheckItems(lists[0]));
  return Map(arrow::boolean(), std::move(lists),
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               const List a(in[0], row);
               const List b(in[1], row);
               bool equal = a.size() == b.size();
               for (int64_t i = 0; equal && i < a.size(); ++i) {
                 equal = a.Matches(a.begin + i, b.items, b.begin + i);
               }
               out.Boolean(equal);
             });
}

}  // namespace lance_nd::sql
