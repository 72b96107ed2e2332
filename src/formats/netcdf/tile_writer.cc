#include "formats/netcdf/tile_writer.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include <arrow/buffer.h>

#include "formats/netcdf/chunks.h"
#include "formats/netcdf/hdf5_handle.h"

namespace lance_nd::netcdf {
namespace {

Status Hdf5Failure() {
  return Status::IOError(errno != 0 ? std::strerror(errno) : "HDF5 has failed");
}

std::vector<hsize_t> SizesForHdf5(const Shape& sizes) { return {sizes.begin(), sizes.end()}; }

Status WriteThroughHdf5(hid_t dataset, const PackedTile& tile) {
  const std::vector<hsize_t> count = SizesForHdf5(tile.box.count);
  const Handle in_file(H5Dget_space(dataset));
  const Handle in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
  const Handle type(H5Tget_native_type(Handle(H5Dget_type(dataset)), H5T_DIR_ASCEND));
  errno = 0;
  const bool is_done =
      H5Sselect_hyperslab(in_file, H5S_SELECT_SET, SizesForHdf5(tile.box.start).data(), nullptr,
                          count.data(), nullptr) >= 0 &&
      H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, tile.packed->data()) >= 0 &&
      H5Dflush(dataset) >= 0;
  return is_done ? Status::OK() : Hdf5Failure();
}

Status WriteTile(hid_t out, const File& file, const DatasetName& name, const PackedTile& tile) {
  const FileVariable& variable = file.variables[tile.variable];
  const Handle dataset(OpenDataset(out, name.group, name.name));
  const bool can_grow =
      std::ranges::any_of(variable.dims, [&](int dim) { return file.dims[dim].unlimited; });
  errno = 0;
  if (dataset < 0 ||
      (can_grow && H5Dset_extent(dataset, SizesForHdf5(ShapeOf(file, variable)).data()) < 0))
    return Hdf5Failure();
  const auto chunks = DeflatedChunks::Of(dataset, WidthOf(file.Underlying(variable.type)));
  if (chunks && chunks->Fits(tile.box))
    return chunks->Write(tile.box, std::string_view(*tile.packed));
  return WriteThroughHdf5(dataset, tile);
}

}  // namespace

Status WriteTiles(const File& file, const std::map<size_t, DatasetName>& variables,
                  const NextTile& next_tile, const std::string& name, std::string_view shown_path) {
  const auto at_path = [&](const Status& status) {
    return status.ok() ? status
                       : status.WithMessage("cannot write ", shown_path, ": ", status.message());
  };
  errno = 0;
  // Closing after a failure can crash HDF5. A failed export ends the worker instead.
  const hid_t out = H5Fopen(name.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
  if (out < 0) return at_path(Hdf5Failure());
  for (const auto& [place, dataset] : variables) {
    const FileVariable& variable = file.variables[place];
    if (!variable.packed) continue;
    const PackedTile whole{place, Box::Whole(ShapeOf(file, variable)), variable.packed};
    ARROW_RETURN_NOT_OK(at_path(WriteTile(out, file, dataset, whole)));
  }
  while (next_tile) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<PackedTile> tile, next_tile());
    if (!tile) break;
    ARROW_RETURN_NOT_OK(at_path(WriteTile(out, file, variables.at(tile->variable), *tile)));
  }
  errno = 0;
  return H5Fclose(out) < 0 ? at_path(Hdf5Failure()) : Status::OK();
}

}  // namespace lance_nd::netcdf
