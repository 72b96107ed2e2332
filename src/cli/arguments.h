#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lance_nd/lance_nd.h"

namespace lance_nd::cli {

enum class Verbosity { kQuiet, kNormal, kVerbose };

/// All that a command line can say. Each command reads the parts that are its own.
struct Arguments {
  std::string command;
  std::string table;
  StorageOptions storage;
  std::string scheduler;
  bool json = false;
  bool dry_run = false;
  Verbosity verbosity = Verbosity::kNormal;
  std::string log_file;

  std::vector<std::string> files;
  SyncOptions ingest;
  std::optional<std::chrono::nanoseconds> interval;

  /// Also the second version of `diff`.
  std::optional<std::string> at;
  bool pin = false;
  ScanOptions scan;
  bool with_values = false;
  std::string folder;
  std::vector<std::string> select;
  std::string where;
  std::string output;
  VerifyOptions verify;

  std::string predicate;
  bool is_confirmed = false;
  CompactOptions compact;
  CleanupOptions cleanup;

  std::optional<std::string> version;
  std::optional<std::string> tag;
  bool deletes_tag = false;
  std::string key = DiffOptions().key;

  /// Whether the command's work is something other than what it prints.
  bool has_effects() const;
};

/// Returns the exit code instead if there is nothing to run: after `--help`, or a usage error.
std::variant<Arguments, int> ParseArguments(int argc, char** argv);

}  // namespace lance_nd::cli
