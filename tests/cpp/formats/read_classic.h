#pragma once

#include "formats/netcdf/classic.h"

namespace lance_nd::netcdf {

/// With all its values.
inline Result<File> ReadClassic(std::string_view bytes) {
  ARROW_ASSIGN_OR_RAISE(const auto open, OpenClassic(bytes));
  ARROW_RETURN_NOT_OK(open->ReadAllBut({}));
  return std::move(open->file());
}

}  // namespace lance_nd::netcdf
