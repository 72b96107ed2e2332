#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include <arrow/buffer.h>
#include <netcdf.h>
#include <netcdf_filter.h>

#include "formats/netcdf/filters.h"
#include "formats/netcdf/legal_names.h"
#include "formats/netcdf/netcdf4.h"
#include "formats/netcdf/tile_writer.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

using Class = UserType::Class;

// HDF5's ids for the filters that libnetcdf has calls of its own for.
constexpr unsigned kDeflate = 1, kShuffle = 2, kFletcher32 = 3, kSzip = 4;

/// Packed values as libnetcdf wants them in memory, with the strings and vlens that they point to.
class Unpacked {
 public:
  Unpacked(const File& file, TypeId type, std::string_view packed, size_t count) : file_(file) {
    PackedReader reader(packed);
    data_ = PlainSize(file, type) ? packed.data() : Unpack(type, count, reader);
  }

  /// Never null, which libnetcdf refuses even for no values.
  const void* data() const { return data_ == nullptr ? "" : data_; }

 private:
  char* Allocate(size_t size) { return blocks_.emplace_back(size).data(); }

  char* Unpack(TypeId type, size_t count, PackedReader& reader) {
    char* memory = Allocate(count * MemorySize(file_, type));
    UnpackInto(memory, type, count, reader);
    return memory;
  }

  void UnpackInto(char* memory, TypeId type, size_t count, PackedReader& reader) {
    const size_t size = MemorySize(file_, type);
    if (PlainSize(file_, type)) {
      reader.Take(count * size).copy(memory, count * size);
      return;
    }
    for (size_t i = 0; i < count; ++i, memory += size) {
      if (type == kString) {
        const std::optional<std::string_view> text = reader.String();
        char* terminated = text ? Allocate(text->size() + 1) : nullptr;
        if (text) text->copy(terminated, text->size());
        BytesOf(terminated).copy(memory, size);
      } else if (const UserType& user = file_.user_type(type); user.type_class == Class::kVlen) {
        nc_vlen_t vlen{.len = reader.Count()};
        vlen.p = Unpack(user.base, vlen.len, reader);
        BytesOf(vlen).copy(memory, size);
      } else {
        for (const UserType::Member& member : user.members) {
          UnpackInto(memory + member.offset, member.type, member.Count(), reader);
        }
      }
    }
  }

  const File& file_;
  std::deque<std::vector<char>> blocks_;
  const char* data_ = nullptr;
};

class Writer {
 public:
  Writer(const File& file, std::string_view shown_path)
      : file_(file), names_(file), shown_path_(shown_path) {}

  Status Write(const std::string& name, const NextTile& next_tile) {
    const int model = file_.format == Format::kNetcdf4Classic ? NC_CLASSIC_MODEL : 0;
    int root = 0;
    errno = 0;
    ARROW_RETURN_NOT_OK(Check(nc_create(name.c_str(), NC_NETCDF4 | NC_CLOBBER | model, &root)));
    group_ids_ = {root};
    // Closing after a failure can crash HDF5. A failed export ends the worker instead.
    ARROW_RETURN_NOT_OK(Define());
    ARROW_RETURN_NOT_OK(Check(nc_enddef(root)));
    std::map<size_t, DatasetName> later;
    for (size_t i = 0; i < file_.variables.size(); ++i) {
      const FileVariable& variable = file_.variables[i];
      ARROW_RETURN_NOT_OK(GoesPastLibnetcdf(variable)
                              ? FindName(variable, variable_ids_[i], later[i])
                              : PutValues(variable, variable_ids_[i]));
    }
    ARROW_RETURN_NOT_OK(Check(nc_close(root)));
    return later.empty() ? Status::OK() : WriteTiles(file_, later, next_tile, name, shown_path_);
  }

 private:
  /// It is in tiles, or large enough to gain from our own deflating.
  static bool GoesPastLibnetcdf(const FileVariable& variable) {
    constexpr int64_t kLargeBytes = 256 * 1024;
    return !variable.packed ||
           (IsNumber(variable.type) && variable.packed->size() >= kLargeBytes &&
            std::ranges::count(variable.storage.filters, kDeflate, &Storage::Filter::id) > 0);
  }

  /// libnetcdf normalises names.
  Status FindName(const FileVariable& variable, int id, DatasetName& dataset) const {
    char name[NC_MAX_NAME + 1] = {};
    ARROW_RETURN_NOT_OK(Check(nc_inq_varname(group_ids_[variable.group], id, name)));
    dataset = {"/", name};
    for (int group = variable.group; group != 0; group = file_.groups[group].parent) {
      ARROW_RETURN_NOT_OK(Check(nc_inq_grpname(group_ids_[group], name)));
      dataset.group.insert(0, '/' + std::string(name));
    }
    return Status::OK();
  }

  Status Check(int code, std::string_view name = {}) const {
    if (code == NC_NOERR) return Status::OK();
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) {
      return SystemError(errno, "write", shown_path_);
    }
    const std::string place = name.empty() ? "" : fmt::format("'{}': ", ToUtf8(name));
    const std::string message =
        fmt::format("cannot write {}: {}{}", shown_path_, place, nc_strerror(code));
    // Positive codes are the system's. With those and HDF5's, the disk may be at fault.
    return code > 0 || code == NC_EHDFERR ? Status::IOError(message)
                                          : InvalidArgument("{}", message);
  }

  nc_type IdOf(TypeId type) const {
    return type < kFirstUserType ? type : type_ids_[type - kFirstUserType];
  }

  Status Define() {
    for (size_t i = 1; i < file_.groups.size(); ++i) {
      const Group& group = file_.groups[i];
      const int parent = group_ids_[group.parent];
      ARROW_RETURN_NOT_OK(
          Check(nc_def_grp(parent, names_.Of(group.name), &group_ids_.emplace_back()), group.name));
    }
    for (const UserType& type : file_.types)
      ARROW_RETURN_NOT_OK(Check(DefineType(type), type.name));
    for (const Dimension& dim : file_.dims) ARROW_RETURN_NOT_OK(DefineDimension(dim));
    for (size_t i = 0; i < file_.groups.size(); ++i) {
      ARROW_RETURN_NOT_OK(PutAttributes(group_ids_[i], NC_GLOBAL, file_.groups[i].attrs));
    }
    for (const FileVariable& variable : file_.variables)
      ARROW_RETURN_NOT_OK(DefineVariable(variable));
    return Status::OK();
  }

  /// libnetcdf lists a dimension once for each HDF5 name of its coordinate, but writes it only
  /// once.
  Status DefineDimension(const Dimension& dim) {
    const auto [entry, is_new] = dims_by_name_.try_emplace({dim.group, dim.name, dim.size});
    const size_t size = dim.unlimited ? NC_UNLIMITED : dim.size;
    const int code =
        is_new ? nc_def_dim(group_ids_[dim.group], names_.Of(dim.name), size, &entry->second)
               : NC_NOERR;
    dim_ids_.push_back(entry->second);
    return Check(code, dim.name);
  }

  int DefineType(const UserType& type) {
    const int group = group_ids_[type.group];
    const char* name = names_.Of(type.name);
    nc_type& id = type_ids_.emplace_back();
    if (type.type_class == Class::kOpaque) return nc_def_opaque(group, type.size, name, &id);
    if (type.type_class == Class::kVlen) return nc_def_vlen(group, name, IdOf(type.base), &id);
    const bool is_enum = type.type_class == Class::kEnum;
    int code = is_enum ? nc_def_enum(group, type.base, name, &id)
                       : nc_def_compound(group, type.size, name, &id);
    for (const UserType::Member& member : type.members) {
      if (code != NC_NOERR) break;
      code = is_enum ? nc_insert_enum(group, id, names_.Of(member.name), member.value.data())
                     : nc_insert_array_compound(group, id, names_.Of(member.name), member.offset,
                                                IdOf(member.type), std::ssize(member.shape),
                                                member.shape.data());
    }
    return code;
  }

  /// HDF5 fills every chunk that it writes, so chunks that reach far beyond the values are cut.
  std::vector<size_t> ChunksFor(const FileVariable& variable) {
    std::vector<size_t> chunks = variable.storage.chunks;
    const int64_t width = MemorySize(file_, variable.type);
    int64_t bytes = width;
    for (size_t axis = 0; axis < chunks.size(); ++axis) {
      const int64_t size = file_.dims[variable.dims[axis]].size;
      bytes = SaturatingProduct(bytes, size == 0 ? 0 : std::max<int64_t>(size, chunks[axis]));
    }
    const int64_t excess = bytes - SaturatingProduct(file_.CountOf(variable), width);
    if (excess <= spare_chunk_bytes_) {
      spare_chunk_bytes_ -= excess;
      return chunks;
    }
    for (size_t axis = 0; axis < chunks.size(); ++axis) {
      chunks[axis] = std::min<size_t>(chunks[axis], file_.dims[variable.dims[axis]].size);
    }
    return chunks;
  }

  /// The values read the same in any layout, so what this libnetcdf cannot do is left out.
  void TrySetStorage(int group, int id, const FileVariable& variable) {
    const Storage& storage = variable.storage;
    if (!storage.chunks.empty())
      nc_def_var_chunking(group, id, NC_CHUNKED, ChunksFor(variable).data());
    if (storage.compact) nc_def_var_chunking(group, id, NC_COMPACT, nullptr);
    // HDF5 insists on filling values that hold pointers, but says so only when it is too late.
    if (storage.no_fill && PlainSize(file_, variable.type))
      nc_def_var_fill(group, id, NC_NOFILL, nullptr);
    if (storage.big_endian) nc_def_var_endian(group, id, NC_ENDIAN_BIG);
    for (const auto& [filter, parameters] : storage.filters) {
      if (filter == kShuffle) {
        nc_def_var_deflate(group, id, NC_SHUFFLE, 0, 0);
      } else if (filter == kFletcher32) {
        nc_def_var_fletcher32(group, id, NC_FLETCHER32);
      } else if (filter == kSzip && parameters.size() >= 2) {
        nc_def_var_szip(group, id, parameters[0], parameters[1]);
      } else if (nc_inq_filter_avail(group, filter) == NC_NOERR) {
        nc_def_var_filter(group, id, filter, parameters.size(), parameters.data());
      }
    }
  }

  Status DefineVariable(const FileVariable& variable) {
    const int group = group_ids_[variable.group];
    std::vector<int> dims;
    dims.reserve(variable.dims.size());
    for (const int dim : variable.dims) dims.push_back(dim_ids_[dim]);
    int& id = variable_ids_.emplace_back();
    ARROW_RETURN_NOT_OK(Check(nc_def_var(group, names_.Of(variable.name), IdOf(variable.type),
                                         std::ssize(dims), dims.data(), &id),
                              variable.name));
    TrySetStorage(group, id, variable);
    return PutAttributes(group, id, variable.attrs);
  }

  Status PutAttributes(int group, int id, const std::vector<FileAttribute>& attrs) const {
    for (const FileAttribute& attr : attrs) {
      const size_t count = CountPacked(file_, attr.type, attr.packed).value_or(0);
      const Unpacked values(file_, attr.type, attr.packed, count);
      const auto put = [&](const char* name) {
        return nc_put_att(group, id, name, IdOf(attr.type), count, values.data());
      };
      int code = put(names_.Of(attr.name));
      // Other writers make fill values of the wrong type or length, which only a rename lets in.
      if (code != NC_NOERR && attr.name == "_FillValue") {
        constexpr const char* kDetour = "lance_nd_fill_value";
        nc_del_att(group, id, attr.name.c_str());
        code = put(kDetour);
        if (code == NC_NOERR) code = nc_rename_att(group, id, kDetour, attr.name.c_str());
      }
      ARROW_RETURN_NOT_OK(Check(code, attr.name));
    }
    return Status::OK();
  }

  Status PutValues(const FileVariable& variable, int id) const {
    const std::vector<size_t> start(variable.dims.size() + 1);
    std::vector<size_t> count(start.size());
    for (size_t axis = 0; axis < variable.dims.size(); ++axis) {
      count[axis] = file_.dims[variable.dims[axis]].size;
    }
    const Unpacked values(file_, variable.type, std::string_view(*variable.packed),
                          file_.CountOf(variable));
    return Check(
        nc_put_vara(group_ids_[variable.group], id, start.data(), count.data(), values.data()),
        variable.name);
  }

  const File& file_;
  LegalNames names_;
  std::string_view shown_path_;
  /// What chunks may yet hold beyond the ends of their variables.
  int64_t spare_chunk_bytes_ = int64_t{1} << 30U;
  std::vector<int> group_ids_;
  std::vector<nc_type> type_ids_;
  std::vector<int> dim_ids_;
  std::map<std::tuple<int, std::string_view, int64_t>, int> dims_by_name_;
  std::vector<int> variable_ids_;
};

}  // namespace

Status WriteNetcdf4(const File& file, const std::string& name, std::string_view shown_path,
                    const NextTile& next_tile) {
  RegisterFilters();
  return Writer(file, shown_path).Write(name, next_tile);
}

}  // namespace lance_nd::netcdf
