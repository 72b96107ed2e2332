#pragma once

#include "model/values/subject.h"

namespace lance_nd::sql {

/// Times of any calendar as a row stores them: as the numbers of its file, or else as timestamps.
/// `variable` is null for one that is new. Only the `wanted` times count, and others become null.
Result<model::ArrayPtr> AsStoredTimes(const model::ArrayPtr& times, RangeSpan wanted,
                                      const model::Part* variable, int64_t row);

}  // namespace lance_nd::sql
