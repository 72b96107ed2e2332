#pragma once

#include "store/cloud/http.h"

namespace lance_nd::store {

/// One profile of ~/.aws/config and ~/.aws/credentials. Empty if they do not have it.
Fields ReadAwsProfile(const Settings& settings, const std::string& name);

}  // namespace lance_nd::store
