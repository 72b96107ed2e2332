#pragma once

#include <functional>
#include <memory>

#include "store/remote.h"

namespace lance_nd::store {

/// The files of `memory://NAME/PATH`. A name keeps its files until the process ends.
std::shared_ptr<RemoteStore> OpenMemoryStore(const RemoteUri& uri);

/// An empty store that no URI leads to, whose files take their times from `clock`.
std::shared_ptr<RemoteStore> MakeMemoryStore(std::function<TimePoint()> clock,
                                             std::string name = "unnamed");

}  // namespace lance_nd::store
