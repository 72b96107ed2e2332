#include "task/task.h"

#include <algorithm>
#include <future>

#include "base/tasks.h"

namespace lance_nd::task {

Message::Message(TaskKind kind, std::string_view lease) {
  Add(LANCE_ND_VERSION).Add(static_cast<int64_t>(kind)).Add(lease);
}

Message& Message::Add(int64_t number) {
  proto::Writer(bytes_).add_int64(1, number);
  return *this;
}

Message& Message::Add(std::string_view text) {
  proto::Writer writer(bytes_);
  proto::WriteText(writer, 1, text);
  return *this;
}

Message& Message::Add(RangeSpan rows) {
  Add(std::ssize(rows));
  for (const Range& range : rows) Add(range.begin).Add(range.size());
  return *this;
}

Message& Message::AddOutcome(const Status& status) {
  Add(static_cast<int64_t>(status.code()));
  if (status.ok()) return *this;
  return Add(static_cast<int64_t>(KindOf(status)))
      .Add(store::IsNotFound(status) ? 1 : 0)
      .Add(status.message());
}

Message& Message::Add(const file::Field& field) {
  return Add({.schema = std::make_shared<file::Schema>(file::Schema{{field}})}, {});
}

Message& Message::Add(const table::Manifest& version, std::vector<table::Fragment> fragments) {
  const Bytes excerpt = table::SerializeManifest({.version = version.version,
                                                  .schema = version.schema,
                                                  .fragments = std::move(fragments),
                                                  .file_version = version.file_version});
  return Add(AsText(excerpt.span()));
}

Message& Message::Add(const table::Fragment& fragment) {
  return Add({.schema = std::make_shared<file::Schema>()}, {fragment});
}

proto::Reader& MessageReader::Next() {
  if (!reader_.Next()) throw protozero::end_of_buffer_exception();
  return reader_;
}

Result<TaskKind> MessageReader::Start(std::string& lease) {
  if (const std::string release = Text(); release != LANCE_ND_VERSION) {
    return InvalidArgument(
        "a worker has lance-nd-cpp {}, but its task comes from {}; install the same",
        LANCE_ND_VERSION, release);
  }
  const auto kind = static_cast<TaskKind>(Number());
  lease = Text();
  return kind;
}

int64_t MessageReader::Number() { return static_cast<int64_t>(Next().Integer()); }

std::string MessageReader::Text() { return std::string(Next().Text()); }

Ranges MessageReader::Rows() {
  Ranges rows;
  for (int64_t count = Number(); count > 0; --count) {
    const int64_t begin = Number();
    rows.push_back({begin, begin + Number()});
  }
  return rows;
}

Status MessageReader::Outcome() {
  const auto code = static_cast<arrow::StatusCode>(Number());
  if (code == arrow::StatusCode::OK) return Status::OK();
  const auto kind = static_cast<ErrorKind>(Number());
  if (Number() != 0) return SystemError(ENOENT, "", "").WithMessage(Text());
  return kind == ErrorKind::kOther ? Status(code, Text()) : MakeError(kind, Text());
}

Result<table::Manifest> MessageReader::Version() {
  return table::ParseManifest(AsBytes(Next().Text()));
}

Result<file::Field> MessageReader::OneField() {
  ARROW_ASSIGN_OR_RAISE(const table::Manifest excerpt, Version());
  if (excerpt.schema->fields.size() != 1) return Corrupt("a task lacks its field");
  return excerpt.schema->fields[0];
}

Result<table::Fragment> MessageReader::OneFragment() {
  ARROW_ASSIGN_OR_RAISE(table::Manifest excerpt, Version());
  if (excerpt.fragments.size() != 1) return Corrupt("a task lacks its fragment");
  return std::move(excerpt.fragments[0]);
}

Result<table::SnapshotPointer> TaskCall::Version() const {
  ARROW_ASSIGN_OR_RAISE(table::Manifest excerpt, task.Version());
  return std::make_shared<table::Snapshot>(environment, std::move(excerpt));
}

Status ForEachTask(const Executor& executor, size_t count,
                   const std::function<Status(size_t)>& body, int threads) {
  if (!executor) return ParallelFor(count, body, threads);
  // Each thread only waits. Twice the slots, so that a worker's next task is there already.
  constexpr int kMostThreads = 1024;
  const size_t at_once = 2 * static_cast<size_t>(std::clamp(executor.slots, 1, kMostThreads / 2));
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    Status status;
    for (size_t index = next++; status.ok() && index < count; index = next++) status = body(index);
    if (!status.ok()) next = count;
    return status;
  };
  std::vector<std::future<Status>> running(std::min(count, at_once));
  for (auto& thread : running) thread = std::async(std::launch::async, work);
  Status status;
  for (auto& thread : running) status &= thread.get();
  return status;
}

}  // namespace lance_nd::task
