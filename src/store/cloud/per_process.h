#pragma once

#include <unistd.h>

#include <atomic>

namespace lance_nd::store {

/// The one `T` of this process. A forked child gets a new one, since it must share neither sockets
/// nor held locks with its parent. None is destroyed: threads may use it while the process ends.
template <typename T>
T& PerProcess() {
  struct Owned {
    pid_t process = getpid();
    T value;
  };
  static std::atomic<Owned*> current = nullptr;
  Owned* seen = current;
  if (seen != nullptr && seen->process == getpid()) return seen->value;
  auto* fresh = new Owned;
  if (!current.compare_exchange_strong(seen, fresh)) delete fresh;
  return current.load()->value;
}

}  // namespace lance_nd::store
