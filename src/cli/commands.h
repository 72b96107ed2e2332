#pragma once

#include "base/errors.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace lance_nd::cli {

Status RunCommand(const Arguments& arguments, Console& console);

/// What each command gets.
struct Invocation {
  const Arguments& arguments;
  Console& console;
  /// Empty without `--scheduler`.
  Executor executor;

  /// The version that `--at` names, or the latest.
  Result<Table> Open() const;

  /// The same result, for programs and for people.
  Status Answer(const std::string& json, std::string_view line) const;

  /// More lines for people, after the answer.
  void Add(std::string_view line) const;

  /// "`count` `noun`s `done`", or "would be `done`" in a dry run.
  std::string Done(int64_t count, std::string_view noun, std::string_view done) const;
  std::string VersionNow(uint64_t version, bool is_new) const;
};

inline constexpr size_t kListedAtMost = 20;

/// Joins the first items with commas.
std::string Listed(std::vector<std::string> items);
std::string Listed(const std::vector<uint64_t>& numbers);
std::string Describe(const std::vector<Sibling>& siblings);

Status RunIngest(const Invocation& call);
Status RunSync(const Invocation& call);

Status RunInfo(const Invocation& call);
Status RunCount(const Invocation& call);
Status RunScan(const Invocation& call);
Status RunQuery(const Invocation& call);
Status RunExport(const Invocation& call);
Status RunVerify(const Invocation& call);

Status RunDelete(const Invocation& call);
Status RunCompact(const Invocation& call);
Status RunAddStats(const Invocation& call);
Status RunCleanup(const Invocation& call);
Status RunPurge(const Invocation& call);

Status RunVersions(const Invocation& call);
Status RunRestore(const Invocation& call);
Status RunTag(const Invocation& call);
Status RunDiff(const Invocation& call);

}  // namespace lance_nd::cli
