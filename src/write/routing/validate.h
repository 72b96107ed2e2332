#pragma once

#include <optional>

#include "base/errors.h"
#include "lance_nd/dataset.h"

namespace lance_nd::write {

/// `InvalidArgument`, naming the variable or attribute, unless the dataset can be stored as a row.
Status Validate(const Dataset& dataset);

/// `SchemaMismatch` if the row's encoding record says that it is raw and the table is not, or the
/// other way round.
Status CheckDecoding(const Dataset& dataset, bool is_raw_table);

/// The dataset with types that Lance lacks (views, dictionaries, other lists) turned into the ones
/// that hold the same values. Empty if there is nothing to turn.
Result<std::optional<Dataset>> Normalize(const Dataset& dataset);

/// Only ingest may write the rows of a split file.
Status CheckIsNoPart(const Dataset& dataset);

}  // namespace lance_nd::write
