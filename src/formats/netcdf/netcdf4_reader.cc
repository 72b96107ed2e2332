#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <utility>

#include <arrow/buffer.h>
#include <netcdf.h>
#include <netcdf_filter.h>
#include <netcdf_mem.h>

#include "base/limits.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/filters.h"
#include "formats/netcdf/hdf5_view.h"
#include "formats/netcdf/netcdf4.h"
#include "formats/netcdf/signatures.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

using Class = UserType::Class;
using Name = char[NC_MAX_NAME + 1];

Status Check(int code) {
  if (code == NC_NOERR) return Status::OK();
  if (code == NC_ENOMEM || errno == ENOMEM) return Status::OutOfMemory("libnetcdf");
  if (code == NC_ENOFILTER) {
    return InvalidArgument(
        "it is compressed with a filter that is not installed; point HDF5_PLUGIN_PATH to it");
  }
  return InvalidArgument("the file is damaged, or holds what NetCDF cannot read ({})",
                         nc_strerror(code));
}

/// For the calls that give a count and then fill a list of ids.
template <typename Inquire>
Result<std::vector<int>> ListIds(Inquire inquire) {
  int count = 0;
  ARROW_RETURN_NOT_OK(Check(inquire(&count, nullptr)));
  std::vector<int> ids(count);
  if (count != 0) ARROW_RETURN_NOT_OK(Check(inquire(&count, ids.data())));
  return ids;
}

/// Appends values from libnetcdf's memory, and frees the strings and vlens that they own.
void PackAndFree(const File& file, TypeId type, const char* memory, size_t count,
                 std::string& packed) {
  if (const std::optional<size_t> size = PlainSize(file, type)) {
    if (count != 0) packed.append(memory, count * *size);
    return;
  }
  for (size_t i = 0; i < count; ++i, memory += MemorySize(file, type)) {
    if (type == kString) {
      char* text = LoadAt<char*>(memory);
      AppendPackedString(text == nullptr ? std::nullopt : std::optional<std::string_view>(text),
                         packed);
      nc_free_string(1, &text);
    } else if (const UserType& user = file.user_type(type); user.type_class == Class::kVlen) {
      auto vlen = LoadAt<nc_vlen_t>(memory);
      packed += BytesOf(static_cast<uint32_t>(vlen.len));
      PackAndFree(file, user.base, static_cast<const char*>(vlen.p), vlen.len, packed);
      if (vlen.len != 0) nc_free_vlen(&vlen);
    } else {
      for (const UserType::Member& member : user.members) {
        PackAndFree(file, member.type, memory + member.offset, member.Count(), packed);
      }
    }
  }
}

class Reader final : public OpenFile {
 public:
  Reader(int root, std::string_view bytes) : hdf5_(bytes), group_ids_{root} {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() override { nc_close(group_ids_[0]); }

  Status ReadHeader() {
    ARROW_RETURN_NOT_OK(hdf5_.CheckNameLengths());
    int format = 0;
    ARROW_RETURN_NOT_OK(Check(nc_inq_format(group_ids_[0], &format)));
    file_.format = format == NC_FORMAT_NETCDF4_CLASSIC ? Format::kNetcdf4Classic : Format::kNetcdf4;
    ARROW_RETURN_NOT_OK(FindGroups(0, 0));
    for (const auto& [id, group] : type_groups_) ARROW_RETURN_NOT_OK(ReadType(id, 0));
    for (int group = 0; group < std::ssize(group_ids_); ++group) {
      ARROW_ASSIGN_OR_RAISE(file_.groups[group].attrs,
                            ReadAttributes(group_ids_[group], NC_GLOBAL));
      ARROW_ASSIGN_OR_RAISE(const auto ids, ListIds([&](int* count, int* out) {
                              return nc_inq_varids(group_ids_[group], count, out);
                            }));
      for (const int id : ids) ARROW_RETURN_NOT_OK(ReadVariable(group, id));
    }
    ARROW_RETURN_NOT_OK(CheckStructure(file_));
    ARROW_RETURN_NOT_OK(CheckNoValuesElsewhere());
    return hdf5_.CheckNothingHidden(file_);
  }

  File& file() override { return file_; }

  Status ReadAllBut(const Tilings& split) override {
    for (size_t place = 0; place < file_.variables.size(); ++place) {
      if (split.contains(place)) continue;
      FileVariable& variable = file_.variables[place];
      ARROW_ASSIGN_OR_RAISE(variable.packed, Read(place, Box::Whole(ShapeOf(file_, variable))));
    }
    return Status::OK();
  }

  Result<BufferPointer> Read(size_t place, const Box& box) override {
    const FileVariable& variable = file_.variables[place];
    Result<BufferPointer> packed = ReadValues(variable, variable_ids_[place], box);
    if (packed.ok()) return packed;
    return At(fmt::format("variable '{}'", ToUtf8(variable.name)), packed.status());
  }

 private:
  /// With their dimensions and the ids of their types, which any other group may use.
  Status FindGroups(int group, int depth) {
    if (depth > kMaxGroupDepth) return GroupsTooDeep();
    const int id = group_ids_[group];
    ARROW_ASSIGN_OR_RAISE(const auto dims, ListIds([&](int* count, int* out) {
                            return nc_inq_dimids(id, count, out, 0);
                          }));
    ARROW_ASSIGN_OR_RAISE(const auto unlimited, ListIds([&](int* count, int* out) {
                            return nc_inq_unlimdims(id, count, out);
                          }));
    for (const int dim : dims) {
      Name name = {};
      size_t size = 0;
      ARROW_RETURN_NOT_OK(Check(nc_inq_dim(id, dim, name, &size)));
      dim_places_[dim] = static_cast<int>(file_.dims.size());
      file_.dims.push_back({name, group, static_cast<int64_t>(std::min<size_t>(size, INT64_MAX)),
                            std::find(unlimited.begin(), unlimited.end(), dim) != unlimited.end()});
    }
    ARROW_ASSIGN_OR_RAISE(const auto types, ListIds([&](int* count, int* out) {
                            return nc_inq_typeids(id, count, out);
                          }));
    for (const int type : types) type_groups_[type] = group;
    ARROW_ASSIGN_OR_RAISE(const auto children, ListIds([&](int* count, int* out) {
                            return nc_inq_grps(id, count, out);
                          }));
    for (const int child : children) {
      Name name = {};
      ARROW_RETURN_NOT_OK(Check(nc_inq_grpname(child, name)));
      file_.groups.push_back({name, group});
      group_ids_.push_back(child);
      ARROW_RETURN_NOT_OK(FindGroups(static_cast<int>(group_ids_.size()) - 1, depth + 1));
    }
    return Status::OK();
  }

  Result<UserType::Member> ReadMember(nc_type id, int index, const UserType& type, int depth) {
    const int root = group_ids_[0];
    Name name = {};
    UserType::Member member;
    if (type.type_class == Class::kEnum) {
      int64_t value = 0;
      ARROW_RETURN_NOT_OK(Check(nc_inq_enum_member(root, id, index, name, &value)));
      member.value = BytesOf(value).substr(0, WidthOf(type.base));
    } else {
      nc_type member_type = 0;
      int rank = 0;
      member.shape.resize(NC_MAX_VAR_DIMS);
      ARROW_RETURN_NOT_OK(Check(nc_inq_compound_field(root, id, index, name, &member.offset,
                                                      &member_type, &rank, member.shape.data())));
      member.shape.resize(rank);
      member.shape.shrink_to_fit();
      ARROW_ASSIGN_OR_RAISE(member.type, ReadType(member_type, depth + 1));
      const int64_t size = SaturatingProduct(member.Count(), MemorySize(file_, member.type));
      if (size <= 0 || member.offset > type.size || size > type.size - member.offset) {
        return Check(NC_EBADFIELD);
      }
    }
    member.name = name;
    return member;
  }

  /// Adds a user type after those that it refers to.
  Result<TypeId> ReadType(nc_type id, int depth) {
    if (id >= kByte && id <= kString) return id;
    if (const auto known = type_places_.find(id); known != type_places_.end()) return known->second;
    if (!type_groups_.contains(id)) return Check(NC_EBADTYPE);
    UserType type{.group = type_groups_[id]};
    Name name = {};
    nc_type base = 0;
    size_t members = 0;
    int type_class = 0;
    ARROW_RETURN_NOT_OK(
        Check(nc_inq_user_type(group_ids_[0], id, name, &type.size, &base, &members, &type_class)));
    if (depth > kMaxTypeLevels) return TypeTooDeep(name);
    type.name = name;
    type.type_class = type_class == NC_ENUM     ? Class::kEnum
                      : type_class == NC_OPAQUE ? Class::kOpaque
                      : type_class == NC_VLEN   ? Class::kVlen
                                                : Class::kCompound;
    if (type_class == NC_ENUM || type_class == NC_VLEN) {
      ARROW_ASSIGN_OR_RAISE(type.base, ReadType(base, depth + 1));
    }
    if (type.size == 0 || type.size > limits::kValues ||
        (type_class == NC_COMPOUND && members == 0) ||
        (type_class == NC_ENUM && !IsInteger(type.base))) {
      return Check(NC_EBADTYPE);
    }
    for (size_t i = 0; i < members; ++i) {
      ARROW_ASSIGN_OR_RAISE(auto member, ReadMember(id, static_cast<int>(i), type, depth));
      type.members.push_back(std::move(member));
    }
    file_.types.push_back(std::move(type));
    return type_places_[id] = kFirstUserType + static_cast<int>(file_.types.size()) - 1;
  }

  Result<std::vector<FileAttribute>> ReadAttributes(int group_id, int variable_id) {
    int count = 0;
    ARROW_RETURN_NOT_OK(Check(nc_inq_varnatts(group_id, variable_id, &count)));
    std::vector<FileAttribute> attrs(count);
    for (int i = 0; i < count; ++i) {
      char* const name = attribute_name_.data();
      nc_type type = 0;
      size_t length = 0;
      ARROW_RETURN_NOT_OK(Check(nc_inq_attname(group_id, variable_id, i, name)));
      if (std::string_view(name).size() > NC_MAX_NAME) return NameTooLong(name, NC_MAX_NAME);
      ARROW_RETURN_NOT_OK(Check(nc_inq_att(group_id, variable_id, name, &type, &length)));
      FileAttribute& attr = attrs[i];
      attr.name = name;
      ARROW_ASSIGN_OR_RAISE(attr.type, ReadType(type, 0));
      if (length == 0) continue;
      std::vector<char> memory(SaturatingProduct(length, MemorySize(file_, attr.type)));
      ARROW_RETURN_NOT_OK(Check(nc_get_att(group_id, variable_id, name, memory.data())));
      PackAndFree(file_, attr.type, memory.data(), length, attr.packed);
    }
    return attrs;
  }

  static Result<Storage> ReadStorage(int group_id, int id, size_t rank) {
    Storage storage;
    int layout = 0;
    int endian = 0;
    int no_fill = 0;
    storage.chunks.resize(rank);
    ARROW_RETURN_NOT_OK(Check(nc_inq_var_chunking(group_id, id, &layout, storage.chunks.data())));
    ARROW_RETURN_NOT_OK(Check(nc_inq_var_endian(group_id, id, &endian)));
    ARROW_RETURN_NOT_OK(Check(nc_inq_var_fill(group_id, id, &no_fill, nullptr)));
    if (layout != NC_CHUNKED) storage.chunks.clear();
    storage.compact = layout == NC_COMPACT;
    storage.no_fill = no_fill != 0;
    storage.big_endian = endian == NC_ENDIAN_BIG;

    size_t count = 0;
    ARROW_RETURN_NOT_OK(Check(nc_inq_var_filter_ids(group_id, id, &count, nullptr)));
    std::vector<unsigned> filters(count);
    ARROW_RETURN_NOT_OK(Check(nc_inq_var_filter_ids(group_id, id, &count, filters.data())));
    for (const unsigned filter : filters) {
      ARROW_RETURN_NOT_OK(Check(nc_inq_var_filter_info(group_id, id, filter, &count, nullptr)));
      std::vector<unsigned> parameters(count);
      ARROW_RETURN_NOT_OK(
          Check(nc_inq_var_filter_info(group_id, id, filter, &count, parameters.data())));
      storage.filters.push_back({filter, std::move(parameters)});
    }
    return storage;
  }

  Status ReadVariable(int group, int id) {
    const int group_id = group_ids_[group];
    ARROW_ASSIGN_OR_RAISE(const auto dims, ListIds([&](int* rank, int* out) {
                            return nc_inq_var(group_id, id, nullptr, nullptr, rank, out, nullptr);
                          }));
    Name name = {};
    nc_type type = 0;
    ARROW_RETURN_NOT_OK(Check(nc_inq_var(group_id, id, name, &type, nullptr, nullptr, nullptr)));
    FileVariable variable{.name = name, .group = group};
    ARROW_ASSIGN_OR_RAISE(variable.type, ReadType(type, 0));
    for (const int dim : dims) {
      if (!dim_places_.contains(dim)) return Check(NC_EBADDIM);
      variable.dims.push_back(dim_places_[dim]);
    }
    ARROW_ASSIGN_OR_RAISE(variable.attrs, ReadAttributes(group_id, id));
    ARROW_ASSIGN_OR_RAISE(variable.storage, ReadStorage(group_id, id, dims.size()));
    file_.variables.push_back(std::move(variable));
    variable_ids_.push_back(id);
    return Status::OK();
  }

  /// A variable may be shorter than an unlimited dimension. libnetcdf puts the fill values in the
  /// wrong places unless that dimension is the first that a read spans, so no read spans more.
  Status ReadSlabs(const FileVariable& variable, int id, const Box& box, int64_t bytes,
                   char* memory) const {
    const size_t rank = variable.dims.size();
    std::vector<size_t> start(box.start.begin(), box.start.end());
    std::vector<size_t> count(box.count.begin(), box.count.end());
    start.resize(rank + 1);
    count.resize(rank + 1);
    size_t outer_axes = 0;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (file_.dims[variable.dims[axis]].unlimited) outer_axes = axis;
    }
    int64_t slabs = 1;
    for (size_t axis = 0; axis < outer_axes; ++axis) slabs *= std::exchange(count[axis], 1);
    for (int64_t slab = 0; slab < slabs; ++slab) {
      int64_t rest = slab;
      for (size_t axis = outer_axes; axis-- > 0;) {
        start[axis] = box.start[axis] + rest % box.count[axis];
        rest /= box.count[axis];
      }
      ARROW_RETURN_NOT_OK(Check(nc_get_vara(group_ids_[variable.group], id, start.data(),
                                            count.data(), memory + slab * (bytes / slabs))));
    }
    return Status::OK();
  }

  /// Each variable has a cache of chunks, which would stay full. Setting its size empties it.
  Status EmptyCache(const FileVariable& variable, int id) const {
    const int group = group_ids_[variable.group];
    size_t size = 0;
    size_t slots = 0;
    float preemption = 0;
    ARROW_RETURN_NOT_OK(Check(nc_get_var_chunk_cache(group, id, &size, &slots, &preemption)));
    return Check(nc_set_var_chunk_cache(group, id, size, slots, preemption));
  }

  // What the variable's compression must give for a chunk. 0 unless that is a plugin's, and alone.
  size_t UnpackedChunkBytes(const FileVariable& variable) const {
    constexpr unsigned kFirstPluginFilter = 256;
    int compressions = 0;
    for (const Storage::Filter& filter : variable.storage.filters) {
      if (filter.id == H5Z_FILTER_SHUFFLE || filter.id == H5Z_FILTER_FLETCHER32) continue;
      if (filter.id < kFirstPluginFilter || ++compressions > 1) return 0;
    }
    if (compressions == 0 || !PlainSize(file_, variable.type)) return 0;
    const Shape chunk(variable.storage.chunks.begin(), variable.storage.chunks.end());
    return SaturatingProduct(SizeOf(chunk), hdf5_.StoredWidth(file_, variable));
  }

  Result<BufferPointer> ReadValues(const FileVariable& variable, int id, const Box& box) const {
    // Below this, opening the dataset a second time costs more than it saves.
    constexpr int64_t kLargeBytes = 128 * 1024;
    if (variable.type == kString) {
      ARROW_ASSIGN_OR_RAISE(auto fixed, hdf5_.ReadFixedStrings(file_, variable));
      if (fixed) return arrow::Buffer::FromString(std::move(*fixed));
    }
    const int64_t count = box.size();
    const int64_t bytes = count * MemorySize(file_, variable.type);
    ARROW_ASSIGN_OR_RAISE(BufferPointer values, arrow::AllocateBuffer(bytes));
    if (count == 0) return values;
    char* memory = values->mutable_data_as<char>();
    const bool is_large = !variable.storage.chunks.empty() &&
                          (bytes >= kLargeBytes || count < file_.CountOf(variable));
    if (is_large && IsNumber(variable.type) && hdf5_.ReadDeflated(file_, variable, box, memory))
      return values;
    // Without fill values, HDF5 leaves the memory alone for what was never written.
    const bool plain = PlainSize(file_, variable.type).has_value();
    if (!plain || variable.storage.no_fill) std::fill_n(memory, bytes, '\0');
    ExpectChunkBytes(UnpackedChunkBytes(variable));
    const Status read = ReadSlabs(variable, id, box, bytes, memory);
    ExpectChunkBytes(0);
    ARROW_RETURN_NOT_OK(read);
    if (is_large) ARROW_RETURN_NOT_OK(EmptyCache(variable, id));
    if (plain) return values;
    std::string packed;
    PackAndFree(file_, variable.type, memory, count, packed);
    return arrow::Buffer::FromString(std::move(packed));
  }

  Hdf5View hdf5_;
  /// libnetcdf copies a name whatever its length, for which HDF5 has 16 bits.
  std::string attribute_name_ = std::string(UINT16_MAX + 1, '\0');
  File file_;
  // From libnetcdf's ids to places in `file_`, and back.
  std::map<int, int> dim_places_;
  std::map<int, int> type_groups_;
  std::map<int, TypeId> type_places_;
  std::vector<int> group_ids_;
  std::vector<int> variable_ids_;
};

}  // namespace

Result<std::unique_ptr<OpenFile>> OpenNetcdf4(std::string_view bytes) {
  ARROW_RETURN_NOT_OK(CheckHdf5Complete(bytes));
  RegisterFilters();
  ForbidExternalLinks();
  int root = 0;
  errno = 0;
  const Status opened = Check(
      nc_open_mem("memory", NC_NOWRITE, bytes.size(), const_cast<char*>(bytes.data()), &root));
  if (opened.ok()) {
    auto reader = std::make_unique<Reader>(root, bytes);
    ARROW_RETURN_NOT_OK(reader->ReadHeader());
    return reader;
  }
  if (!opened.IsOutOfMemory()) ARROW_RETURN_NOT_OK(Hdf5View(bytes).CheckNoExternalLinks());
  return opened;
}

}  // namespace lance_nd::netcdf
