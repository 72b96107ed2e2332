#include "file/parallel_writes.h"

#include <algorithm>
#include <utility>

namespace lance_nd::file {

// The calling thread is one of those that encode. Files beyond the threads would only hold memory.
ParallelWrites::ParallelWrites(int count)
    : most_files_(std::min(count, ThreadsFor(/*waits_for_round_trips=*/true))),
      spare_threads_(std::make_shared<SpareThreads>(count - 1)) {
  finishing_.AllowThreads(most_files_);
}

Status ParallelWrites::Finish(std::unique_ptr<store::OutputFile> output) {
  finishing_.Spawn([file = std::shared_ptr(std::move(output))] { return file->Finish(); });
  return finishing_.WaitUntilWeight(most_files_ - 1);
}

}  // namespace lance_nd::file
