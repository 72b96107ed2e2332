#include "cli/arguments.h"

#include <csignal>

#include <fmt/ranges.h>

#include "base/list_text.h"
#include "base/quantities.h"
#include "cli/scheduler.h"

namespace lance_nd::cli {

CLI::Option* Arguments::Flag(const char* name, bool& is_given, const char* help) {
  return command_.add_flag(name, is_given, help);
}

CLI::Option* Arguments::Flag(const char* name, const char* help,
                             const std::function<void()>& when_given) {
  return command_.add_flag_callback(name, when_given, help);
}

CLI::Option* Arguments::Text(const char* name, const char* type, const char* help,
                             const std::function<void(const std::string&)>& take) {
  return command_.add_option_function<std::string>(name, take, help)->type_name(type);
}

CLI::Option* Arguments::List(const char* name, std::vector<std::string>& items, const char* help) {
  const auto add = [&items](const CLI::results_t& texts) {
    for (const std::string& text : texts) AddListItems(text, items);
    return true;
  };
  return command_.add_option(name, add, help)
      ->take_all()
      ->allow_extra_args(false)
      ->type_name("A,B");
}

CLI::Option* Arguments::Pairs(const char* name, StorageOptions& pairs, const char* help) {
  const auto add = [name, &pairs](const std::string& text) {
    const size_t equals = text.find('=');
    // The text may be a secret, so the message leaves it out.
    if (equals == 0 || equals == std::string::npos)
      throw CLI::ValidationError(name, "write it as KEY=VALUE");
    pairs[text.substr(0, equals)] = text.substr(equals + 1);
  };
  return Text(name, "KEY=VALUE", help, add)->trigger_on_parse();
}

void Arguments::Common() {
  const auto log_from = [this](Level level) {
    return [=, this] { call_.console.set_lowest_level(level); };
  };
  CLI::Option* const output[] = {
      Flag("--json", call_.json, "Print the result as one JSON document"),
      Flag("-v,--verbose", "Log each file too", log_from(Level::kDebug)),
      Flag("-q,--quiet", "Log only warnings and errors, and show no progress",
           log_from(Level::kWarning))
          ->excludes("--verbose"),
      Value("--log-file", "PATH", call_.log_file, "Append the full log to this file")};
  for (CLI::Option* option : output) option->group("Output");
  Pairs("--storage-option", call_.storage, "How to reach a bucket; may be repeated");
}

void Arguments::Table() {
  Common();
  Value("TABLE", "", call_.table, "The table's folder or URI")->required();
}

void Arguments::TableAtVersion() {
  Table();
  Value("--at", "VERSION", call_.at, "Read this version, tag or time instead of the latest");
}

void Arguments::Change() {
  DryRun();
  Value("-m,--message", "TEXT", call_.note.message, "Why the change is made");
  Value("--author", "NAME", call_.note.author,
        "Who makes it (default: LANCE_ND_AUTHOR, or nobody)");
}

void Arguments::DryRun() {
  Flag("--dry-run", call_.dry_run, "Say what it would do, and change nothing");
}

void Arguments::Scheduler() {
  Value("--scheduler", "ADDRESS", call_.scheduler, "Have this Dask cluster do the work");
}

void Arguments::Jobs(int& jobs) {
  Value("-j,--jobs", "N", jobs, "NetCDF processes (default: one a core)")
      ->check(CLI::Range(1, 1024));
}

void Arguments::TargetSize(int64_t& bytes) {
  Parsed("--target-size", "SIZE", bytes, ParseSize,
         "A fragment's size on disk (default: the table's, at first 128MiB)");
}

Status Arguments::Parse(const std::function<void()>& then) {
  parse_();
  then();
  const auto& unless = only_prints_unless_;
  call_.has_effects =
      !call_.dry_run && (!unless || (!unless->empty() && command_.count(*unless) > 0));
  // A reader that has gone must not end a change midway, or make it look failed.
  if (call_.has_effects) std::signal(SIGPIPE, SIG_IGN);
  ARROW_RETURN_NOT_OK(TieOptionsToCloud(call_.storage, {call_.table, call_.destination}));
  if (!call_.log_file.empty()) ARROW_RETURN_NOT_OK(call_.console.OpenLogFile(call_.log_file));
  // A cleanup makes no version, so the log is the only place for its message.
  if (!call_.note.message.empty())
    call_.console.Log(Level::kDebug, "message: " + call_.note.message);
  if (!call_.note.author.empty()) call_.console.Log(Level::kDebug, "author: " + call_.note.author);
  if (call_.scheduler.empty()) return Status::OK();
  return ConnectToScheduler(call_.scheduler, call_.table, call_.storage, call_.stop)
      .Value(&call_.executor);
}

CLI::Validator AtLeast(int64_t least) {
  const auto check = [least](const std::string& text) {
    int64_t number = 0;
    const bool fits = CLI::detail::lexical_cast(text, number) && number >= least;
    return fits ? "" : fmt::format("'{}' is no whole number from {} upwards", text, least);
  };
  return {check, ""};
}

CLI::Validator Offering(const std::vector<std::string_view>& words) {
  return CLI::Validator(fmt::format("{{{}}}", fmt::join(words, ",")));
}

}  // namespace lance_nd::cli
