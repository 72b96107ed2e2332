#include "task/task.h"

#include <algorithm>
#include <future>
#include <set>

#include <arrow/buffer.h>

#include "base/exceptions.h"
#include "base/tasks.h"

namespace lance_nd::task {
namespace {

struct Header {
  std::string_view release;
  std::string_view name;
  std::string lease;
};

// A task holds positions and sizes that it trusts, so a checksum at its end vouches for them.
std::string Seal(const MessageWriter& message) {
  std::string bytes;
  for (const std::string_view piece : message.Pieces()) bytes += piece;
  const uint64_t checksum = Checksum(AsBytes(bytes));
  return bytes.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
}

Result<MessageReader> Unseal(std::string_view what, std::string bytes) {
  const ByteSpan all = AsBytes(bytes);
  const size_t size = all.size() - sizeof(uint64_t);
  if (all.size() < sizeof(uint64_t) || Checksum(all.first(size)) != Load<uint64_t>(&all[size])) {
    return Corrupt("{} is malformed, or from another release of lance-nd-cpp", what);
  }
  bytes.resize(size);
  return MessageReader(arrow::Buffer::FromString(std::move(bytes)));
}

Status RunInto(MessageWriter& reply, std::span<const Kind> kinds, std::string_view task,
               std::string_view uri, const StorageOptions& storage, const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(MessageReader message, Unseal("the task", std::string(task)));
  const auto header = message.Get<Header>();
  if (header.release != LANCE_ND_VERSION) {
    return InvalidArgument(
        "a worker has lance-nd-cpp {}, but its task comes from {}; install the same",
        LANCE_ND_VERSION, header.release);
  }
  const auto kind = std::ranges::find(kinds, header.name, &Kind::name);
  if (kind == kinds.end()) return InvalidArgument("this is no task of lance-nd-cpp");
  table::Environment environment;
  ARROW_ASSIGN_OR_RAISE(environment.store, store::OpenStore(uri, storage));
  // On a disk of its own, a worker would write files that nobody finds, or call sound ones lost.
  ARROW_ASSIGN_OR_RAISE(const bool is_shared, table::SeesTable(*environment.store, header.lease));
  if (!is_shared) {
    return InvalidArgument(
        "a worker does not see {}; put the table in a bucket, or on a disk that all workers have "
        "at the same path",
        uri);
  }
  table::NewFiles files(environment);
  files.Borrow(header.lease);
  ARROW_RETURN_NOT_OK(kind->run(message, {environment, storage, header.lease, files, stop}, reply));
  files.HandOverAll();
  return Status::OK();
}

}  // namespace

Result<Excerpt> Excerpt::WithOtherParts(const table::Snapshot& whole,
                                        const table::Fragment& fragment) {
  const std::vector<table::Fragment>& all = whole.manifest().fragments;
  const auto lies_here = [&](const auto& part) {
    return all[part.second.fragment].id == fragment.id;
  };
  ARROW_ASSIGN_OR_RAISE(const table::PartIndex* parts, whole.Parts());
  std::set<size_t> others;
  for (const auto& [id, group] : parts->groups()) {
    if (std::ranges::none_of(group.places, lies_here)) continue;
    for (const auto& part : group.places) {
      if (!lies_here(part)) others.insert(part.second.fragment);
    }
  }
  Excerpt excerpt = Of(whole, {fragment});
  for (const size_t position : others) excerpt.fragments.push_back(all[position]);
  return excerpt;
}

table::SnapshotPointer Context::Open(const Excerpt& excerpt) const {
  return std::make_shared<table::Snapshot>(
      environment, table::Manifest{.version = excerpt.version,
                                   .schema = std::make_shared<file::Schema>(excerpt.schema),
                                   .fragments = excerpt.fragments,
                                   .file_version = excerpt.file_version});
}

std::string Run(std::span<const Kind> kinds, std::string_view task, std::string_view uri,
                const StorageOptions& storage, const arrow::StopToken& stop) {
  MessageWriter reply;
  const Status status =
      RunCatching([&] { return RunInto(reply, kinds, task, uri, storage, stop); });
  if (!status.ok()) {
    reply.Clear();
    reply.Put(status);
  }
  return Seal(reply);
}

MessageWriter StartMessage(std::string_view name, const std::string& lease) {
  MessageWriter message;
  message.Put(Header{LANCE_ND_VERSION, name, lease});
  return message;
}

Result<MessageReader> Exchange(const Executor& executor, const MessageWriter& task,
                               const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(std::string reply, executor.run(Seal(task), stop));
  return Unseal("a task's result", std::move(reply));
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
