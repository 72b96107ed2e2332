#pragma once

#include <span>

#include "base/message.h"
#include "lance_nd/executor.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

/// Work that an `Executor` takes to another process. A task is a plain struct with a `kName` of its
/// own and a method `Result<Reply> Run(const Context&) const`.
namespace lance_nd::task {

/// A version with only the fragments that a task needs, so that its cost does not grow with the
/// table.
struct Excerpt {
  uint64_t version = 0;
  file::Schema schema;
  std::string file_version;
  std::vector<table::Fragment> fragments;

  static Excerpt Of(const table::Snapshot& whole, std::vector<table::Fragment> fragments = {}) {
    return {whole.version(), whole.schema(), whole.manifest().file_version, std::move(fragments)};
  }
  /// This fragment first, and then those that hold other parts of its rows.
  static Result<Excerpt> WithOtherParts(const table::Snapshot& whole,
                                        const table::Fragment& fragment);
};

/// What a task finds in the process that runs it.
struct Context {
  const table::Environment& environment;
  const StorageOptions& storage;
  /// The caller's, if the task writes data files.
  const std::string& lease;
  /// Under `lease`.
  table::NewFiles& files;
  const arrow::StopToken& stop;

  table::SnapshotPointer Open(const Excerpt& excerpt) const;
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

}  // namespace lance_nd::task
