#include "maintenance/edit/row/dataset_rows.h"

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>

#include "model/columns.h"
#include "model/values/types.h"
#include "sql/functions/casts.h"

namespace lance_nd::edit {
namespace {

arrow::FieldVector FieldsOf(const std::vector<Attribute>& attrs) {
  arrow::FieldVector fields;
  for (const auto& [name, value] : attrs) fields.push_back(arrow::field(name, value->type));
  return fields;
}

std::shared_ptr<arrow::Field> ColumnOf(const Variable& variable) {
  const auto child = [](std::string_view name, const model::TypePtr& type) {
    return arrow::field(std::string(name), type);
  };
  const auto type =
      arrow::struct_({child(model::kValues, arrow::list(variable.values->type())),
                      child(model::kDimNames, arrow::list(arrow::utf8())),
                      child(model::kDimSizes, arrow::list(arrow::uint32())),
                      child(model::kAttrs, arrow::struct_(FieldsOf(variable.attrs)))});
  return arrow::field(
      variable.name, type,
      arrow::key_value_metadata(
          {std::string(model::kExtensionNameKey), std::string(model::kRawKey)},
          {std::string(model::kVariableExtension), variable.raw ? "true" : "false"}));
}

model::ScalarPtr ValueAmong(const std::vector<Attribute>& attrs, std::string_view name) {
  const Attribute* found = Find(attrs, name);
  return found == nullptr ? nullptr : found->value;
}

model::ArrayPtr ListInCell(const Variable& variable, std::string_view name) {
  if (name == model::kValues) return variable.values;
  if (name == model::kDimSizes) {
    return std::make_shared<arrow::UInt32Array>(std::ssize(variable.shape),
                                                arrow::Buffer::FromVector(std::vector<uint32_t>(
                                                    variable.shape.begin(), variable.shape.end())));
  }
  arrow::StringBuilder names;
  const bool is_built = name == model::kDimNames && names.AppendValues(variable.dims).ok();
  return is_built ? names.Finish().ValueOr(nullptr) : nullptr;
}

// Arrow would copy the items.
Result<model::ArrayPtr> AsArrayOfOne(const arrow::Scalar& value) {
  if (value.type->id() != arrow::Type::LIST) return arrow::MakeArrayFromScalar(value, 1);
  const model::ArrayPtr& items = static_cast<const arrow::ListScalar&>(value).value;
  const std::vector<int32_t> offsets = {0, static_cast<int32_t>(items->length())};
  return std::make_shared<arrow::ListArray>(value.type, 1, arrow::Buffer::FromVector(offsets),
                                            items);
}

}  // namespace

std::shared_ptr<const arrow::Schema> DatasetRows::Schema() const {
  arrow::FieldVector attrs = FieldsOf(row_.attrs);
  attrs.push_back(arrow::field(std::string(model::kEncodingAttribute), arrow::utf8()));
  arrow::FieldVector columns;
  for (const Variable& variable : row_.variables) {
    if (!model::IsReservedName(variable.name)) columns.push_back(ColumnOf(variable));
  }
  columns.push_back(arrow::field(std::string(model::kGlobalAttrs), arrow::struct_(attrs)));
  return arrow::schema(std::move(columns));
}

std::string DatasetRows::Signature() const {
  std::string text;
  const auto add = [&](const std::string& name, const arrow::DataType& type) {
    text.append(name).append(1, '\0').append(type.fingerprint()).append(1, '\0');
  };
  for (const auto& [name, value] : row_.attrs) add(name, *value->type);
  for (const Variable& variable : row_.variables) {
    text += variable.raw ? '\1' : '\2';
    add(variable.name, *variable.values->type());
    for (const auto& [name, value] : variable.attrs) add(name, *value->type);
  }
  return text;
}

model::ScalarPtr DatasetRows::ValueAt(const model::ColumnPath& path) const {
  if (path.size() == 2 && path[0] == model::kGlobalAttrs) {
    if (path[1] != model::kEncodingAttribute) return ValueAmong(row_.attrs, path[1]);
    return std::make_shared<arrow::StringScalar>(
        std::make_shared<arrow::Buffer>(std::string_view(row_.encoding)));
  }
  const Variable* variable = Find(row_.variables, path[0]);
  if (variable == nullptr || path.size() < 2) return nullptr;
  if (path.size() == 3 && path[1] == model::kAttrs) return ValueAmong(variable->attrs, path[2]);
  const model::ArrayPtr items = ListInCell(*variable, path[1]);
  return items ? std::make_shared<arrow::ListScalar>(items) : nullptr;
}

Result<arrow::ArrayVector> DatasetRows::Read(std::span<const model::ColumnPath> paths,
                                             RangeSpan positions) const {
  arrow::ArrayVector arrays;
  for (const model::ColumnPath& path : paths) {
    ARROW_ASSIGN_OR_RAISE(const model::ArrayPtr one, AsArrayOfOne(*ValueAt(path)));
    ARROW_ASSIGN_OR_RAISE(const auto working, sql::Convert(one, model::WorkingType(one->type())));
    arrays.push_back(working.make_array()->Slice(0, Count(positions)));
  }
  return arrays;
}

}  // namespace lance_nd::edit
