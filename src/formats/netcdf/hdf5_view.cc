#include "formats/netcdf/hdf5_view.h"

#include <set>
#include <vector>

#include <hdf5.h>
#include <hdf5_hl.h>
#include <netcdf.h>

#include "base/limits.h"
#include "formats/netcdf/chunks.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/hdf5_handle.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

Status Damaged() { return InvalidArgument("the file is damaged (HDF5 cannot read it)"); }

herr_t CollectName(hid_t, const char* name, const H5L_info_t*, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

herr_t FindExternalLink(hid_t, const char* name, const H5L_info_t* link, void* found) {
  if (link->type != H5L_TYPE_EXTERNAL) return 0;
  *static_cast<std::string*>(found) = name;
  return 1;
}

herr_t FindLongName(hid_t, const char* path, const H5L_info_t*, void* found) {
  const std::string_view whole = path;
  const std::string_view name = whole.substr(whole.rfind('/') + 1);
  if (name.size() < NC_MAX_NAME) return 0;
  *static_cast<std::string*>(found) = name;
  return 1;
}

Status LiesElsewhere(std::string_view name) {
  return InvalidArgument(
      "its HDF5 object '{}' lies in another file, which is not read; to take it in, copy the file "
      "with `nccopy`",
      ToUtf8(name));
}

}  // namespace

Hdf5View::Hdf5View(std::string_view bytes)
    : id_(H5LTopen_file_image(const_cast<char*>(bytes.data()), bytes.size(),
                              H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE)) {}

Hdf5View::~Hdf5View() {
  if (id_ >= 0) H5Fclose(id_);
}

Status Hdf5View::CheckNothingHidden(const File& file) const {
  std::set<std::pair<int, std::string_view>> known;
  for (const FileVariable& variable : file.variables) known.emplace(variable.group, variable.name);
  for (const Dimension& dim : file.dims) known.emplace(dim.group, dim.name);
  for (const UserType& type : file.types) known.emplace(type.group, type.name);
  for (const Group& group : file.groups) known.emplace(group.parent, group.name);

  for (int group = 0; group < std::ssize(file.groups); ++group) {
    const std::string path = file.GroupPath(group);
    std::vector<std::string> names;
    if (H5Literate_by_name(id_, ('/' + path).c_str(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr,
                           CollectName, &names, H5P_DEFAULT) < 0) {
      return Damaged();
    }
    for (std::string_view name : names) {
      if (name.starts_with(kNonCoordinate)) name.remove_prefix(kNonCoordinate.size());
      if (known.contains({group, name})) continue;
      return InvalidArgument(
          "its HDF5 object '{}' has no NetCDF type, or is damaged, and would be lost; to go "
          "without it, copy the file with `nccopy`",
          ToUtf8(path + std::string(name)));
    }
  }
  return Status::OK();
}

Status Hdf5View::CheckNameLengths() const {
  std::string name;
  const bool found = H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_NATIVE, FindLongName, &name) > 0;
  return found ? NameTooLong(name, NC_MAX_NAME - 1) : Status::OK();
}

Status Hdf5View::CheckNoExternalLinks() const {
  std::string name;
  const bool found = H5Lvisit(id_, H5_INDEX_NAME, H5_ITER_NATIVE, FindExternalLink, &name) > 0;
  return found ? LiesElsewhere(name) : Status::OK();
}

Result<std::optional<std::string>> Hdf5View::ReadFixedStrings(const File& file,
                                                              const FileVariable& variable) const {
  const Handle dataset(OpenDataset(id_, '/' + file.GroupPath(variable.group), variable.name));
  const Handle type(H5Dget_type(dataset));
  const Handle space(H5Dget_space(dataset));
  if (type < 0 || space < 0) return Damaged();
  if (H5Tis_variable_str(type) != 0) return std::nullopt;

  const int64_t count = file.CountOf(variable);
  const size_t width = H5Tget_size(type);
  if (H5Sget_simple_extent_npoints(space) != count ||
      SaturatingProduct(count, width) > limits::kValues) {
    return InvalidArgument("its fixed-length strings do not fill its shape, or one array");
  }
  std::string chars(count * width, '\0');
  if (H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, chars.data()) < 0) return Damaged();
  std::string packed;
  for (PackedReader strings(chars); !strings.done();) {
    const std::string_view text = strings.Take(width);
    AppendPackedString(text.substr(0, text.find('\0')), packed);
  }
  return packed;
}

int64_t Hdf5View::StoredWidth(const File& file, const FileVariable& variable) const {
  const Handle dataset(OpenDataset(id_, '/' + file.GroupPath(variable.group), variable.name));
  return static_cast<int64_t>(H5Tget_size(Handle(H5Dget_type(dataset))));
}

bool Hdf5View::ReadDeflated(const File& file, const FileVariable& variable, const Box& box,
                            char* out) const {
  const Handle dataset(OpenDataset(id_, '/' + file.GroupPath(variable.group), variable.name));
  const auto chunks = DeflatedChunks::Of(dataset, WidthOf(variable.type));
  return chunks && chunks->Read(box, out);
}

void ForbidExternalLinks() {
  if (H5Lis_registered(H5L_TYPE_EXTERNAL) > 0) H5Lunregister(H5L_TYPE_EXTERNAL);
}

Status CheckNoValuesElsewhere() {
  const ssize_t count = H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_DATASET);
  if (count <= 0) return count == 0 ? Status::OK() : Damaged();
  std::vector<hid_t> datasets(count);
  if (H5Fget_obj_ids(H5F_OBJ_ALL, H5F_OBJ_DATASET, count, datasets.data()) != count) {
    return Damaged();
  }
  for (const hid_t dataset : datasets) {
    const Handle creation(H5Dget_create_plist(dataset));
    if (creation < 0) return Damaged();
    if (H5Pget_layout(creation) != H5D_VIRTUAL && H5Pget_external_count(creation) == 0) continue;
    char name[NC_MAX_NAME + 1] = {};
    H5Iget_name(dataset, name, sizeof name);
    return LiesElsewhere(name);
  }
  return Status::OK();
}

}  // namespace lance_nd::netcdf
