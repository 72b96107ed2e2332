#pragma once

#include <functional>
#include <vector>

#include "task/task.h"
#include "write/writer_state.h"

namespace lance_nd::write {

/// What a task needs to write some of a writer's rows. Each task grows a schema of its own; the
/// writer's commit routes their files by name and type, as it does after a rival's.
struct SharedWrite {
  task::Excerpt excerpt;
  WriteOptions options;
  Router::Settings settings;

  static SharedWrite Of(const WriterState& writer) {
    return {task::Excerpt::Of(*writer.base()), writer.options(), writer.settings()};
  }

  auto Fields() {
    return std::tie(excerpt, options.casting, options.target_fragment_bytes,
                    options.group_variables, options.group_memory_bytes, options.write_parallelism,
                    settings.casting, settings.column_defaults, settings.column_options);
  }

  /// The task's side. It returns what `fill` has written, for the first writer to `Adopt`.
  Result<std::vector<NewFragment>> Write(const task::Context& context,
                                         const std::function<Status(Writer&)>& fill) const;
};

}  // namespace lance_nd::write
