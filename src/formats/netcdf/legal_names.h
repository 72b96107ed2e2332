#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "model/record/file.h"

namespace lance_nd::netcdf {

/// Names that libnetcdf will write, for those of a file. What it forbids becomes '_', what is too
/// long is cut, and names that differ stay different. The file must outlive this.
class LegalNames {
 public:
  explicit LegalNames(const File& file);

  const char* Of(const std::string& name) const;

 private:
  std::unordered_map<std::string_view, std::string> changed_;
};

}  // namespace lance_nd::netcdf
