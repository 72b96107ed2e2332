#pragma once

#include <span>

#include "base/message.h"
#include "lance_nd/executor.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

namespace lance_nd {

/// These travel in the form that a manifest gives them.
void ToMessage(const table::Manifest& manifest, MessageWriter& message);
void ToMessage(const table::Fragment& fragment, MessageWriter& message);
void ToMessage(const file::Schema& schema, MessageWriter& message);
void ToMessage(const file::Field& field, MessageWriter& message);
void FromMessage(MessageReader& message, table::Manifest& manifest);
void FromMessage(MessageReader& message, table::Fragment& fragment);
void FromMessage(MessageReader& message, file::Schema& schema);
void FromMessage(MessageReader& message, file::Field& field);

/// Work that an `Executor` takes to another process. A task is a struct with a `kName` of its own,
/// its `Fields()`, and a method `Result<Reply> Run(const Context&) const`.
namespace task {

/// The number and schema of a version. A task carries this and only the fragments that it needs, so
/// its cost does not grow with the table.
table::Manifest Excerpt(const table::Snapshot& snapshot);

/// What a task finds in the process that runs it.
struct Context {
  const table::Environment& environment;
  const StorageOptions& storage;
  /// The caller's, if the task writes data files.
  const std::string& lease;
  /// Under `lease`.
  table::NewFiles& files;
  const arrow::StopToken& stop;

  table::SnapshotPointer Open(table::Manifest excerpt,
                              std::vector<table::Fragment> fragments) const;
};

/// How a layer offers a task to `Run`.
struct Kind {
  std::string_view name;
  Status (*run)(MessageReader& task, const Context& context, MessageWriter& reply);

  template <typename Task>
  static constexpr Kind Of() {
    return {Task::kName, [](MessageReader& message, const Context& context, MessageWriter& reply) {
              const auto task = message.Get<Task>();
              ARROW_RETURN_NOT_OK(message.status());
              const auto result = task.Run(context);
              reply.Put(result);
              return result.status();
            }};
  }
};

/// `RunTask` for a task of one of these kinds.
std::string Run(std::span<const Kind> kinds, std::string_view task, std::string_view uri,
                const StorageOptions& storage, const arrow::StopToken& stop);

/// The two steps of `Delegate` that are the same for all tasks.
MessageWriter StartMessage(std::string_view name, const std::string& lease);
Result<MessageReader> Exchange(const Executor& executor, const MessageWriter& task,
                               const arrow::StopToken& stop);

template <typename Task>
using ResultOf = decltype(std::declval<Task>().Run(std::declval<Context>()));

/// Returns what the task's `Run` returns in the other process.
template <typename Task>
ResultOf<Task> Delegate(const Executor& executor, const Task& task, const arrow::StopToken& stop,
                        const std::string& lease = {}) {
  MessageWriter message = StartMessage(Task::kName, lease);
  message.Put(task);
  ARROW_ASSIGN_OR_RAISE(MessageReader reply, Exchange(executor, message, stop));
  auto result = reply.Get<ResultOf<Task>>();
  ARROW_RETURN_NOT_OK(reply.status());
  return result;
}

/// For a task that writes data files. The caller must `Adopt` those that it keeps.
template <typename Task>
ResultOf<Task> Delegate(table::NewFiles& files, const Task& task, const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const std::string lease, files.Lend());
  return Delegate(files.executor(), task, stop, lease);
}

/// `ParallelFor` on `threads` threads, or with an executor on enough to keep that busy.
Status ForEachTask(const Executor& executor, size_t count,
                   const std::function<Status(size_t)>& body, int threads = 0);

}  // namespace task
}  // namespace lance_nd
