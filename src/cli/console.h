#pragma once

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/status.h>

#include "base/user_text.h"
#include "lance_nd/control.h"

namespace lance_nd::cli {

/// Lines up columns. Cells are made printable.
class TextTable {
 public:
  /// Each heading starts with '<' or '>', for the side to which its column is aligned.
  explicit TextTable(std::vector<std::string> headings);

  void Add(std::vector<std::string> cells);
  size_t size() const { return rows_.size(); }

  /// Takes out the rows so far. Later ones line up with them as far as they fit.
  std::string Drain();

 private:
  std::vector<bool> to_the_right_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

enum class Level { kDebug, kInfo, kWarning, kError };

/// Results go to stdout; logs, and progress if it is a terminal, to stderr.
class Console {
 public:
  explicit Console(arrow::StopToken stop) : stop_(std::move(stop)) {}

  /// Messages below this level go only to the log file. Above `kInfo`, no progress is shown.
  void set_lowest_level(Level level) { lowest_ = level; }
  arrow::Status OpenLogFile(const std::string& path);

  void Print(std::string_view text);
  /// Prints a line, and keeps it in the log file.
  void Report(std::string_view line);
  /// Fails if anything printed did not get out, as on a full disk.
  arrow::Status Flush();

  void Log(Level level, std::string_view message);

  /// Asks on stderr, and reads the answer from stdin. Only "y" and "yes" agree.
  bool Confirm(std::string_view question);

  /// Stops on Ctrl+C, and draws a bar once the work has taken a moment.
  Control Watch(std::string label);

 private:
  void Record(Level level, std::string_view line);
  void DrawProgress(std::string_view label, int64_t done, int64_t total);
  void ClearProgress();

  Level lowest_ = Level::kInfo;
  const arrow::StopToken stop_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> log_file_{nullptr, std::fclose};
  std::chrono::steady_clock::time_point started_, next_draw_;
  bool bar_is_shown_ = false;
};

}  // namespace lance_nd::cli
