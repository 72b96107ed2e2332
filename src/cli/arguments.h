#pragma once

#include <CLI/CLI.hpp>

#include "cli/invocation.h"

namespace lance_nd::cli {

/// A command binds each of its arguments to the variable that gets the value. A `name` without
/// dashes is positional, and `type` stands for the value in the help.
class Arguments {
 public:
  Arguments(CLI::App& command, Invocation& call, std::function<void()> parse)
      : command_(command), call_(call), parse_(std::move(parse)) {}

  CLI::Option* Flag(const char* name, bool& is_given, const char* help);
  CLI::Option* Flag(const char* name, const char* help, const std::function<void()>& when_given);

  template <typename T>
  CLI::Option* Value(const char* name, const char* type, T& value, const char* help) {
    return command_.add_option(name, value, help)->type_name(type);
  }

  template <typename T>
  CLI::Option* Value(const char* name, const char* type, std::optional<T>& value,
                     const char* help) {
    const auto store = [&value](const T& given) { value = given; };
    return command_.add_option_function<T>(name, store, help)->type_name(type);
  }

  /// A `take` that refuses the text throws `CLI::ValidationError`.
  CLI::Option* Text(const char* name, const char* type, const char* help,
                    const std::function<void(const std::string&)>& take);

  template <typename T>
  CLI::Option* Parsed(const char* name, const char* type, T& value,
                      Result<T> (*parse)(std::string_view), const char* help) {
    return Text(name, type, help, [name, &value, parse](const std::string& text) {
      const Status parsed = parse(text).Value(&value);
      if (!parsed.ok()) throw CLI::ValidationError(name, parsed.message());
    });
  }

  /// These may be repeated. A list also takes several items with commas between.
  CLI::Option* List(const char* name, std::vector<std::string>& items, const char* help);
  CLI::Option* Pairs(const char* name, StorageOptions& pairs, const char* help);

  /// The options of every command that works on a table. The next two include them.
  void Common();
  void Table();
  void TableAtVersion();
  /// The options of every command that changes a table: `dry_run` and `note` of the invocation.
  void Change();
  void DryRun();
  void Scheduler();
  void Jobs(int& jobs);
  void TargetSize(int64_t& bytes);

  /// Says that the command's only work is what it prints, unless that argument is given.
  void OnlyPrints(const char* unless = "") { only_prints_unless_ = unless; }

  /// Fills in the variables, calls `then`, opens the log and connects to the scheduler. After a
  /// usage error, or a request for help or completion, an exception of CLI11 ends the command here.
  Status Parse(const std::function<void()>& then = [] {});

 private:
  CLI::App& command_;
  Invocation& call_;
  std::function<void()> parse_;
  std::optional<std::string> only_prints_unless_;
};

CLI::Validator AtLeast(int64_t least);

/// Refuses nothing, but has a shell offer these words, as `CLI::IsMember` does too.
CLI::Validator Offering(const std::vector<std::string_view>& words);

}  // namespace lance_nd::cli
