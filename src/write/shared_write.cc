#include "write/shared_write.h"

#include "write/writer_state.h"

namespace lance_nd::write {
namespace {

void AddKeys(const proto::StringMap& keys, task::Message& task) {
  task.Add(std::ssize(keys));
  for (const auto& [key, value] : keys) task.Add(key).Add(value);
}

proto::StringMap ReadKeys(task::MessageReader& task) {
  proto::StringMap keys(task.Number());
  for (auto& entry : keys) entry = {task.Text(), task.Text()};
  return keys;
}

}  // namespace

Result<task::Message> SharedWrite::StartTask(task::TaskKind kind) {
  ARROW_ASSIGN_OR_RAISE(const std::string lease, writer_.files().Lend());
  const WriteOptions& options = writer_.options();
  task::Message task(kind, lease);
  task.Add(writer_.base().manifest(), {}).Add(static_cast<int64_t>(options.casting));
  task.Add(options.target_fragment_bytes).Add(options.group_variables ? 1 : 0);
  task.Add(options.group_memory_bytes).Add(options.write_parallelism);
  AddKeys(writer_.settings().column_defaults, task);
  task.Add(std::ssize(writer_.settings().column_options));
  for (const auto& [name, keys] : writer_.settings().column_options) AddKeys(keys, task.Add(name));
  return task;
}

Status SharedWrite::RunTask(const task::TaskCall& call,
                            const std::function<Status(Writer&)>& fill) {
  ARROW_ASSIGN_OR_RAISE(auto base, call.Version());
  const WriteOptions options{.casting = static_cast<Casting>(call.task.Number()),
                             .target_fragment_bytes = call.task.Number(),
                             .group_variables = call.task.Number() != 0,
                             .group_memory_bytes = call.task.Number(),
                             .stop = call.stop,
                             .write_parallelism = static_cast<int>(call.task.Number())};
  Router::Settings settings{options.casting, ReadKeys(call.task)};
  for (int64_t count = call.task.Number(); count > 0; --count) {
    const std::string name = call.task.Text();
    settings.column_options[name] = ReadKeys(call.task);
  }
  Writer writer = WriterState::Start(std::move(base), options, std::move(settings));
  WriterState& state = *WriterState::Of(writer);
  state.files().Borrow(call.lease);
  ARROW_RETURN_NOT_OK(fill(writer));
  ARROW_ASSIGN_OR_RAISE(const auto fragments, state.EndFragments());
  call.result.Add(std::ssize(fragments));
  for (const NewFragment* one : fragments) {
    call.result.Add({.schema = std::make_shared<file::Schema>(one->schema)}, {one->fragment});
  }
  state.files().HandOverAll();
  return Status::OK();
}

Status SharedWrite::TakeResult(size_t position, task::MessageReader& result) {
  for (int64_t count = result.Number(); count > 0; --count) {
    ARROW_ASSIGN_OR_RAISE(table::Manifest excerpt, result.Version());
    const std::scoped_lock lock(mutex_);
    fragments_.emplace(position, NewFragment{*excerpt.schema, std::move(excerpt.fragments.at(0))});
  }
  return Status::OK();
}

void SharedWrite::Finish() {
  for (auto& [position, fragment] : fragments_) writer_.Adopt(std::move(fragment));
  fragments_.clear();
}

}  // namespace lance_nd::write
