#pragma once

#include "model/values/subject.h"

namespace lance_nd::model {

/// Reads fields that hold one value in each row, such as an attribute with its siblings. Those that
/// decoding moved come from the record, and the limits of a packed variable are unpacked.
std::shared_ptr<const PartReader> MakeAttributeReader(Names& names, const Reference& reference);

}  // namespace lance_nd::model
