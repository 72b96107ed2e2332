#pragma once

#include <vector>

#include "file/schema.h"
#include "lance_nd/maintenance.h"

namespace lance_nd::maintenance {

std::vector<Sibling> FindSiblings(const file::Schema& schema);

}  // namespace lance_nd::maintenance
