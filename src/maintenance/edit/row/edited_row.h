#pragma once

#include "base/errors.h"
#include "lance_nd/dataset.h"

namespace lance_nd::edit {

/// `edited` is `row` with other values and attributes, and still has the row's record. This makes
/// those changes as an update would, so that the record leads to a true file. A dataset with a new
/// variable, shape or type is returned as it is.
Result<Dataset> WithTrueRecord(const Dataset& row, const Dataset& edited);

}  // namespace lance_nd::edit
