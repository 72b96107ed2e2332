#pragma once

#include <functional>
#include <memory>

#include "store/store.h"

namespace lance_nd::table {

TimePoint SystemTime();
void SleepBeforeRetry(int attempt);

/// All that a table takes from outside. Tests replace any of it.
struct Environment {
  std::shared_ptr<store::Store> store;
  std::function<TimePoint()> now = SystemTime;
  std::function<void(int attempt)> before_retry = SleepBeforeRetry;
};

/// How many whole fragments to read at once: more than there are cores if that hides the store's
/// delay, but few, since each takes memory. 0 for one a core.
int FragmentsAtOnce(const store::Store& store);

/// `ParallelFor` over work that mostly waits for the store, with enough threads to hide its delay.
Status OverlapCalls(const store::Store& store, size_t count,
                    const std::function<Status(size_t)>& body);

}  // namespace lance_nd::table
