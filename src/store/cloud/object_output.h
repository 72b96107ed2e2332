#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <string>

#include "store/cloud/bucket.h"

namespace lance_nd::store {

/// S3 takes 10,000 parts, and Azure blocks of 4,000 MiB. Parts that double with each thousand
/// hold 7 TiB within both limits.
constexpr size_t PartSize(size_t index) {
  constexpr size_t kMiB = 1 << 20;
  return std::min(8 * kMiB << std::min<size_t>(index / 1000, 9), 4000 * kMiB);
}

/// Sends parts while the caller goes on. A file of one part is one put, which `on_put` is shown
/// after it has succeeded. Without `on_put`, the object may replace another. It is then left in
/// place if `Finish` fails, since it is whole either way.
std::unique_ptr<OutputFile> CreateObject(std::shared_ptr<Bucket> bucket, std::string key,
                                         std::function<void(const PutQuery&)> on_put);

}  // namespace lance_nd::store
