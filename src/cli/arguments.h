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
  bool json = false;
  Verbosity verbosity = Verbosity::kNormal;
  std::string log_file;

  std::vector<std::string> files;
  IngestOptions ingest;

  std::optional<std::string> at;
  ScanOptions scan;
  bool with_values = false;
  std::string folder;
  std::vector<std::string> select;
  std::string where;
  std::string output;

  std::string predicate;
  CompactOptions compact;
  CleanupOptions cleanup;
  std::string version;
};

/// Returns the exit code instead if there is nothing to run: after `--help`, or a usage error.
std::variant<Arguments, int> ParseArguments(int argc, char** argv);

}  // namespace lance_nd::cli
