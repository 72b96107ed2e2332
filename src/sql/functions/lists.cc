#include <numeric>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>

#include "model/values/values.h"
#include "sql/binding/literals.h"
#include "sql/functions/casts.h"
#include "sql/functions/compare.h"
#include "sql/functions/functions.h"
#include "sql/functions/logic.h"
#include "sql/functions/masks.h"

namespace lance_nd::sql {
namespace {

/// The items of one list.
struct List {
  List(const DatumView& lists, int64_t row) : items(lists.Items()) {
    std::tie(begin, end) = lists.Span(row);
  }

  int64_t size() const { return end - begin; }

  /// The index in `items` of the first that equals `values[i]`, or `end`.
  int64_t Find(const DatumView& values, int64_t i) const {
    return values.IsNull(i) ? end : items.Find(begin, end, values, i);
  }

  bool Matches(int64_t index, const DatumView& values, int64_t i) const {
    if (items.IsNull(index) || values.IsNull(i)) return items.IsNull(index) == values.IsNull(i);
    return CompareCells(items, index, values, i) == 0;
  }

  DatumView items;
  int64_t begin = 0;
  int64_t end = 0;
};

Status CheckItems(const NodePtr& list) {
  const Family family = FamilyOf(ItemType(list->type));
  if (family < Family::kList) return Status::OK();
  return InvalidArgument("a {} is not supported here", TypeName(list->type));
}

Result<NodePtr> Element(const Nodes& arguments) {
  ARROW_RETURN_NOT_OK(CheckItems(arguments[0]));
  return Map(ItemType(arguments[0]->type), arguments, [](Views in, int64_t row, CellWriter& out) {
    const List list(in[0], row);
    const Int128 position = in[1].Integer(row);
    const Int128 index = position < 0 ? list.end + position : list.begin + position - 1;
    if (index < list.begin || index >= list.end) return out.Null();
    out.Copy(list.items, static_cast<int64_t>(index));
  });
}

/// Gives two lists one type, as `=` would give their items.
Result<Nodes> MeetAsLists(Nodes lists) {
  for (const NodePtr& list : lists) ARROW_RETURN_NOT_OK(CheckItems(list));
  for (size_t i = 0; i < lists.size(); ++i) {
    const Family other = FamilyOf(ItemType(lists[1 - i]->type));
    const auto meet = [&](const NodePtr& item) -> Result<NodePtr> {
      if (item->family() == Family::kText && IsNumeric(other)) return TextAsNumber(item);
      const bool is_time = item->family() == Family::kInstant || item->family() == Family::kText;
      const bool has_calendar =
          model::CalendarOf(*item->type) != model::Calendar::kProleptic ||
          model::CalendarOf(*ItemType(lists[1 - i]->type)) != model::Calendar::kProleptic;
      if (!is_time || other != Family::kInstant) return WithoutPadding(item);
      if (has_calendar)
        return Cast(item, model::TimeType(model::Calendar::kAnyDate), OnFailure::kNull);
      return item->family() == Family::kText
                 ? Cast(item, ItemType(lists[1 - i]->type), OnFailure::kNull)
                 : item;
    };
    ARROW_ASSIGN_OR_RAISE(lists[i], ChangeItems(lists[i], meet));
  }
  return Unify(std::move(lists));
}

/// The position of the first item that equals `value`, from 1, or else 0. A constant meets the
/// items as it would in `=`.
Result<NodePtr> FirstEqual(NodePtr list, NodePtr value) {
  ARROW_RETURN_NOT_OK(CheckItems(list));
  if (value->is_null()) return NullConstant(arrow::uint64());
  ARROW_ASSIGN_OR_RAISE(value, Adapt(value, ItemType(list->type)));
  const Family family = FamilyOf(ItemType(list->type));
  if (IsNumeric(family) && value->family() == family) {
    // Numbers of one family compare as they are, so a long list is not converted.
  } else if (value->value) {
    ARROW_ASSIGN_OR_RAISE(list, ChangeItems(list, [&](const NodePtr& item) {
                            return Compare(Comparison::kEqual, item, value);
                          }));
    value = BooleanConstant(true);
  } else {
    ARROW_ASSIGN_OR_RAISE(value, AsList(value));
    ARROW_ASSIGN_OR_RAISE(const Nodes lists, MeetAsLists({list, value}));
    list = lists[0];
    ARROW_ASSIGN_OR_RAISE(value, Element({lists[1], Constant(Datum(int64_t{1}).scalar())}));
  }
  return Map(arrow::uint64(), {std::move(list), std::move(value)},
             [](Views in, int64_t row, CellWriter& out) {
               const List items(in[0], row);
               const int64_t index = items.Find(in[1], row);
               out.Integer(index == items.end ? 0 : index - items.begin + 1);
             });
}

Result<Nodes> ItemsOfConstant(const NodePtr& list) {
  const auto items = DatumView(list->value).Items().make_array();
  Nodes constants;
  for (int64_t i = 0; i < items->length(); ++i) {
    ARROW_ASSIGN_OR_RAISE(auto item, items->GetScalar(i));
    constants.push_back(Constant(std::move(item)));
  }
  return constants;
}

Result<NodePtr> Has(const Nodes& arguments) {
  // Lance reads a search in a literal list as IN, whose answer a null item leaves unknown.
  if (arguments[0]->value && !arguments[0]->is_null() && !arguments[1]->value) {
    ARROW_ASSIGN_OR_RAISE(Nodes constants, ItemsOfConstant(arguments[0]));
    if (!constants.empty()) return In(arguments[1], std::move(constants));
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr position, FirstEqual(arguments[0], arguments[1]));
  return Compare(Comparison::kGreater, std::move(position), Constant(Datum(0).scalar()));
}

Result<NodePtr> HasSeveral(const Nodes& arguments, bool all) {
  // Lance gives this answer even for a null list.
  if (arguments[1]->value && !arguments[1]->is_null() &&
      List(DatumView(arguments[1]->value), 0).size() == 0) {
    return BooleanConstant(all);
  }
  ARROW_ASSIGN_OR_RAISE(Nodes lists, MeetAsLists(arguments));
  return Map(arrow::boolean(), std::move(lists), [all](Views in, int64_t row, CellWriter& out) {
    const List list(in[0], row);
    const List wanted(in[1], row);
    for (int64_t i = wanted.begin; i < wanted.end; ++i) {
      if ((list.Find(wanted.items, i) < list.end) != all) return out.Boolean(!all);
    }
    out.Boolean(all);
  });
}

Result<NodePtr> Position(const Nodes& arguments) {
  ARROW_ASSIGN_OR_RAISE(NodePtr position, FirstEqual(arguments[0], arguments[1]));
  return Map(arrow::uint64(), {std::move(position)}, [](Views in, int64_t row, CellWriter& out) {
    in[0].Integer(row) == 0 ? out.Null() : out.Copy(in[0], row);
  });
}

Result<NodePtr> Length(const Nodes& arguments) {
  ARROW_RETURN_NOT_OK(CheckItems(arguments[0]));
  return Map(arrow::uint64(), arguments, [](Views in, int64_t row, CellWriter& out) {
    if (in.size() > 1 && in[1].Integer(row) != 1) return out.Null();
    const auto [begin, end] = in[0].Span(row);
    out.Integer(end - begin);
  });
}

Result<NodePtr> Empty(const Nodes& arguments) {
  return Map(arrow::boolean(), arguments, [](Views in, int64_t row, CellWriter& out) {
    const auto [begin, end] = in[0].Span(row);
    out.Boolean(begin == end);
  });
}

Result<NodePtr> ListExtreme(const Nodes& arguments, int direction) {
  ARROW_RETURN_NOT_OK(CheckItems(arguments[0]));
  return Map(ItemType(arguments[0]->type), arguments,
             [direction](Views in, int64_t row, CellWriter& out) {
               const List list(in[0], row);
               int64_t best = -1;
               for (int64_t i = list.begin; i < list.end; ++i) {
                 if (list.items.IsNull(i)) continue;
                 if (best < 0 || CompareCells(list.items, i, list.items, best) * direction > 0) {
                   best = i;
                 }
               }
               best < 0 ? out.Null() : out.Copy(list.items, best);
             });
}

Result<NodePtr> Join(const Nodes& arguments) {
  const Family family = FamilyOf(ItemType(arguments[0]->type));
  if (family != Family::kText && family != Family::kInteger && family != Family::kNull) {
    return InvalidArgument("array_to_string needs a list of text or of integers");
  }
  return Map(arrow::utf8(), arguments, [family](Views in, int64_t row, CellWriter& out) {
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
    if (!item->value || item->family() >= Family::kList) {
      return InvalidArgument("the items of a list must be single literals");
    }
    writer.Copy(DatumView(item->value), 0);
  }
  ARROW_ASSIGN_OR_RAISE(const Datum array, writer.Finish());
  return Constant(std::make_shared<arrow::ListScalar>(array.make_array()));
}

constexpr Function kListFunctions[] = {
    {"array_has array_contains list_has list_contains", "la", Has, true},
    {"array_has_any list_has_any arrays_overlap", "ll",
     [](const Nodes& arguments) { return HasSeveral(arguments, false); }, true},
    {"array_has_all list_has_all", "ll",
     [](const Nodes& arguments) { return HasSeveral(arguments, true); }, true},
    {"array_position list_position array_indexof", "la", Position, true},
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

Result<NodePtr> ChangeItems(const NodePtr& lists,
                            const std::function<Result<NodePtr>(const NodePtr&)>& change) {
  const NodePtr item = Input(ItemType(lists->type), lists->is_trimmed);
  ARROW_ASSIGN_OR_RAISE(NodePtr changed, change(item));
  if (changed == item) return lists;
  const auto kernel = [item, changed](const std::vector<Datum>& in,
                                      const Batch& batch) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const auto array, ToArray(in[0], batch.length));
    NodeValues known;
    const int64_t count = (known[item.get()] = DatumView(array).Items()).length();
    ARROW_ASSIGN_OR_RAISE(const Datum items, changed->Evaluate({count, &known}));
    ARROW_ASSIGN_OR_RAISE(const auto all, ToArray(items, count));
    return model::WithItems(*array, all);
  };
  return Apply(arrow::list(changed->type), {lists}, kernel);
}

std::span<const Function> ListFunctions() { return kListFunctions; }

Result<NodePtr> AsList(const NodePtr& value) {
  if (value->family() >= Family::kList)
    return InvalidArgument("{} is no single value", TypeName(value->type));
  const auto wrap = [](const std::vector<Datum>& in, const Batch& batch) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const auto items, ToArray(in[0], batch.length));
    std::vector<int32_t> offsets(batch.length + 1);
    std::iota(offsets.begin(), offsets.end(), 0);
    ARROW_ASSIGN_OR_RAISE(const auto valid,
                          model::MaskOf(model::ValidPositions(*items), batch.length));
    return arrow::ArrayData::Make(
        arrow::list(items->type()), batch.length,
        {valid->data()->buffers[1], arrow::Buffer::FromVector(std::move(offsets))},
        {items->data()});
  };
  return Apply(arrow::list(value->type), {value}, wrap);
}

Result<NodePtr> ListsEqual(Nodes lists) {
  ARROW_ASSIGN_OR_RAISE(lists, MeetAsLists(std::move(lists)));
  return Map(arrow::boolean(), std::move(lists), [](Views in, int64_t row, CellWriter& out) {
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
