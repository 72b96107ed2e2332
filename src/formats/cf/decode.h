#pragma once

#include <string>
#include <vector>

#include "base/errors.h"
#include "formats/cf/attributes.h"
#include "lance_nd/dataset.h"
#include "model/record/file.h"

namespace lance_nd::netcdf {

/// The row for a file, with its encoding record. The arguments are those of `ReadOptions`.
Result<Dataset> Decode(File file, bool raw, const std::vector<std::string>& displaced_attrs,
                       AttributeConverter& converter);

}  // namespace lance_nd::netcdf
