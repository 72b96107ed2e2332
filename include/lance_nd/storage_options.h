#pragma once

#include <map>
#include <string>

namespace lance_nd {

/// How to reach a bucket, with Lance's `storage_options` keys, such as `region` or `endpoint`.
/// What they leave open comes from the environment and the cloud's usual credential chain.
using StorageOptions = std::map<std::string, std::string>;

}  // namespace lance_nd
