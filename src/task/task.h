#pragma once

#include <span>
#include <string>

#include "lance_nd/executor.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

/// Work that an `Executor` takes to another process. A task carries the part of the manifest that
/// it needs, so its cost does not grow with the table.
namespace lance_nd::task {

enum class TaskKind { kRewrite = 1, kCheck, kSelect, kExport, kLoad, kConvert, kFit, kChecksum };

/// A task or its result: values in an order that both ends know.
class Message {
 public:
  Message() = default;
  /// `lease` is what `NewFiles::Lend` gave, if the task writes data files.
  explicit Message(TaskKind kind, std::string_view lease = {});

  Message& Add(int64_t number);
  Message& Add(std::string_view text);
  Message& Add(RangeSpan rows);
  Message& AddOutcome(const Status& status);
  Message& Add(const file::Field& field);
  /// A version that has only this schema and these fragments.
  Message& Add(const table::Manifest& version, std::vector<table::Fragment> fragments);
  Message& Add(const table::Fragment& fragment);

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

/// Throws like `proto::Reader`; use it inside `proto::Parse`.
class MessageReader {
 public:
  explicit MessageReader(std::string_view message) : reader_(message) {}

  /// Reads the start of a task, and checks that it comes from this release.
  Result<TaskKind> Start(std::string& lease);

  int64_t Number();
  std::string Text();
  Ranges Rows();
  Status Outcome();
  Result<file::Field> OneField();
  Result<table::Manifest> Version();
  Result<table::Fragment> OneFragment();

 private:
  proto::Reader& Next();

  proto::Reader reader_;
};

/// What the function that runs a kind of task gets.
struct TaskCall {
  MessageReader& task;
  Message& result;
  const table::Environment& environment;
  const StorageOptions& storage;
  const std::string& lease;
  /// Under `lease`.
  table::NewFiles& files;
  const arrow::StopToken& stop;

  Result<table::SnapshotPointer> Version() const;
};

/// Has the task run, and calls `read` with a `MessageReader` on its result.
template <typename Read>
auto Delegate(const Executor& executor, const Message& task, const arrow::StopToken& stop,
              const Read& read) -> decltype(read(std::declval<MessageReader&>())) {
  ARROW_ASSIGN_OR_RAISE(const std::string result, executor.run(task.bytes(), stop));
  MessageReader reader(result);
  return proto::Parse("a task's result", [&]() -> decltype(read(reader)) {
    ARROW_RETURN_NOT_OK(reader.Outcome());
    return read(reader);
  });
}

/// `ParallelFor` on `threads` threads, or with an executor on enough to keep that busy.
Status ForEachTask(const Executor& executor, size_t count,
                   const std::function<Status(size_t)>& body, int threads = 0);

}  // namespace lance_nd::task
