#include "sql/grid/point_columns.h"

#include <utility>

#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/masks.h"
#include "sql/functions/times.h"

namespace lance_nd::sql {

Result<NodePtr> AsOutput(NodePtr values, std::string_view spelling) {
  using model::Calendar;
  if (values->family() == Family::kInterval) return CommonType(values->type, values->type).status();
  const bool is_list = values->family() == Family::kList;
  const Calendar calendar = model::CalendarOf(is_list ? *ItemType(values->type) : *values->type);
  if (calendar == Calendar::kProleptic) return values;
  if (is_list) return InvalidArgument("a {} cannot be selected", TypeName(values->type));
  const auto convert = [calendar, name = Printable(spelling)](Views in, int64_t i,
                                                              CellWriter& out) {
    if (const auto instant = SameFields(InstantAt(in[0], i), calendar, Calendar::kProleptic)) {
      return out.Integer(*instant / NanosPerTick(in[0].type()));
    }
    out.Refuse(fmt::format(
        "{0} has the date {1} of the {2} calendar, which a timestamp cannot hold; select "
        "CAST({0} AS string), or parts such as date_part('month', {0})",
        name, FormatDate(CivilTimeAt(in[0], i).date), CalendarName(calendar)));
  };
  return Map(model::TimeType(Calendar::kProleptic), {std::move(values)}, convert,
             {.fallible = true});
}

Result<NodePtr> AsOrderKey(NodePtr values) {
  if (values->family() >= Family::kList) {
    return InvalidArgument("a {} has no order", TypeName(values->type));
  }
  if (values->family() != Family::kInstant) return WithoutPadding(std::move(values));
  return Cast(std::move(values), model::TimeType(model::Calendar::kAnyDate));
}

Result<TypePtr> ColumnType(const TypePtr& a, const TypePtr& b) {
  const Family first = FamilyOf(a);
  const Family second = FamilyOf(b);
  if (first == Family::kNull || a->Equals(b)) return b;
  if (first > second) return ColumnType(b, a);
  if (second == Family::kList) {
    const TypePtr& item = first == Family::kList ? ItemType(a) : a;
    return ColumnType(item, ItemType(b)).Map([](const TypePtr& type) { return arrow::list(type); });
  }
  if (first == Family::kBoolean && IsNumeric(second)) return CommonType(arrow::int8(), b);
  if (first == Family::kText && second == Family::kBytes) return b;
  if (first == Family::kInstant && second == first)
    return model::TimeType(model::Calendar::kProleptic);
  if (second == Family::kText || (first == Family::kText && second == Family::kInstant)) {
    return arrow::utf8();
  }
  return CommonType(a, b);
}

Result<NodePtr> InColumnType(NodePtr values, const TypePtr& type) {
  if (values->family() == Family::kNull || values->type->Equals(type)) return Cast(values, type);
  if (FamilyOf(type) == Family::kList) {
    if (values->family() != Family::kList) ARROW_RETURN_NOT_OK(AsList(values).Value(&values));
    return ChangeItems(values,
                       [&](const NodePtr& item) { return InColumnType(item, ItemType(type)); });
  }
  const bool is_text = FamilyOf(type) == Family::kText || FamilyOf(type) == Family::kBytes;
  if (is_text && values->family() != Family::kText) {
    ARROW_ASSIGN_OR_RAISE(values, NumberAsText(values));
  }
  return Cast(std::move(values), type);
}

}  // namespace lance_nd::sql
