#pragma once

#include "store/remote.h"

/// All that liblance_nd_cloud.so exports.
extern "C" [[gnu::visibility("default")]] void LanceNdOpenCloudStore(
    const lance_nd::store::RemoteUri& uri, const lance_nd::StorageOptions& options,
    arrow::Result<std::shared_ptr<lance_nd::store::RemoteStore>>& store);
