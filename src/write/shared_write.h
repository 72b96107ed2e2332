#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "lance_nd/writer.h"
#include "task/task.h"
#include "write/writer_state.h"

namespace lance_nd::write {

/// Lets tasks write the rows of one writer. Each grows a schema of its own; the writer's commit
/// routes their files by name and type, as it does after a rival's. Safe to share between threads.
class SharedWrite {
 public:
  explicit SharedWrite(Writer& writer) : writer_(*WriterState::Of(writer)) {}

  /// The caller adds what the task is to write.
  Result<task::Message> StartTask(task::TaskKind kind);

  /// The task's side. `fill` reads the rest of the task, and may add to the result first.
  static Status RunTask(const task::TaskCall& call, const std::function<Status(Writer&)>& fill);

  /// Reads the rest of a result. `position` orders the rows of the tasks.
  Status TakeResult(size_t position, task::MessageReader& result);

  /// Gives all fragments to the writer.
  void Finish();

 private:
  WriterState& writer_;
  std::mutex mutex_;
  std::multimap<size_t, NewFragment> fragments_;
};

}  // namespace lance_nd::write
