#include "table/environment.h"

#include <algorithm>
#include <thread>

#include "base/random.h"
#include "base/tasks.h"

namespace lance_nd::table {

TimePoint SystemTime() { return std::chrono::system_clock::now(); }

void SleepBeforeRetry(int attempt) {
  const uint64_t window = uint64_t{2000} << std::min(attempt, 6);
  std::this_thread::sleep_for(std::chrono::microseconds(RandomNumber() % window));
}

int FragmentsAtOnce(const store::Store& store) { return store.is_remote() ? 8 : 0; }

Status OverlapCalls(const store::Store& store, size_t count,
                    const std::function<Status(size_t)>& body) {
  return ParallelFor(count, body, ThreadsFor(store.is_remote()));
}

}  // namespace lance_nd::table
