#pragma once

#include <memory>
#include <string>

#include "store/cloud/bucket.h"

namespace lance_nd::store {

/// Makes no request. A read fails if the object turns out to have another size. With a `revision`,
/// see `RemoteStore::OpenAsListed`.
std::unique_ptr<InputFile> OpenObject(std::shared_ptr<Bucket> bucket, std::string key, int64_t size,
                                      std::optional<uint64_t> revision = std::nullopt);

/// See `Store::ReadTail`.
Result<Bytes> ReadObjectTail(Bucket& bucket, const std::string& key, int64_t size);

}  // namespace lance_nd::store
