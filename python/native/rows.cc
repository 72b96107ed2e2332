#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <nanobind/ndarray.h>

#include "base/limits.h"
#include "bindings.h"
#include "calls.h"
#include "lance_nd/dataset.h"
#include "model/layout.h"

namespace lance_nd::python {
namespace {

template <typename Struct>
nb::capsule NewCapsule(const char* name) {
  return nb::capsule(new Struct{}, name, [](void* pointer) noexcept {
    const std::unique_ptr<Struct> owned(static_cast<Struct*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
}

template <typename Struct>
Struct* Open(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return static_cast<Struct*>(pointer);
}

nb::tuple ExportArray(const Array& self, nb::handle /*requested_schema*/) {
  const nb::capsule schema = NewCapsule<ArrowSchema>("arrow_schema");
  const nb::capsule array = NewCapsule<ArrowArray>("arrow_array");
  Check(arrow::ExportArray(*self.array, Open<ArrowArray>(array, "arrow_array"),
                           Open<ArrowSchema>(schema, "arrow_schema")));
  return nb::make_tuple(schema, array);
}

/// The bytes of plain numbers or times, for NumPy to own. None if they must go through pyarrow.
nb::object WritableBytes(const Array& self) {
  const arrow::ArrayData& data = *self.array->data();
  const int width = data.type->byte_width();
  if (!arrow::is_primitive(data.type->id()) || width < 1 || data.length == 0 ||
      self.array->null_count() != 0 || !data.buffers[1]->is_mutable()) {
    return nb::none();
  }
  const nb::capsule owner(new Array(self),
                          [](void* array) noexcept { delete static_cast<Array*>(array); });
  return nb::ndarray<nb::numpy, uint8_t>(data.buffers[1]->mutable_data() + data.offset * width,
                                         {static_cast<size_t>(data.length * width)}, owner)
      .cast();
}

/// The four types that Python has cross as they are, and any other as an array of one item.
nb::object ToPython(const arrow::Scalar& value) {
  switch (value.type->id()) {
    case arrow::Type::STRING: {
      const std::string_view text = static_cast<const arrow::StringScalar&>(value).view();
      return nb::str(text.empty() ? "" : text.data(), text.size());
    }
    case arrow::Type::BOOL:
      return nb::bool_(static_cast<const arrow::BooleanScalar&>(value).value);
    case arrow::Type::INT64:
      return nb::int_(static_cast<const arrow::Int64Scalar&>(value).value);
    case arrow::Type::DOUBLE:
      return nb::float_(static_cast<const arrow::DoubleScalar&>(value).value);
    default:
      return nb::cast(Array{Check(arrow::MakeArrayFromScalar(value, 1))});
  }
}

std::shared_ptr<arrow::Scalar> ToScalar(nb::handle value) {
  if (nb::isinstance<nb::str>(value)) {
    return std::make_shared<arrow::StringScalar>(nb::cast<std::string>(value));
  }
  if (nb::isinstance<nb::bool_>(value)) {
    return std::make_shared<arrow::BooleanScalar>(nb::cast<bool>(value));
  }
  if (nb::isinstance<nb::int_>(value)) {
    return std::make_shared<arrow::Int64Scalar>(nb::cast<int64_t>(value));
  }
  if (nb::isinstance<nb::float_>(value)) {
    return std::make_shared<arrow::DoubleScalar>(nb::cast<double>(value));
  }
  return Check(ImportArray(value)->GetScalar(0));
}

template <typename Owner>
nb::dict AttributesOf(const Owner& owner) {
  nb::dict attrs;
  for (const Attribute& attr : owner.attrs) attrs[nb::cast(attr.name)] = ToPython(*attr.value);
  return attrs;
}

std::vector<Attribute> ToAttributes(const nb::dict& source) {
  std::vector<Attribute> attrs;
  for (const auto& [name, value] : source) {
    attrs.push_back({nb::cast<std::string>(name), ToScalar(value)});
  }
  return attrs;
}

void BindLayout(nb::module_& module) {
  const auto as_key = [](std::string_view text) { return nb::bytes(text.data(), text.size()); };
  module.attr("MAX_VALUES") = limits::kValues;
  module.attr("GLOBAL_ATTRS") = model::kGlobalAttrs;
  module.attr("STATS_PREFIX") = model::kStatsPrefix;
  module.attr("SOURCE_ATTRIBUTES") =
      std::vector(std::begin(model::kSourceAttributes), std::end(model::kSourceAttributes));
  module.attr("ENCODING_ATTRIBUTE") = model::kEncodingAttribute;
  module.attr("CELL_PARTS") =
      nb::make_tuple(model::kValues, model::kDimNames, model::kDimSizes, model::kAttrs);
  module.attr("NAME_KEY") = as_key(model::kNameKey);
  module.attr("RAW_KEY") = as_key(model::kRawKey);
  module.attr("EXTENSION_NAME_KEY") = as_key(model::kExtensionNameKey);
  module.attr("VARIABLE_EXTENSION") = as_key(model::kVariableExtension);
  module.attr("GLOBAL_ATTRS_EXTENSION") = as_key(model::kGlobalAttrsExtension);
  module.attr("EXTENSION_METADATA_KEY") = as_key(model::kExtensionMetadataKey);
  module.attr("EXTENSION_METADATA") = as_key(model::kExtensionMetadata);
}

}  // namespace

std::shared_ptr<arrow::Array> ImportArray(nb::handle source) {
  const nb::object capsules = source.attr("__arrow_c_array__")();
  return Check(arrow::ImportArray(Open<ArrowArray>(capsules[1], "arrow_array"),
                                  Open<ArrowSchema>(capsules[0], "arrow_schema")));
}

std::shared_ptr<arrow::DataType> ImportType(nb::handle source) {
  const nb::object capsule = source.attr("__arrow_c_schema__")();
  return Check(arrow::ImportType(Open<ArrowSchema>(capsule, "arrow_schema")));
}

void BindRows(nb::module_& module) {
  BindLayout(module);
  nb::class_<Array>(module, "Array")
      .def("__arrow_c_array__", ExportArray, nb::arg("requested_schema") = nb::none())
      .def("writable_bytes", WritableBytes)
      .def_prop_ro("type", [](const Array& self) { return self.array->type()->ToString(); });

  nb::class_<Variable>(module, "Variable")
      .def("__init__",
           [](Variable* self, std::string name, std::vector<std::string> dims,
              std::vector<int64_t> shape, nb::handle values, const nb::dict& attrs, bool raw) {
             new (self) Variable{std::move(name),     std::move(dims),     std::move(shape),
                                 ImportArray(values), ToAttributes(attrs), raw};
           })
      .def_ro("name", &Variable::name)
      .def_ro("dims", &Variable::dims)
      .def_ro("shape", &Variable::shape)
      .def_ro("raw", &Variable::raw)
      .def_prop_ro("values", [](const Variable& self) { return Array{self.values}; })
      .def_prop_ro("attrs", AttributesOf<Variable>);

  nb::class_<Dataset>(module, "Row")
      .def("__init__",
           [](Dataset* self, const nb::dict& attrs, std::vector<Variable> variables,
              std::string record) {
             new (self) Dataset{ToAttributes(attrs), std::move(variables), std::move(record)};
           })
      .def_ro("variables", &Dataset::variables)
      .def_ro("record", &Dataset::encoding)
      .def_prop_ro("attrs", AttributesOf<Dataset>);
}

}  // namespace lance_nd::python
