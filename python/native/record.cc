// The typed encoding record, and the way back. Names cross as text, even those that are no UTF-8.

#include "model/record/record.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include "bindings.h"
#include "calls.h"
#include "model/record/packed.h"
#include "model/record/restore_numbers.h"
#include "model/record/text.h"

namespace lance_nd::python {
namespace {

using netcdf::FileAttribute;
using netcdf::FileVariable;
using netcdf::UserType;

template <typename Named>
nb::class_<Named> BindNamed(nb::module_& module, const char* name) {
  nb::class_<Named> type(module, name);
  return type.def_prop_ro("name", [](const Named& self) { return netcdf::ToUtf8(self.name); });
}

/// The name of an atomic type, or a place in `File.types`.
template <typename Owner, netcdf::TypeId Owner::* kMember>
nb::object TypeOfMember(const Owner& owner) {
  const netcdf::TypeId type = owner.*kMember;
  return type < netcdf::kFirstUserType ? nb::cast(netcdf::TypeName(type))
                                       : nb::int_(type - netcdf::kFirstUserType);
}

/// Most are text that the row holds under the same name. They cross as that name, which is faster.
template <typename Owner>
nb::list FileAttributesOf(const Owner& owner) {
  nb::list attrs;
  for (const FileAttribute& attr : owner.attrs) {
    const bool is_plain = attr.type == netcdf::kChar && !attr.literal && attr.row_name.empty() &&
                          attr.name != "_FillValue";
    attrs.append(is_plain ? nb::cast(netcdf::ToUtf8(attr.name)) : nb::cast(attr));
  }
  return attrs;
}

std::vector<std::string> NamesInRow(const netcdf::File& file) {
  std::vector<std::string> names;
  names.reserve(file.variables.size());
  for (const FileVariable& one : file.variables)
    names.push_back(netcdf::ToUtf8(file.NameInRow(one)));
  return names;
}

std::vector<std::string> StringsOf(const FileAttribute& attr) {
  std::vector<std::string> strings;
  for (netcdf::PackedReader reader(attr.packed); !reader.done();) {
    strings.push_back(netcdf::ToUtf8(reader.String().value_or("")));
  }
  return strings;
}

std::map<unsigned, std::vector<unsigned>> FiltersOf(const FileVariable& variable) {
  std::map<unsigned, std::vector<unsigned>> filters;
  for (const auto& [id, parameters] : variable.storage.filters) filters[id] = parameters;
  return filters;
}

/// The numbers that export would store for these values.
Array RestoreNumbers(nb::handle values, const FileVariable& variable) {
  if (!netcdf::IsNumber(variable.type)) throw nb::type_error("the form is not of numbers");
  const std::shared_ptr<arrow::Array> array = ImportArray(values);
  auto packed = Check(netcdf::RestoreNumbers(*array->data(), variable.type, variable.coding));
  return {arrow::MakeArray(arrow::ArrayData::Make(
      netcdf::ArrowTypeOf(variable.type), array->length(), {nullptr, std::move(packed)}, 0))};
}

void BindDefinitions(nb::module_& module) {
  BindNamed<netcdf::Group>(module, "Group").def_prop_ro("attrs", FileAttributesOf<netcdf::Group>);
  BindNamed<netcdf::Dimension>(module, "Dimension")
      .def_ro("group", &netcdf::Dimension::group)
      .def_ro("size", &netcdf::Dimension::size)
      .def_ro("unlimited", &netcdf::Dimension::unlimited);
  BindNamed<UserType::Member>(module, "Member")
      .def_prop_ro("type", TypeOfMember<UserType::Member, &UserType::Member::type>)
      .def_prop_ro("value", [](const UserType::Member& self) { return ToBytes(self.value); })
      .def_ro("shape", &UserType::Member::shape);
  BindNamed<UserType>(module, "UserType")
      .def_prop_ro("kind",
                   [](const UserType& self) {
                     return netcdf::kClassWords[static_cast<int>(self.type_class)];
                   })
      .def_prop_ro("base", TypeOfMember<UserType, &UserType::base>)
      .def_ro("size", &UserType::size)
      .def_ro("members", &UserType::members);
}

void BindContent(nb::module_& module) {
  BindNamed<FileAttribute>(module, "FileAttribute")
      .def_prop_ro("type", TypeOfMember<FileAttribute, &FileAttribute::type>)
      .def_prop_ro("place",
                   [](const FileAttribute& self) {
                     return netcdf::kPlaceWords[static_cast<int>(self.place)];
                   })
      .def_ro("padding", &FileAttribute::padding)
      .def_ro("is_literal", &FileAttribute::literal)
      .def_prop_ro("packed", [](const FileAttribute& self) { return ToBytes(self.packed); })
      .def("strings", StringsOf)
      .def("name_in_row", [](const FileAttribute& self, const std::string& path) {
        return netcdf::ToUtf8(self.NameInRow(path));
      });
  BindNamed<FileVariable>(module, "FileVariable")
      .def_prop_ro("type", TypeOfMember<FileVariable, &FileVariable::type>)
      .def_ro("group", &FileVariable::group)
      .def_ro("dims", &FileVariable::dims)
      .def_prop_ro("attrs", FileAttributesOf<FileVariable>)
      .def_ro("coding", &FileVariable::coding)
      .def_prop_ro("chunks", [](const FileVariable& self) { return self.storage.chunks; })
      .def_prop_ro("big_endian", [](const FileVariable& self) { return self.storage.big_endian; })
      .def_prop_ro("filters", FiltersOf);
  nb::class_<netcdf::Coding>(module, "Coding")
      .def_ro("dtype", &netcdf::Coding::dtype)
      .def_ro("bounds_of", &netcdf::Coding::bounds_of)
      .def_ro("raw", &netcdf::Coding::raw)
      .def_ro("joined", &netcdf::Coding::joined)
      .def_prop_ro("is_time", [](const netcdf::Coding& self) { return self.time.has_value(); });
}

}  // namespace

void BindRecord(nb::module_& module) {
  using netcdf::File;
  BindDefinitions(module);
  BindContent(module);
  nb::class_<File>(module, "File")
      .def_prop_ro("is_hdf5", [](const File& self) { return netcdf::IsHdf5(self.format); })
      .def_ro("raw", &File::raw)
      .def_ro("groups", &File::groups)
      .def_ro("dims", &File::dims)
      .def_ro("types", &File::types)
      .def_ro("variables", &File::variables)
      .def("group_path",
           [](const File& self, int group) { return netcdf::ToUtf8(self.GroupPath(group)); })
      .def("names_in_row", NamesInRow);
  module.attr("RECORD_VERSION") = netcdf::kRecordVersion;
  module.def("read_record", [](std::string_view text) { return Check(netcdf::ReadRecord(text)); })
      .def("is_raw_record", netcdf::IsRawRecord)
      .def("restore_numbers", RestoreNumbers);
}

}  // namespace lance_nd::python
