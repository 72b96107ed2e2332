#include "formats/fixtures.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <random>
#include <set>
#include <sstream>

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/cast.h>
#include <arrow/datum.h>
#include <arrow/scalar.h>

#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

/// All that libnetcdf reads, as (what, bytes) in order. It shares no code with the product.
class Facts {
 public:
  explicit Facts(const std::string& path) {
    int format = 0;
    Nc(nc_open(path.c_str(), NC_NOWRITE, &root_));
    Nc(nc_inq_format(root_, &format));
    list.emplace_back("format", std::to_string(format));
    AddGroup(root_);
    Nc(nc_close(root_));
  }

  std::vector<std::pair<std::string, std::string>> list;

 private:
  struct Field {
    nc_type type = 0;
    size_t offset = 0;
    size_t count = 1;
  };
  struct Type {
    std::string text;
    size_t size = 0;
    int kind = 0;
    nc_type base = 0;
    std::vector<Field> fields;
  };

  template <typename Inquire>
  static std::vector<int> Ids(int group, Inquire inquire) {
    int count = 0;
    Nc(inquire(group, &count, nullptr));
    std::vector<int> ids(count);
    Nc(inquire(group, &count, ids.data()));
    return ids;
  }

  const Type& TypeOf(nc_type id) {
    if (types_.contains(id)) return types_[id];
    Type type{.kind = id};
    char name[NC_MAX_NAME + 1];
    size_t members = 0;
    Nc(id <= NC_STRING
           ? nc_inq_type(root_, id, name, &type.size)
           : nc_inq_user_type(root_, id, name, &type.size, &type.base, &members, &type.kind));
    type.text = fmt::format("{} {} {}", name, type.kind, type.size);
    if (type.kind == NC_VLEN || type.kind == NC_ENUM) type.text += TypeOf(type.base).text;
    for (int i = 0; i < members; ++i) {
      if (type.kind == NC_ENUM) {
        int64_t value = 0;
        Nc(nc_inq_enum_member(root_, id, i, name, &value));
        type.text += fmt::format(" {}={}", name, value);
        continue;
      }
      Field& field = type.fields.emplace_back();
      int rank = 0;
      int shape[NC_MAX_VAR_DIMS];
      Nc(nc_inq_compound_field(root_, id, i, name, &field.offset, &field.type, &rank, shape));
      type.text += fmt::format(" {}@{}:{}", name, field.offset, TypeOf(field.type).text);
      for (int axis = 0; axis < rank; ++axis) {
        field.count *= shape[axis];
        type.text += fmt::format("[{}]", shape[axis]);
      }
    }
    return types_[id] = type;
  }

  /// Frees what the values point to.
  std::string Flatten(const Type& type, const char* memory, size_t count) {
    if (count == 0) return "";
    if (type.kind != NC_STRING && type.kind != NC_VLEN && type.kind != NC_COMPOUND) {
      return {memory, count * type.size};
    }
    std::string flat;
    for (size_t i = 0; i < count; ++i, memory += type.size) {
      if (type.kind == NC_STRING) {
        char* text = nullptr;
        std::memcpy(static_cast<void*>(&text), memory, sizeof text);
        flat += text == nullptr ? "null" : fmt::format("'{}'", text);
        nc_free_string(1, &text);
      } else if (type.kind == NC_VLEN) {
        nc_vlen_t vlen;
        std::memcpy(&vlen, memory, sizeof vlen);
        flat += std::to_string(vlen.len) +
                Flatten(TypeOf(type.base), static_cast<const char*>(vlen.p), vlen.len);
        nc_free_vlen(&vlen);
      }
      for (const Field& field : type.fields) {
        flat += Flatten(TypeOf(field.type), memory + field.offset, field.count);
      }
    }
    return flat;
  }

  void AddAttributes(int group, int variable, const std::string& owner) {
    int count = 0;
    Nc(nc_inq_varnatts(group, variable, &count));
    for (int i = 0; i < count; ++i) {
      char name[NC_MAX_NAME + 1];
      nc_type id = 0;
      size_t length = 0;
      Nc(nc_inq_attname(group, variable, i, name));
      Nc(nc_inq_att(group, variable, name, &id, &length));
      const Type& type = TypeOf(id);
      std::vector<char> memory(length * type.size + sizeof(char*));
      Nc(nc_get_att(group, variable, name, memory.data()));
      list.emplace_back(owner + ':' + name, type.text + Flatten(type, memory.data(), length));
    }
  }

  void AddVariable(int group, int variable) {
    char name[NC_MAX_NAME + 1];
    nc_type id = 0;
    int rank = 0;
    int dims[NC_MAX_VAR_DIMS];
    Nc(nc_inq_var(group, variable, name, &id, &rank, dims, nullptr));
    const Type& type = TypeOf(id);
    std::string declaration = type.text;
    size_t count = 1;
    for (int axis = 0; axis < rank; ++axis) {
      declaration += ' ' + dims_.at(dims[axis]).first;
      count *= dims_.at(dims[axis]).second;
    }
    list.emplace_back(name, declaration);
    AddAttributes(group, variable, name);
    std::vector<char> memory(count * type.size);
    if (count != 0) Nc(nc_get_var(group, variable, memory.data()));
    list.emplace_back(fmt::format("values of {}", name), Flatten(type, memory.data(), count));
  }

  void AddGroup(int group) {
    char path[1024];
    Nc(nc_inq_grpname_full(group, nullptr, path));
    list.emplace_back("group", path);
    const std::vector<int> unlimited = Ids(group, nc_inq_unlimdims);
    const auto own_dims = [](int id, int* count, int* ids) {
      return nc_inq_dimids(id, count, ids, 0);
    };
    for (const int dim : Ids(group, own_dims)) {
      char name[NC_MAX_NAME + 1];
      size_t size = 0;
      Nc(nc_inq_dim(group, dim, name, &size));
      dims_[dim] = {fmt::format("{}/{}", path, name), size};
      list.emplace_back(dims_[dim].first,
                        fmt::format("{} {}", size, std::ranges::count(unlimited, dim)));
    }
    for (const int type : Ids(group, nc_inq_typeids)) list.emplace_back("type", TypeOf(type).text);
    AddAttributes(group, NC_GLOBAL, path);
    for (const int variable : Ids(group, nc_inq_varids)) AddVariable(group, variable);
    for (const int child : Ids(group, nc_inq_grps)) AddGroup(child);
  }

  int root_ = 0;
  std::map<nc_type, Type> types_;
  std::map<int, std::pair<std::string, size_t>> dims_;
};

std::shared_ptr<arrow::DataType> Wider(const std::shared_ptr<arrow::DataType>& type) {
  if (type->id() == arrow::Type::LIST) return arrow::list(Wider(type->field(0)->type()));
  if (type->id() == arrow::Type::STRUCT) {
    arrow::FieldVector fields;
    for (const auto& field : type->fields())
      fields.push_back(field->WithType(Wider(field->type())));
    std::ranges::reverse(fields);
    return arrow::struct_(fields);
  }
  if (type->id() == arrow::Type::TIMESTAMP) {
    const bool nanos = type->Equals(arrow::timestamp(arrow::TimeUnit::NANO));
    return arrow::timestamp(nanos ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO);
  }
  if (type->id() == arrow::Type::DURATION) return arrow::duration(arrow::TimeUnit::NANO);
  return arrow::is_numeric(type->id()) || type->id() == arrow::Type::BOOL ? arrow::float64() : type;
}

/// Arrow's cast refuses what would be rounded, and those values stay as they are.
std::shared_ptr<arrow::Array> Promoted(const std::shared_ptr<arrow::Array>& values) {
  return arrow::compute::Cast(*values, Wider(values->type())).ValueOr(values);
}

void Disturb(std::vector<Attribute>& attrs, std::mt19937& random) {
  std::ranges::shuffle(attrs, random);
  for (Attribute& attr : attrs) {
    if (attr.value->type->id() == arrow::Type::STRING) continue;
    attr.value = Must(Promoted(Must(arrow::MakeArrayFromScalar(*attr.value, 1)))->GetScalar(0));
  }
}

void ExpectValid(const std::vector<Attribute>& attrs) {
  std::set<std::string> names;
  for (const Attribute& attr : attrs) {
    EXPECT_TRUE(IsUtf8(attr.name) && names.insert(attr.name).second) << attr.name;
    EXPECT_TRUE(attr.value->is_valid && attr.value->ValidateFull().ok()) << attr.name;
  }
}

void ExpectValid(const Dataset& dataset) {
  EXPECT_TRUE(IsUtf8(dataset.encoding));
  ExpectValid(dataset.attrs);
  std::set<std::string> names;
  std::map<std::string, int64_t> sizes;
  for (const Variable& variable : dataset.variables) {
    EXPECT_TRUE(IsUtf8(variable.name) && names.insert(variable.name).second) << variable.name;
    EXPECT_EQ(std::set(variable.dims.begin(), variable.dims.end()).size(), variable.shape.size());
    int64_t count = 1;
    for (size_t axis = 0; axis < variable.dims.size(); ++axis) {
      const int64_t size = variable.shape[axis];
      EXPECT_EQ(sizes.emplace(variable.dims[axis], size).first->second, size);
      count *= size;
    }
    EXPECT_EQ(variable.values->length(), count) << variable.name;
    Must(variable.values->ValidateFull());
    ExpectValid(variable.attrs);
  }
}

std::string ShowItems(const arrow::Array& values) {
  std::string text;
  for (int64_t i = 0; i < values.length(); ++i) {
    std::string item = Must(values.GetScalar(i))->ToString();
    if (values.type_id() == arrow::Type::TIMESTAMP && values.IsValid(i)) {
      item.resize(item.find_last_not_of('0') + 1);
      if (item.back() == '.') item.pop_back();
    }
    text += (i == 0 ? "" : ", ") + item;
  }
  return '[' + text + ']';
}

}  // namespace

void Nc(int code) {
  if (code != NC_NOERR) throw std::runtime_error(nc_strerror(code));
}

FileBuilder::FileBuilder(const std::string& path, int mode) {
  Nc(nc_create(path.c_str(), mode, &root_));
  group_ = root_;
}

FileBuilder::~FileBuilder() {
  const int code = nc_enddef(root_);
  EXPECT_TRUE(code == NC_NOERR || code == NC_ENOTINDEFINE) << nc_strerror(code);
  for (const Pending& pending : pending_) EXPECT_NO_THROW(Put(pending));
  EXPECT_EQ(nc_close(root_), NC_NOERR);
}

void FileBuilder::Put(const Pending& pending) {
  const auto& [group, variable, numbers, bytes] = pending;
  if (!numbers.empty()) return Nc(nc_put_var_double(group, variable, numbers.data()));
  if (bytes.empty()) return;
  nc_type type = 0;
  int rank = 0;
  int dims[NC_MAX_VAR_DIMS];
  size_t slab = 0;
  Nc(nc_inq_var(group, variable, nullptr, &type, &rank, dims, nullptr));
  Nc(nc_inq_type(group, type, nullptr, &slab));
  const std::vector<size_t> start(rank + 1);
  std::vector<size_t> count(rank + 1);
  for (int axis = 1; axis < rank; ++axis) {
    Nc(nc_inq_dimlen(group, dims[axis], &count[axis]));
    slab *= count[axis];
  }
  count[0] = bytes.size() / slab;
  Nc(nc_put_vara(group, variable, start.data(), count.data(), bytes.data()));
}

int FileBuilder::Dim(const char* name, size_t size) {
  int dim = 0;
  Nc(nc_def_dim(group_, name, size, &dim));
  return dim;
}

FileBuilder& FileBuilder::Group(const char* name) {
  Nc(nc_def_grp(group_, name, &group_));
  variable_ = NC_GLOBAL;
  return *this;
}

FileBuilder& FileBuilder::Var(const char* name, nc_type type, const std::vector<double>& values) {
  Var(name, type, {Dim(fmt::format("n_{}", name).c_str(), values.size())}, "");
  pending_.back().numbers = values;
  return *this;
}

FileBuilder& FileBuilder::Var(const char* name, nc_type type, const std::vector<int>& dims,
                              std::string bytes) {
  Nc(nc_def_var(group_, name, type, dims.size(), dims.data(), &variable_));
  pending_.push_back({group_, variable_, {}, std::move(bytes)});
  return *this;
}

FileBuilder& FileBuilder::Attr(const char* name, std::string_view text) {
  Nc(nc_put_att(group_, variable_, name, NC_CHAR, text.size(), std::string(text).c_str()));
  return *this;
}

FileBuilder& FileBuilder::Attr(const char* name, nc_type type, const std::vector<double>& values) {
  Nc(nc_put_att_double(group_, variable_, name, type, values.size(), values.data()));
  return *this;
}

std::string ReadBytes(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void WriteBytes(const std::string& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

Result<Dataset> Read(const std::string& path, const ReadOptions& options) {
  Dataset dataset;
  ARROW_RETURN_NOT_OK(ReadFiles({path}, options, [&](size_t, Result<SourceFile> file) {
    if (file.ok()) dataset = std::move(file->dataset);
    return file.status();
  }));
  return dataset;
}

Status Export(const std::vector<ExportJob>& jobs) {
  size_t given = 0;
  const auto next = [&]() -> Result<std::optional<ExportJob>> {
    return given < jobs.size() ? std::optional(jobs[given++]) : std::nullopt;
  };
  return WriteFiles(next, 6, {});  // More than the cores, since they wait for the disk.
}

::testing::AssertionResult SameNetcdf(const std::string& expected, const std::string& actual) {
  if (ReadBytes(expected) == ReadBytes(actual)) return ::testing::AssertionSuccess();
  const Facts wanted(expected);
  const Facts found(actual);
  const auto [left, right] = std::ranges::mismatch(wanted.list, found.list);
  if (left == wanted.list.end() && right == found.list.end()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << expected << " and " << actual << " differ at "
                                       << (left == wanted.list.end() ? right : left)->first;
}

Dataset AsFromTable(Dataset dataset) {
  std::mt19937 random(7);
  dataset.attrs.push_back({"source_uri", std::make_shared<arrow::StringScalar>("file:///a.nc")});
  Disturb(dataset.attrs, random);
  std::ranges::shuffle(dataset.variables, random);
  for (Variable& variable : dataset.variables) {
    Disturb(variable.attrs, random);
    const auto values = Promoted(variable.values);
    const auto before = values->Slice(0, 3);
    variable.values = Must(arrow::Concatenate({before, values, before}))
                          ->Slice(before->length(), values->length());
  }
  return dataset;
}

void ExpectRoundTrips(const std::vector<std::string>& paths) {
  for (const bool raw : {false, true}) {
    const TempDir out;
    std::vector<ExportJob> jobs;
    Must(ReadFiles(paths, {.raw = raw}, [&](size_t index, Result<SourceFile> file) {
      SCOPED_TRACE(paths[index]);
      const Dataset dataset = Must(std::move(file)).dataset;
      ExpectValid(dataset);
      jobs.push_back({out / fmt::format("{}.nc", index), dataset});
      jobs.push_back({out / fmt::format("{}-from-table.nc", index), AsFromTable(dataset)});
      return Status::OK();
    }));
    Must(Export(jobs));
    ASSERT_EQ(jobs.size(), 2 * paths.size());
    for (size_t i = 0; i < jobs.size(); i += 2) {
      EXPECT_TRUE(SameNetcdf(paths[i / 2], jobs[i].path)) << "raw: " << raw;
      EXPECT_TRUE(SameNetcdf(jobs[i].path, jobs[i + 1].path)) << paths[i / 2] << ", raw: " << raw;
    }
  }
}

const Variable& Get(const Dataset& dataset, std::string_view name) {
  const Variable* variable = Find(dataset.variables, name);
  if (variable == nullptr) throw std::runtime_error(fmt::format("no variable {}", name));
  return *variable;
}

std::string Show(const Variable& variable) {
  return (variable.raw ? "raw " : "") + variable.values->type()->ToString() + ' ' +
         ShowItems(*variable.values);
}

std::string Show(const std::vector<Attribute>& attrs) {
  std::string text;
  for (const auto& [name, value] : attrs) {
    const auto* list = dynamic_cast<const arrow::ListScalar*>(value.get());
    const auto& type = list != nullptr ? list->value->type() : value->type;
    text += (text.empty() ? "" : ", ") + name;
    if (type->id() != arrow::Type::STRING) text += ':' + type->ToString();
    text += '=' + (list != nullptr ? ShowItems(*list->value) : value->ToString());
  }
  return text;
}

}  // namespace lance_nd::netcdf
