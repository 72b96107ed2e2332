#pragma once

#include <memory>
#include <string>

#include "lance_nd/subsets.h"
#include "store/store.h"

namespace lance_nd::archive {

/// A NetCDF file that is yet to be written, on a disk or in a bucket.
class NewNetCdfFile {
 public:
  /// Refuses a name that is taken, before any work is done.
  static Result<NewNetCdfFile> At(std::string_view path, const SaveOptions& options);

  /// As `SaveNetCdf`.
  Status Write(const Dataset& dataset, const ReadBlock& read) const;

 private:
  std::shared_ptr<store::Store> folder_;
  std::string name_;
  arrow::StopToken stop_;
};

}  // namespace lance_nd::archive
