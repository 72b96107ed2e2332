#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/tiling.h"
#include "model/record/file.h"

namespace lance_nd::netcdf {

/// A NetCDF-4 file as HDF5 sees it. Programs other than libnetcdf write things that libnetcdf
/// passes over or misreads without an error.
class Hdf5View {
 public:
  explicit Hdf5View(std::string_view bytes);
  Hdf5View(const Hdf5View&) = delete;
  Hdf5View& operator=(const Hdf5View&) = delete;
  ~Hdf5View();

  /// Fails if the file has an object that `file` lacks.
  Status CheckNothingHidden(const File& file) const;

  /// Must come before libnetcdf is asked for a name: it writes a long one past the buffer's end.
  Status CheckNameLengths() const;

  /// Tells why a file does not open, if `ForbidExternalLinks` is the reason.
  Status CheckNoExternalLinks() const;

  /// The packed values of a string variable, or none unless its strings are of fixed length.
  Result<std::optional<std::string>> ReadFixedStrings(const File& file,
                                                      const FileVariable& variable) const;

  /// The bytes of one value in the file, which libnetcdf may widen. 0 if that is not known.
  int64_t StoredWidth(const File& file, const FileVariable& variable) const;

  /// The fast way to numbers in deflated chunks. False if libnetcdf must read them.
  bool ReadDeflated(const File& file, const FileVariable& variable, const Box& box,
                    char* out) const;

 private:
  int64_t id_;
};

/// A file can name other files, for HDF5 to read in its place or to wait for. After this, one that
/// links to an object in another does not open.
void ForbidExternalLinks();

/// Fails if a dataset that libnetcdf has open takes its values from other files.
Status CheckNoValuesElsewhere();

}  // namespace lance_nd::netcdf
