#pragma once

#include "store/cloud/credentials.h"

namespace lance_nd::store {

/// Adds AWS Signature Version 4. It covers the body, unless x-amz-content-sha256 is set already.
void SignForAws(Request& request, const Credential& credential, std::string_view region);

}  // namespace lance_nd::store
