#pragma once

#include <optional>

#include "base/errors.h"
#include "cli/console.h"
#include "lance_nd/lance_nd.h"

namespace lance_nd::cli {

/// What all commands share: the arguments that mean the same in each, and the means to answer.
struct Invocation {
  Console& console;
  arrow::StopToken stop;
  std::string table;
  /// A folder to write to. It shares the table's storage options, and may be in another cloud.
  std::string destination;
  StorageOptions storage;
  std::optional<std::string> at;
  std::string scheduler;
  /// Empty without a scheduler.
  Executor executor;
  bool dry_run = false;
  CommitNote note;
  bool json = false;
  std::string log_file;
  /// Whether the command's work is something other than what it prints.
  bool has_effects = false;
  /// Most commands change the table in one step, or not at all.
  std::string after_interruption = "the table is as it was";

  /// That version, or the latest.
  Result<Table> OpenAt(const std::optional<std::string>& version) const;
  Result<Table> Open() const { return OpenAt(at); }

  /// The same result, for programs and for people.
  Status Answer(const std::string& document, std::string_view line) const;

  /// More lines for people, after the answer.
  void Add(std::string_view line) const;

  /// "`count` `noun`s `done`", or "would be `done`" in a dry run.
  std::string Done(int64_t count, std::string_view noun, std::string_view done) const;
  /// For the end of an answer.
  std::string RuleMade(int64_t id) const;
  std::string VersionNow(uint64_t version, bool is_new) const;
};

inline constexpr size_t kListedAtMost = 20;

/// Joins the first items with commas.
std::string Listed(std::vector<std::string> items);
std::string Listed(const std::vector<uint64_t>& numbers);
std::string Describe(const std::vector<Sibling>& siblings);

}  // namespace lance_nd::cli
