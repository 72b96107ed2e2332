#include "cli/console.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/errors.h"
#include "lance_nd/time_point.h"

namespace lance_nd::cli {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr std::array<std::string_view, 4> kLevelNames = {"DEBUG", "INFO", "WARNING", "ERROR"};

void Put(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

size_t Width(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuationByte);
}

// A message may have several lines, as one with a caret has. Only its first starts at the margin.
std::string EscapeLines(std::string_view text) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += Escape(text.substr(0, end)) + "\n  ";
    text.remove_prefix(end + 1);
  }
  return lines + Escape(text);
}

}  // namespace

TextTable::TextTable(std::vector<std::string> headings) : widths_(headings.size()) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    heading.erase(0, 1);
  }
  Add(std::move(headings));
}

void TextTable::Add(std::vector<std::string> cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i] = Escape(cells[i]);
    widths_[i] = std::max(widths_[i], Width(cells[i]));
  }
  rows_.push_back(std::move(cells));
}

std::string TextTable::Drain() {
  std::string text;
  for (const std::vector<std::string>& cells : std::exchange(rows_, {})) {
    std::string line;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths_[i] - Width(cells[i]), ' ');
      line += (to_the_right_[i] ? padding + cells[i] : cells[i] + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

Status Console::OpenLogFile(const std::string& path) {
  log_file_.reset(std::fopen(path.c_str(), "ae"));
  return log_file_ ? Status::OK() : SystemError(errno, "open the log file", path);
}

void Console::Print(std::string_view text) {
  ClearProgress();
  Put(stdout, text);
}

void Console::Report(std::string_view line) {
  Print(Escape(line) + "\n");
  Record(Level::kInfo, Escape(line));
}

Status Console::Flush() {
  ClearProgress();
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return Status::OK();
  return SystemError(errno, "write", "the output");
}

void Console::Log(Level level, std::string_view message) {
  if (level < lowest_ && !log_file_) return;
  const std::string lines = EscapeLines(message);
  Record(level, lines);
  if (level < lowest_) return;
  ClearProgress();
  Put(stderr, fmt::format("{} {}\n", kLevelNames[static_cast<size_t>(level)], lines));
}

void Console::Record(Level level, std::string_view line) {
  if (!log_file_) return;
  Put(log_file_.get(), fmt::format("{} {} {}\n", FormatTime(std::chrono::system_clock::now()),
                                   kLevelNames[static_cast<size_t>(level)], line));
  std::fflush(log_file_.get());
}

bool Console::Confirm(std::string_view question) {
  constexpr int kPollMilliseconds = 50;
  ClearProgress();
  Put(stderr, fmt::format("{} [y/N] ", question));
  std::string answer;
  while (!stop_.IsStopRequested() && !answer.ends_with('\n')) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&input, 1, kPollMilliseconds) <= 0) continue;
    char next = 0;
    if (read(STDIN_FILENO, &next, 1) != 1) break;
    answer += next;
  }
  if (isatty(STDIN_FILENO) == 0 || !answer.ends_with('\n')) Put(stderr, "\n");
  std::erase_if(answer, [](char c) { return c == '\n' || c == '\r' || c == ' '; });
  answer = AsciiToLower(answer);
  return !stop_.IsStopRequested() && (answer == "y" || answer == "yes");
}

Control Console::Watch(std::string label) {
  Control control{.stop = stop_};
  if (lowest_ > Level::kInfo || isatty(STDERR_FILENO) == 0) return control;
  started_ = steady_clock::now();
  next_draw_ = started_ + milliseconds(200);
  control.progress = [this, label = std::move(label)](int64_t done, int64_t total) {
    DrawProgress(label, done, total);
  };
  return control;
}

void Console::DrawProgress(std::string_view label, int64_t done, int64_t total) {
  constexpr int kBarWidth = 24;
  const auto now = steady_clock::now();
  if (now < next_draw_ || total <= 0) return;
  next_draw_ = now + milliseconds(80);
  const double share = static_cast<double>(done) / static_cast<double>(total);
  std::string line = fmt::format("\r{} [{:<{}}] {:3.0f}% {}/{}", label,
                                 std::string(static_cast<size_t>(share * kBarWidth), '#'),
                                 kBarWidth, 100 * share, done, total);
  if (done > 0) {
    const double elapsed = std::chrono::duration<double>(now - started_).count();
    line += fmt::format(", {:.0f} s left", elapsed / share - elapsed);
  }
  Put(stderr, line + "\x1b[K");
  bar_is_shown_ = true;
}

void Console::ClearProgress() {
  if (std::exchange(bar_is_shown_, false)) Put(stderr, "\r\x1b[K");
}

}  // namespace lance_nd::cli
