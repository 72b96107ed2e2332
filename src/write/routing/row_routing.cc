#include "write/routing/row_routing.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>

#include "model/columns.h"

namespace lance_nd::write {
namespace {

Result<bool> Fits(const arrow::Array& values, const TypePointer& to) {
  const Status status = Cast(values, to, Rounding::kRefuse).status();
  if (KindOf(status) == ErrorKind::kSchemaMismatch) return false;
  ARROW_RETURN_NOT_OK(status);
  return true;
}

bool MayHaveLargeIntegers(const Destination& destination) {
  arrow::Type::type type = destination.type->id();
  if (type == arrow::Type::LIST) type = ItemType(destination.type)->id();
  return !destination.has_large_integers &&
         (type == arrow::Type::INT64 || type == arrow::Type::UINT64);
}

Status RouteAttribute(Router& router, Destination& owner, const Attribute& attribute,
                      std::vector<RoutedAttribute>& routed) {
  const Router::Fits fits = [&](const TypePointer& to) -> Result<bool> {
    ARROW_ASSIGN_OR_RAISE(const auto values, arrow::MakeArrayFromScalar(*attribute.value, 1));
    return Fits(*values, to);
  };
  ARROW_ASSIGN_OR_RAISE(Destination* const destination,
                        router.RouteAttribute(owner, attribute.name, attribute.value->type, fits));
  routed.push_back({destination, attribute.value});
  return Status::OK();
}

Result<RoutedVariable> RouteVariable(Router& router, const Variable& variable) {
  const Router::Fits fits = [&](const TypePointer& to) { return Fits(*variable.values, to); };
  ARROW_ASSIGN_OR_RAISE(
      Destination* const destination,
      router.RouteVariable(variable.name, variable.raw, variable.values->type(), fits));
  if (MayHaveLargeIntegers(*destination))
    destination->has_large_integers = HasLargeIntegers(*variable.values->data());
  RoutedVariable routed{destination, &variable, variable.values};
  routed.attrs.reserve(variable.attrs.size());
  for (const Attribute& attribute : variable.attrs) {
    ARROW_RETURN_NOT_OK(RouteAttribute(router, *destination, attribute, routed.attrs));
  }
  return routed;
}

Result<RoutedRow> RouteRow(Router& router, const Dataset& dataset) {
  router.StartRow();
  RoutedRow row;
  row.variables.reserve(dataset.variables.size());
  for (const Variable& variable : dataset.variables) {
    ARROW_ASSIGN_OR_RAISE(row.variables.emplace_back(), RouteVariable(router, variable));
  }
  for (const Attribute& attribute : dataset.attrs) {
    ARROW_RETURN_NOT_OK(RouteAttribute(router, router.GlobalAttrs(), attribute, row.attrs));
  }
  if (!dataset.encoding.empty()) {
    const auto text = std::make_shared<arrow::Buffer>(std::string_view(dataset.encoding));
    const Attribute record{std::string(model::kEncodingAttribute),
                           std::make_shared<arrow::StringScalar>(text)};
    ARROW_RETURN_NOT_OK(RouteAttribute(router, router.GlobalAttrs(), record, row.attrs));
  }
  return row;
}

bool IsOfType(const TypePointer& type, const Destination& destination) {
  return type == destination.type || type->Equals(*destination.type);
}

Status ConvertAttrs(const Router& router, std::vector<RoutedAttribute>& attrs, Rounding rounding,
                    bool& is_plain) {
  for (auto& [destination, value] : attrs) {
    if (IsOfType(value->type, *destination)) continue;
    is_plain = false;
    ARROW_ASSIGN_OR_RAISE(auto values, arrow::MakeArrayFromScalar(*value, 1));
    ARROW_ASSIGN_OR_RAISE(
        values, At(fmt::format("attribute '{}'", router.PathOf(*destination).back()->name),
                   Cast(*values, destination->type, rounding)));
    ARROW_ASSIGN_OR_RAISE(value, values->GetScalar(0));
  }
  return Status::OK();
}

Status Convert(const Router& router, RoutedRow& row, Rounding rounding) {
  for (RoutedVariable& variable : row.variables) {
    ARROW_RETURN_NOT_OK(ConvertAttrs(router, variable.attrs, rounding, row.is_plain));
    if (IsOfType(variable.values->type(), *variable.destination)) continue;
    row.is_plain = false;
    ARROW_ASSIGN_OR_RAISE(variable.values,
                          At(fmt::format("variable '{}'", variable.source->name),
                             Cast(*variable.values, variable.destination->type, rounding)));
  }
  return ConvertAttrs(router, row.attrs, rounding, row.is_plain);
}

}  // namespace

Result<std::vector<RoutedRow>> RouteRows(Router& router, std::span<const Dataset* const> datasets,
                                         Rounding rounding, model::RecordCache& records) {
  std::vector<RoutedRow> rows(datasets.size());
  const auto route_all = [&]() -> Status {
    for (size_t i = 0; i < rows.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(rows[i], RouteRow(router, *datasets[i]));
      const std::string& record = datasets[i]->encoding;
      rows[i].is_plain = !record.empty() && records.Get(record)->is_plain;
    }
    ARROW_RETURN_NOT_OK(router.CheckFieldCount());
    // Only now are the types final: a later row may have widened a column.
    for (RoutedRow& row : rows) ARROW_RETURN_NOT_OK(Convert(router, row, rounding));
    return Status::OK();
  };
  router.Checkpoint();
  if (const Status status = route_all(); !status.ok()) {
    router.Rollback();
    return status;
  }
  return rows;
}

}  // namespace lance_nd::write
