#pragma once

#include <string>

#include <hdf5.h>

namespace lance_nd::netcdf {

/// Owns an HDF5 identifier, which is negative after a failure.
class Handle {
 public:
  explicit Handle(hid_t id) : id_(id) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Before the name of a variable that is named after a dimension but is not its coordinate.
inline constexpr std::string_view kNonCoordinate = "_nc4_non_coord_";

/// The dataset of a variable. `group` begins and ends with a slash.
inline hid_t OpenDataset(hid_t file, const std::string& group, const std::string& name) {
  const std::string renamed = group + std::string(kNonCoordinate) + name;
  const bool is_renamed = H5Lexists(file, renamed.c_str(), H5P_DEFAULT) > 0;
  return H5Dopen2(file, (is_renamed ? renamed : group + name).c_str(), H5P_DEFAULT);
}

}  // namespace lance_nd::netcdf
