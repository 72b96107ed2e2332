#pragma once

#include <string>

#include "store/cloud/settings.h"

namespace lance_nd::store {

/// The file of the authorities to trust, or "" for libcurl's own choice.
Result<std::string> FindCaBundle(const Settings& settings);

}  // namespace lance_nd::store
