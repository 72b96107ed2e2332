#include "sql/functions/functions.h"

#include <algorithm>
#include <utility>

#include "sql/functions/aggregates.h"
#include "sql/functions/casts.h"
#include "sql/functions/compare.h"
#include "sql/functions/logic.h"
#include "sql/functions/times.h"

namespace lance_nd::sql {
namespace {

Result<NodePtr> NullIf(const Nodes& arguments) {
  if (arguments[0]->family() == Family::kList) return InvalidArgument("nullif does not take lists");
  const NodePtr value = Shared(arguments[0]);
  ARROW_ASSIGN_OR_RAISE(NodePtr equal, Compare(Comparison::kEqual, value, arguments[1]));
  return Case({std::move(equal), NullConstant(value->type), value});
}

Result<NodePtr> Extreme(const Nodes& arguments, int direction) {
  ARROW_ASSIGN_OR_RAISE(const Nodes values, Unify(arguments));
  if (values[0]->family() == Family::kList) return InvalidArgument("lists have no order");
  return Map(values[0]->type, values,
             [direction](Views in, int64_t row, CellWriter& out) {
               const DatumView* best = in.data();
               for (const DatumView& next : in) {
                 if (next.IsNull(row)) continue;
                 if (best->IsNull(row) || CompareCells(next, row, *best, row) * direction > 0) {
                   best = &next;
                 }
               }
               out.Copy(*best, row);
             },
             {.sees_nulls = true});
}

constexpr Function kGeneralFunctions[] = {
    {"coalesce", "a*", [](const Nodes& arguments) { return Coalesce(arguments); }},
    {"nullif", "aa", NullIf, true},
    {"greatest", "a*", [](const Nodes& arguments) { return Extreme(arguments, 1); }},
    {"least", "a*", [](const Nodes& arguments) { return Extreme(arguments, -1); }},
};

struct Parameter {
  char letter;
  std::string_view description;
  Family family;
  /// The type that a NULL takes.
  TypePtr type;
};

Result<NodePtr> Pass(NodePtr argument, char letter, std::string_view function) {
  if (letter == 'a') return argument;
  const Parameter parameters[] = {
      {'t', "text", Family::kText, arrow::utf8()},
      {'i', "an integer", Family::kInteger, arrow::int64()},
      {'n', "a number", Family::kFloat, arrow::float64()},
      {'l', "a list", Family::kList, arrow::list(arrow::null())},
      {'d', "a time", Family::kInstant, arrow::timestamp(arrow::TimeUnit::NANO)}};
  const Parameter& parameter = *std::ranges::find(parameters, letter, &Parameter::letter);
  const Family family = argument->family();
  if (family == Family::kNull) return NullConstant(parameter.type);
  if (letter == 'n') return AsNumber(argument, function);
  // Files disagree on whether an id is a number, a date is text, or one value is a list.
  if (!argument->value && letter == 't' && IsNumeric(family)) return NumberAsText(argument);
  if (!argument->value && letter == 'l' && family < Family::kList) return AsList(argument);
  if (letter == 'd' && family == Family::kText) {
    return CastToTime(argument, model::TimeType(model::Calendar::kProleptic), false,
                      argument->value ? OnFailure::kFail : OnFailure::kNull);
  }
  if (family != parameter.family) {
    return InvalidArgument("{} needs {}, not {}", function, parameter.description,
                           TypeName(argument->type));
  }
  return letter == 'i' ? Cast(std::move(argument), parameter.type) : argument;
}

/// For functions that people know from other engines.
std::string WayAround(std::string_view name) {
  constexpr std::string_view kPartsOfDates[] = {"year", "month", "day", "hour"};
  if (std::ranges::count(kPartsOfDates, name) > 0)
    return fmt::format("; write date_part('{}', time)", name);
  if (name == "median" || name.starts_with("quantile") || name.starts_with("percentile"))
    return "; DuckDB and Polars have it, and can read Table.points";
  return "";
}

}  // namespace

Result<const Function*> FindFunction(std::string_view name) {
  std::vector<std::string_view> known = {"nd_any", "nd_all",     "nd_count",   "nd_min",
                                         "nd_max", "in_units",   "is_decoded", "now",
                                         "within", "distance_km"};
  for (const std::span<const Function> group :
       {std::span<const Function>(kGeneralFunctions), TextFunctions(), ListFunctions(),
        NumberFunctions(), TimeFunctions()}) {
    for (const Function& function : group) {
      for (std::string_view rest = function.names; !rest.empty();) {
        known.push_back(rest.substr(0, rest.find(' ')));
        if (known.back() == name) return &function;
        rest.remove_prefix(std::min(rest.size(), known.back().size() + 1));
      }
    }
  }
  if (AggregateNamed(name)) {
    const bool has_twin = name == "min" || name == "max" || name == "count";
    return InvalidArgument(
        "{} is an aggregate over the points of all rows, so it stands only in a query's --select "
        "or --order-by, and not inside another{}",
        name, has_twin ? fmt::format("; did you mean nd_{}, which is for one row?", name) : "");
  }
  // Not `mean`, which is only another name for `avg`.
  known.insert(known.end(), {"count", "sum", "avg", "min", "max", "stddev"});
  const std::string way_out = WayAround(name);
  return InvalidArgument("the function {} is not supported{}", Printable(name),
                         way_out.empty() ? DidYouMean(name, known) : way_out);
}

Result<NodePtr> Call(const Function& function, std::string_view name, Nodes arguments) {
  const bool repeats = function.parameters.ends_with('*');
  const std::string letters =
      AsciiToLower(function.parameters.substr(0, function.parameters.find('*')));
  const size_t required =
      std::ranges::count_if(function.parameters, [](char c) { return c >= 'a'; });
  if (arguments.size() < required || (!repeats && arguments.size() > letters.size())) {
    const std::string most = repeats                     ? " or more"
                             : letters.size() > required ? fmt::format(" to {}", letters.size())
                                                         : "";
    return InvalidArgument("{} takes {}{} argument{}, not {}", name, required, most,
                           required == 1 && most.empty() ? "" : "s", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const char letter = letters[std::min(i, letters.size() - 1)];
    ARROW_ASSIGN_OR_RAISE(arguments[i], Pass(arguments[i], letter, name));
  }
  return function.bind(arguments);
}

Result<std::string> ConstantText(const NodePtr& argument, std::string_view what) {
  if (!argument->value || argument->is_null()) {
    return InvalidArgument("{} must be a text literal", what);
  }
  return std::string(DatumView(argument->value).Text(0));
}

}  // namespace lance_nd::sql
