#include "write/routing/validate.h"

#include <algorithm>
#include <unordered_map>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include "base/limits.h"
#include "base/text.h"
#include "base/wording.h"
#include "model/columns.h"
#include "model/record/parts.h"
#include "model/record/record.h"
#include "sql/evaluation/arrow_functions.h"
#include "write/routing/casts.h"

namespace lance_nd::write {
namespace {

using arrow::Type;

Status ValidateName(std::string_view what, std::string_view name) {
  if (name.empty()) return InvalidArgument("{} has no name", what);
  if (!IsUtf8(name)) return InvalidArgument("the name of {} is not UTF-8", what);
  if (name.size() <= limits::kNameBytes) return Status::OK();
  constexpr size_t kBytesShown = 40;
  return InvalidArgument("the name of {} ('{}...') has {} bytes, and the limit is {}", what,
                         Clipped(name, kBytesShown), name.size(), limits::kNameBytes);
}

// Values and attributes lie below a column and its list or struct. Arrow would walk a type by
// recursion however deep it is, so this comes before all else.
Status ValidateType(const arrow::DataType& type, int depth = 2) {
  if (depth >= limits::kNesting) {
    return InvalidArgument("its type nests more than {} deep, the limit", limits::kNesting - 2);
  }
  if (type.id() == Type::DICTIONARY) {
    return ValidateType(*static_cast<const arrow::DictionaryType&>(type).value_type(), depth + 1);
  }
  for (const auto& field : type.fields()) {
    if (type.id() == Type::STRUCT &&
        (!IsUtf8(field->name()) || field->name().size() > limits::kNameBytes)) {
      return ValidateName("a member of its type", field->name());
    }
    ARROW_RETURN_NOT_OK(ValidateType(*field->type(), depth + 1));
  }
  return Status::OK();
}

// Lance would store text that is not UTF-8, and then refuse to read it.
Status ValidateValues(const arrow::Array& values) {
  const arrow::ArrayData& data = *values.data();
  if (arrow::is_primitive(data.type->id())) return Status::OK();
  if (data.type->id() == Type::STRING && data.length > 0) {
    const auto* offsets = data.GetValues<int32_t>(1);
    const auto* text = data.GetValues<char>(2, 0);
    if (IsAscii({text + offsets[0], text + offsets[data.length]})) return Status::OK();
  }
  const Status status = values.ValidateFull();
  return status.ok() ? status : InvalidArgument("{}", status.message());
}

Status ValidateAttribute(const Attribute& attribute) {
  ARROW_RETURN_NOT_OK(ValidateName("an attribute", attribute.name));
  const arrow::Scalar* value = attribute.value.get();
  if (value == nullptr || !value->is_valid) {
    return InvalidArgument("attribute '{}' is null; leave it out", attribute.name);
  }
  if (const Status status = ValidateType(*value->type); !status.ok()) {
    return At(fmt::format("attribute '{}'", attribute.name), status);
  }
  const Type::type type = value->type->id();
  const bool is_valid =
      arrow::is_primitive(type) ||
      (type == Type::STRING ? IsUtf8(static_cast<const arrow::StringScalar*>(value)->view())
                            : value->ValidateFull().ok());
  if (is_valid) return Status::OK();
  return InvalidArgument("attribute '{}' holds text that is not UTF-8", attribute.name);
}

// The size of each dimension of a row.
using Grid = std::unordered_map<std::string_view, int64_t>;

Status ValidateShape(const Variable& variable, Grid& grid) {
  if (variable.dims.size() != variable.shape.size()) {
    return InvalidArgument("it has {} dimension names but {} sizes", variable.dims.size(),
                           variable.shape.size());
  }
  if (variable.dims.size() > limits::kRank) {
    return InvalidArgument("it has {} dimensions, and the limit is {}", variable.dims.size(),
                           limits::kRank);
  }
  for (size_t i = 0; i < variable.dims.size(); ++i) {
    const std::string& name = variable.dims[i];
    const int64_t size = variable.shape[i];
    ARROW_RETURN_NOT_OK(ValidateName("a dimension", name));
    if (std::ranges::count(variable.dims, name) > 1) {
      return InvalidArgument("it has the dimension '{}' twice; rename one", name);
    }
    if (size < 0 || size > limits::kDimensionSize) {
      return InvalidArgument("'{}' has the size {}, and sizes go from 0 to {}", name, size,
                             limits::kDimensionSize);
    }
    if (size == 1) continue;  // It broadcasts against any other size.
    if (const int64_t known = grid.try_emplace(name, size).first->second; known != size) {
      return InvalidArgument("'{}' has the size {} here and {} in another variable", name, size,
                             known);
    }
  }
  const std::optional<int64_t> count = model::CellLength(variable.shape);
  if (!count) {
    return InvalidArgument(
        "it has the shape ({}), and one row holds at most {} values; split the dataset "
        "along a dimension into several rows",
        fmt::join(variable.shape, ", "), limits::kValues);
  }
  if (count == variable.values->length()) return Status::OK();
  return InvalidArgument("its shape calls for {} values, but it has {}", *count,
                         variable.values->length());
}

Status ValidateVariable(const Variable& variable, Grid& grid) {
  if (!variable.values) return InvalidArgument("it has no values");
  ARROW_RETURN_NOT_OK(ValidateType(*variable.values->type()));
  ARROW_RETURN_NOT_OK(ValidateShape(variable, grid));
  for (const Attribute& attribute : variable.attrs) {
    ARROW_RETURN_NOT_OK(ValidateAttribute(attribute));
  }
  return ValidateValues(*variable.values);
}

// Refuses at once what the router would only after it has made all those fields.
Status ValidateWidth(const Dataset& dataset) {
  constexpr size_t kLeastFieldsOfVariable = 7;
  size_t fields = dataset.attrs.size();
  for (const Variable& variable : dataset.variables) {
    fields += kLeastFieldsOfVariable + variable.attrs.size();
  }
  if (fields <= limits::kFields) return Status::OK();
  return InvalidArgument(
      "a dataset's {} and all its attributes need {} fields or more, and the limit is {}",
      Counted(std::ssize(dataset.variables), "variable"), fields, limits::kFields);
}

// Null if the type is stored as it is.
TypePointer StoredType(const TypePointer& type) {
  const auto or_same = [](const TypePointer& inner) {
    TypePointer stored = StoredType(inner);
    return stored ? stored : inner;
  };
  switch (type->id()) {
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::BINARY_VIEW:
      return arrow::binary();
    case Type::DICTIONARY:
      return or_same(static_cast<const arrow::DictionaryType&>(*type).value_type());
    case Type::LIST:
      if (type->field(0)->nullable() && type->field(0)->name() == "item" &&
          !StoredType(type->field(0)->type())) {
        return nullptr;
      }
      [[fallthrough]];
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return arrow::list(or_same(type->field(0)->type()));
    case Type::STRUCT: {
      if (std::ranges::none_of(type->fields(),
                               [](const auto& field) { return !!StoredType(field->type()); })) {
        return nullptr;
      }
      arrow::FieldVector fields;
      for (const auto& field : type->fields()) {
        fields.push_back(field->WithType(or_same(field->type())));
      }
      return arrow::struct_(fields);
    }
    default:
      return nullptr;
  }
}

bool NeedsTurning(const std::vector<Attribute>& attrs) {
  return std::ranges::any_of(attrs,
                             [](const Attribute& one) { return !!StoredType(one.value->type); });
}

Status Turn(std::string_view name, std::shared_ptr<arrow::Array>& values) {
  const TypePointer type = StoredType(values->type());
  if (!type) return Status::OK();
  const Status status = sql::CastWithArrow(*values, type).Value(&values);
  return status.ok() ? status
                     : InvalidArgument("'{}' cannot be stored: {}", name, status.message());
}

Status Turn(std::vector<Attribute>& attrs) {
  for (Attribute& attribute : attrs) {
    ARROW_ASSIGN_OR_RAISE(auto values, arrow::MakeArrayFromScalar(*attribute.value, 1));
    ARROW_RETURN_NOT_OK(Turn(attribute.name, values));
    ARROW_ASSIGN_OR_RAISE(attribute.value, values->GetScalar(0));
  }
  return Status::OK();
}

}  // namespace

Status Validate(const Dataset& dataset) {
  ARROW_RETURN_NOT_OK(ValidateWidth(dataset));
  for (const Attribute& attribute : dataset.attrs) {
    ARROW_RETURN_NOT_OK(ValidateAttribute(attribute));
    if (attribute.name == model::kEncodingAttribute) {
      return InvalidArgument("the global attribute '{}' is reserved; rename it", attribute.name);
    }
  }
  if (!IsUtf8(dataset.encoding)) return InvalidArgument("the encoding record is not UTF-8");
  Grid grid;
  for (const Variable& variable : dataset.variables) {
    ARROW_RETURN_NOT_OK(ValidateName("a variable", variable.name));
    if (const Status status = ValidateVariable(variable, grid); !status.ok()) {
      return At(fmt::format("variable '{}'", variable.name), status);
    }
  }
  return Status::OK();
}

Status CheckDecoding(const Dataset& dataset, bool is_raw_table) {
  const bool is_raw = netcdf::IsRawRecord(dataset.encoding);
  if (dataset.encoding.empty() || is_raw == is_raw_table) return Status::OK();
  return Error(ErrorKind::kSchemaMismatch,
               "a table holds raw NetCDF values or decoded ones, never both; this row is {}",
               is_raw ? "raw" : "decoded");
}

Result<std::optional<Dataset>> Normalize(const Dataset& dataset) {
  const auto needs_turning = [](const Variable& variable) {
    return StoredType(variable.values->type()) || NeedsTurning(variable.attrs);
  };
  if (!NeedsTurning(dataset.attrs) && std::ranges::none_of(dataset.variables, needs_turning)) {
    return std::nullopt;
  }
  Dataset turned = dataset;
  ARROW_RETURN_NOT_OK(Turn(turned.attrs));
  for (Variable& variable : turned.variables) {
    ARROW_RETURN_NOT_OK(Turn(variable.name, variable.values));
    ARROW_RETURN_NOT_OK(Turn(variable.attrs));
  }
  return turned;
}

Status CheckIsNoPart(const Dataset& dataset) {
  const auto is_label = [](const Attribute& one) { return model::IsAboutParts(one.name); };
  const auto has_label = [&](const Variable& one) {
    return std::ranges::any_of(one.attrs, is_label);
  };
  if (std::ranges::none_of(dataset.attrs, is_label) &&
      std::ranges::none_of(dataset.variables, has_label))
    return Status::OK();
  return InvalidArgument(
      "the attribute '{}' marks one part of a split file, which cannot be written alone; read the "
      "row with lance-nd, which joins the parts",
      model::kPart);
}

}  // namespace lance_nd::write
