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

using netcdf::Coding;
using netcdf::File;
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

/// The inverse of that.
netcdf::TypeId ToTypeId(nb::handle type) {
  if (nb::isinstance<nb::int_>(type)) return netcdf::kFirstUserType + nb::cast<int>(type);
  for (netcdf::TypeId atomic = netcdf::kByte; atomic <= netcdf::kString; ++atomic) {
    if (netcdf::TypeName(atomic) == nb::cast<std::string_view>(type)) return atomic;
  }
  throw nb::value_error("NetCDF has no such type");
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

std::vector<std::string> NamesInRow(const File& file) {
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

void InitAttribute(FileAttribute* self, std::string name, nb::handle type,
                   const std::optional<nb::bytes>& value) {
  FileAttribute attr{.name = std::move(name), .type = ToTypeId(type), .literal = value.has_value()};
  if (value && attr.type == netcdf::kString) {
    netcdf::AppendPackedString(FromBytes(*value), attr.packed);
  } else if (value) {
    attr.packed = FromBytes(*value);
  }
  new (self) FileAttribute(std::move(attr));
}

void InitMember(UserType::Member* self, std::string name, nb::handle type, size_t offset,
                std::vector<int> shape) {
  new (self) UserType::Member{std::move(name), {}, ToTypeId(type), offset, std::move(shape)};
}

void InitUserType(UserType* self, std::string name, size_t size, nb::handle base,
                  std::vector<UserType::Member> members) {
  using enum UserType::Class;
  const auto kind = !base.is_none() ? kVlen : members.empty() ? kOpaque : kCompound;
  new (self) UserType{std::move(name),   0, kind, size, kind == kVlen ? ToTypeId(base) : 0,
                      std::move(members)};
}

void InitVariable(FileVariable* self, std::string name, nb::handle type, const Coding& coding,
                  std::vector<FileAttribute> attrs) {
  new (self) FileVariable{
      .name = std::move(name), .type = ToTypeId(type), .attrs = std::move(attrs), .coding = coding};
}

void InitFile(File* self, std::vector<FileAttribute> attrs, std::vector<netcdf::Dimension> dims,
              std::vector<UserType> types, std::vector<FileVariable> variables) {
  new (self)
      File{.dims = std::move(dims), .types = std::move(types), .variables = std::move(variables)};
  self->groups[0].attrs = std::move(attrs);
}

void SetStorage(FileVariable& self, std::vector<size_t> chunks,
                const std::vector<std::pair<unsigned, std::vector<unsigned>>>& filters) {
  self.storage = {.chunks = std::move(chunks)};
  for (const auto& [id, parameters] : filters) self.storage.filters.push_back({id, parameters});
}

void SetTime(Coding& self, int64_t step_ns, int64_t epoch_day, int64_t ns_into_day,
             std::string_view calendar) {
  self.time = {step_ns, netcdf::Int128{epoch_day} * netcdf::kNanosPerDay + ns_into_day};
  const auto named = model::ParseCalendar(calendar);
  if (named && IsModelCalendar(*named)) self.time->calendar = *named;
}

void BindDefinitions(nb::module_& module) {
  BindNamed<netcdf::Group>(module, "Group").def_prop_ro("attrs", FileAttributesOf<netcdf::Group>);
  BindNamed<netcdf::Dimension>(module, "Dimension")
      .def(nb::init<std::string, int, int64_t, bool>())
      .def_ro("group", &netcdf::Dimension::group)
      .def_ro("size", &netcdf::Dimension::size)
      .def_ro("unlimited", &netcdf::Dimension::unlimited);
  BindNamed<UserType::Member>(module, "Member")
      .def("__init__", InitMember)
      .def_prop_ro("type", TypeOfMember<UserType::Member, &UserType::Member::type>)
      .def_prop_ro("value", [](const UserType::Member& self) { return ToBytes(self.value); })
      .def_ro("shape", &UserType::Member::shape);
  BindNamed<UserType>(module, "UserType")
      .def("__init__", InitUserType, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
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
      .def("__init__", InitAttribute, nb::arg(), nb::arg(), nb::arg() = nb::none())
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
      .def("__init__", InitVariable)
      .def("set_storage", SetStorage)
      .def_prop_ro("type", TypeOfMember<FileVariable, &FileVariable::type>)
      .def_ro("group", &FileVariable::group)
      .def_rw("dims", &FileVariable::dims)
      .def_prop_ro("attrs", FileAttributesOf<FileVariable>)
      .def_ro("coding", &FileVariable::coding)
      .def_prop_ro("chunks", [](const FileVariable& self) { return self.storage.chunks; })
      .def_prop_ro("big_endian", [](const FileVariable& self) { return self.storage.big_endian; })
      .def_prop_ro("filters", FiltersOf);
  nb::class_<Coding>(module, "Coding")
      .def(nb::init<>())
      .def("set_time", SetTime)
      .def("set_packing",
           [](Coding& self, double scale, double offset) { self.packing = {scale, offset}; })
      .def("set_missing",
           [](Coding& self, const nb::bytes& value) { self.missing = FromBytes(value); })
      .def_prop_ro("is_packed", [](const Coding& self) { return self.packing.has_value(); })
      .def_prop_ro("has_missing", [](const Coding& self) { return self.missing.has_value(); })
      .def_prop_ro("has_fixes", [](const Coding& self) { return !self.fixes.empty(); })
      .def_ro("dtype", &Coding::dtype)
      .def_ro("bounds_of", &Coding::bounds_of)
      .def_ro("raw", &Coding::raw)
      .def_rw("joined", &Coding::joined)
      .def_prop_ro("is_time", [](const Coding& self) { return self.time.has_value(); });
}

}  // namespace

void BindRecord(nb::module_& module) {
  BindDefinitions(module);
  BindContent(module);
  nb::class_<File>(module, "File")
      .def("__init__", InitFile)
      .def_prop_ro("is_hdf5", [](const File& self) { return netcdf::IsHdf5(self.format); })
      .def_ro("raw", &File::raw)
      .def_ro("groups", &File::groups)
      .def_ro("dims", &File::dims)
      .def_ro("types", &File::types)
      .def(
          "variable", [](const File& self, size_t place) { return &self.variables.at(place); },
          nb::rv_policy::reference_internal)
      .def("group_path",
           [](const File& self, int group) { return netcdf::ToUtf8(self.GroupPath(group)); })
      .def("names_in_row", NamesInRow);
  module.attr("RECORD_VERSION") = netcdf::kRecordVersion;
  module.def("read_record", [](std::string_view text) { return Check(netcdf::ReadRecord(text)); })
      .def("write_record", netcdf::WriteRecord)
      .def("is_raw_record", netcdf::IsRawRecord)
      .def("restore_numbers", RestoreNumbers);
}

}  // namespace lance_nd::python
