#pragma once

#include <algorithm>
#include <memory>

#include "base/tasks.h"
#include "store/store.h"

namespace lance_nd::file {

/// Lets a run of data files share `count` threads for encoding, and has up to `count` of them on
/// their way to the store at once. Call it from one thread at a time.
class ParallelWrites {
 public:
  // The calling thread is one of those that encode. Files beyond the threads would only hold
  // memory.
  explicit ParallelWrites(int count)
      : most_files_(std::min(count, ThreadsFor(/*waits_for_round_trips=*/true))),
        spare_threads_(std::make_shared<SpareThreads>(count - 1)) {
    finishing_.AllowThreads(most_files_);
  }

  const std::shared_ptr<SpareThreads>& spare_threads() const { return spare_threads_; }

  /// Finishes the file on another thread, and returns once there is room for the next one.
  /// An error may be that of an earlier file.
  Status Finish(std::unique_ptr<store::OutputFile> output) {
    finishing_.Spawn([file = std::shared_ptr(std::move(output))] { return file->Finish(); });
    return finishing_.WaitUntilWeight(most_files_ - 1);
  }

  /// After this, all finished files survive a power loss.
  Status Wait() { return finishing_.Wait(); }

 private:
  const int most_files_;
  const std::shared_ptr<SpareThreads> spare_threads_;
  TaskGroup finishing_;
};

}  // namespace lance_nd::file
