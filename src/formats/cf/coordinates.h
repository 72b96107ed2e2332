#pragma once

#include <string>
#include <vector>

#include "formats/cf/cf_attributes.h"
#include "lance_nd/dataset.h"
#include "model/record/file.h"

namespace lance_nd::netcdf {

/// Finds the coordinates that xarray would, group by group, and gives each data variable of the row
/// a `coordinates` attribute that lists those that fit it and are not named after their dimension.
/// Returns the list of those that fit none. Moves the groups' own `coordinates` out of the row.
Result<std::string> ListCoordinates(File& file, const std::vector<CfAttributes>& cf,
                                    std::vector<Variable>& variables);

Attribute CoordinatesAttribute(const std::string& names);

}  // namespace lance_nd::netcdf
