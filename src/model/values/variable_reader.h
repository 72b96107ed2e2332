#pragma once

#include "model/values/subject.h"

namespace lance_nd::model {

/// Reads one column of a variable. `wants_times` decodes all that has the units of a time.
Result<std::shared_ptr<const PartReader>> MakeVariableReader(Names& names, const Field& column,
                                                             bool wants_times,
                                                             bool wants_bounds = true);

/// Of a variable with this name and these attributes.
Units UnitsOf(std::string_view variable, const Attributes& attributes);

}  // namespace lance_nd::model
