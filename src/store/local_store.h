#pragma once

#include "store/store.h"

namespace lance_nd::store {

/// A relative `path` is resolved now, so the store stays put if the working directory changes.
Result<std::shared_ptr<Store>> OpenLocalStore(std::string_view path, std::string_view uri);

}  // namespace lance_nd::store
