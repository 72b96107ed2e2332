#include "cli/arguments.h"

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include "base/quantities.h"
#include "cli/console.h"
#include "cli/lists.h"

namespace lance_nd::cli {
namespace {

constexpr int kUsageExitCode = 2;

template <typename T>
T OrUsageError(const std::string& option, arrow::Result<T> parsed) {
  if (!parsed.ok()) throw CLI::ValidationError(option, parsed.status().message());
  return parsed.MoveValueUnsafe();
}

CLI::Validator AtLeast(int64_t least) {
  const auto check = [least](const std::string& text) {
    int64_t number = 0;
    const bool fits = CLI::detail::lexical_cast(text, number) && number >= least;
    return fits ? "" : fmt::format("'{}' is no whole number from {} upwards", text, least);
  };
  return {check, ""};
}

// Shows each argument by its name alone, without CLI11's notes on counts and exclusions.
class PlainHelp : public CLI::Formatter {
 public:
  // Newer releases of CLI11 refuse a space in the name itself.
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string name = CLI::Formatter::make_option_name(option, is_positional);
    return name == "FILES" ? "FILES... TABLE" : name;
  }

  std::string make_option_usage(const CLI::Option* option) const override {
    return make_option_name(option, true);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string type = option->get_items_expected_max() == 0 ? "" : option->get_type_name();
    return type.empty() ? type : " " + type;
  }
};

class Parser {
 public:
  Parser() {
    app_.formatter(std::make_shared<PlainHelp>());
    app_.set_version_flag("--version", "lance-nd " LANCE_ND_VERSION);
    app_.require_subcommand(0, 1);
    app_.allow_extras();  // CLI11 would list them backwards.
    app_.footer("Run 'lance-nd COMMAND --help' for a command's options and an example.");
    AddWriteCommands();
    AddReadCommands();
    AddChangeCommands();
    AddHistoryCommands();
  }

  std::variant<Arguments, int> Parse(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
      RefuseExtras();
      if (app_.get_subcommands().empty()) {
        std::cerr << app_.help();
        return kUsageExitCode;
      }
      Complete(*app_.get_subcommands().front());
      // The folder of an export shares the table's options, and may be in another cloud.
      const auto tied =
          TieOptionsToCloud(arguments_.storage, {arguments_.table, arguments_.folder});
      if (tied.ok()) return std::move(arguments_);
      std::cerr << "ERROR " << Escape(tied.status().message()) << "\n";
      return EXIT_FAILURE;
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) return app_.exit(error);
      const auto chosen = app_.get_subcommands();
      std::cerr << "ERROR " << Escape(error.what()) << "\nRun 'lance-nd "
                << (chosen.empty() ? "" : chosen.front()->get_name() + " ")
                << "--help' for help.\n";
      return kUsageExitCode;
    }
  }

 private:
  CLI::App* Command(const std::string& name, const std::string& summary,
                    const std::string& example) {
    CLI::App* command = app_.add_subcommand(name, summary);
    command->footer("Example:\n  lance-nd " + name + " " + example);
    const std::string group = "Output";
    command->add_flag("--json", arguments_.json, "Print the result as one JSON document")
        ->group(group);
    auto* verbose = command->add_flag_callback(
        "-v,--verbose", [this] { arguments_.verbosity = Verbosity::kVerbose; },
        "Log each file too");
    auto* quiet = command->add_flag_callback(
        "-q,--quiet", [this] { arguments_.verbosity = Verbosity::kQuiet; },
        "Log only warnings and errors, and show no progress");
    verbose->excludes(quiet)->group(group);
    quiet->group(group);
    command->add_option("--log-file", arguments_.log_file, "Append the full log to this file")
        ->type_name("PATH")
        ->group(group);
    AddPairs(command, "--storage-option", "How to reach a bucket; may be repeated",
             arguments_.storage);
    return command;
  }

  static void AddPairs(CLI::App* command, const std::string& name, const std::string& help,
                       StorageOptions& pairs) {
    AddText(command, name, "KEY=VALUE", help, [name, &pairs](const std::string& text) {
      const size_t equals = text.find('=');
      // The text may be a secret, so the message leaves it out.
      if (equals == 0 || equals == std::string::npos) {
        throw CLI::ValidationError(name, "write it as KEY=VALUE");
      }
      pairs[text.substr(0, equals)] = text.substr(equals + 1);
    })->trigger_on_parse();
  }

  CLI::App* TableCommand(const std::string& name, const std::string& summary,
                         const std::string& example) {
    CLI::App* command = Command(name, summary, example);
    command->add_option("TABLE", arguments_.table, "The table's folder or URI")
        ->required()
        ->type_name("");
    return command;
  }

  template <typename Store>
  static CLI::Option* AddText(CLI::App* command, const std::string& name, const std::string& type,
                              const std::string& help, const Store& store) {
    return command->add_option_function<std::string>(name, store, help)->type_name(type);
  }

  /// It may be repeated, and takes several items with commas between.
  static CLI::Option* AddList(CLI::App* command, const std::string& name,
                              std::vector<std::string>& items, const std::string& help) {
    const auto add = [&items](const CLI::results_t& texts) {
      for (const std::string& text : texts)
        std::ranges::move(SplitList(text), std::back_inserter(items));
      return true;
    };
    return command->add_option(name, add, help)
        ->take_all()
        ->allow_extra_args(false)
        ->type_name("A,B");
  }

  static void AddTargetSize(CLI::App* command, int64_t& bytes) {
    AddText(command, "--target-size", "SIZE",
            "A fragment's size on disk (default: the table's, at first 128MiB)",
            [&bytes](const std::string& text) {
              bytes = OrUsageError("--target-size", ParseSize(text));
            });
  }

  void AddDryRun(CLI::App* command) {
    command->add_flag("--dry-run", arguments_.dry_run, "Say what it would do, and change nothing");
  }

  static CLI::Option* AddOptional(CLI::App* command, const std::string& name,
                                  const std::string& help, std::optional<std::string>& value) {
    return AddText(command, name, "", help, [&value](const std::string& text) { value = text; });
  }

  void AddScheduler(CLI::App* command) {
    command->add_option("--scheduler", arguments_.scheduler, "Have this Dask cluster do the work")
        ->type_name("ADDRESS");
  }

  void AddJobs(CLI::App* command) {
    AddScheduler(command);
    command
        ->add_option("-j,--jobs", arguments_.ingest.jobs, "NetCDF processes (default: one a core)")
        ->check(CLI::Range(1, 1024).description(""))
        ->type_name("N");
  }

  void AddIngestOptions(CLI::App* command) {
    IngestOptions& ingest = arguments_.ingest;
    command
        ->add_option(
            "FILES", arguments_.files,
            "NetCDF files, folders (searched recursively) or globs; then the table's folder")
        ->type_name("");
    AddPairs(command, "--source-option",
             "For FILES in a bucket, in place of all storage options; may be repeated",
             source_options_);
    command->add_flag("--raw", ingest.write.raw,
                      "Store values as they lie in the files, not CF-decoded (set at creation)");
    auto* stats = command->add_flag("--stats")->description(
        "Keep each row's minimum and maximum (the default)");
    command
        ->add_flag_callback(
            "--no-stats", [&ingest] { ingest.write.stats = false; }, "Keep none (set at creation)")
        ->excludes(stats);
    AddText(command, "--compression", "NAME",
            "auto (the default: chosen page by page), zstd, lz4 or none (set at creation)",
            [&ingest](const std::string& name) {
              if (name != "auto") ingest.write.column_defaults.compression = name;
            })
        ->check(CLI::IsMember({"auto", "zstd", "lz4", "none"}).description(""));
    AddTargetSize(command, ingest.write.target_fragment_bytes);
    AddText(command, "--casting", "MODE",
            "When types differ: auto (the default, keeps all), no, safe, same_kind or promote",
            [&ingest](const std::string& name) {
              ingest.write.casting = OrUsageError("--casting", ParseCasting(name));
            });
    AddJobs(command);
    command->add_flag("--group-variables", ingest.write.group_variables,
                      "Put files with similar variables together, and give up their order");
    command->add_flag("--skip-errors", ingest.skip_errors,
                      "Go on after a bad file, and list those skipped");
    AddText(command, "--exclude", "GLOB", "Pass over such files and folders; may be repeated",
            [&ingest](const std::string& glob) { ingest.exclude.push_back(glob); })
        ->trigger_on_parse();
    command->add_flag_callback(
        "--bring-back",
        [this] { arguments_.ingest.bring_back = arguments_.ingest.bring_back_purged = true; },
        "Also add those of these files that were deleted or purged");
    auto* named = command->add_option("--file-attribute", ingest.file_attribute,
                                      "The attribute that gets each path (default source_file)");
    named->type_name("NAME");
    command
        ->add_flag_callback(
            "--no-file-attribute", [&ingest] { ingest.file_attribute.clear(); },
            "Add no source_* attributes")
        ->excludes(named);
    command->add_flag("--skip-attributes")
        ->description("Accepted for compatibility; every attribute is kept");
    command->add_flag("--skip-variables")
        ->description("Accepted for compatibility; every variable is kept");
  }

  void AddWriteCommands() {
    CLI::App* create = Command("create", "Make a table from NetCDF files", "argo/ argo.lance");
    AddIngestOptions(create);
    create->add_flag_callback(
        "--overwrite", [this] { arguments_.ingest.write.mode = WriteMode::kOverwrite; },
        "Replace an existing table's content in a new version");
    AddIngestOptions(
        Command("append", "Add NetCDF files to a table", "'incoming/**/*.nc' argo.lance"));
    AddSyncCommand();
  }

  void AddSyncCommand() {
    CLI::App* sync = Command("sync", "Make a table match files: add, replace and remove rows",
                             "argo/ argo.lance --min-age 60");
    AddIngestOptions(sync);
    AddDryRun(sync);
    SyncOptions& options = arguments_.ingest;
    AddText(sync, "--min-age", "SECONDS", "Leave younger files for a later pass",
            [&options](const std::string& text) {
              options.min_age = OrUsageError("--min-age", ParseSeconds(text));
            });
    AddText(sync, "--interval", "SECONDS", "Repeat until Ctrl+C, pausing this long after each pass",
            [this](const std::string& text) {
              arguments_.interval = OrUsageError("--interval", ParseSeconds(text));
              if (arguments_.interval->count() > 0) return;
              throw CLI::ValidationError("--interval", "it must be above 0");
            })
        ->excludes("--dry-run");
    sync->add_option("--commit-every", options.commit_every,
                     "Commit after each N files, so that an interrupted load resumes")
        ->check(AtLeast(1))
        ->type_name("N");
    sync->add_flag("--force-removal", options.force_removal,
                   "Go on even if a source is gone, or more than half of its files are");
    sync->add_flag("--keep-missing", options.keep_missing, "Keep the rows of files that are gone");
    sync->add_flag_callback(
        "--no-compact", [&options] { options.compact = false; }, "Do not compact afterwards");
  }

  CLI::App* ReadCommand(const std::string& name, const std::string& summary,
                        const std::string& example) {
    CLI::App* command = TableCommand(name, summary, example);
    AddOptional(command, "--at", "Read this version, tag or time instead of the latest",
                arguments_.at)
        ->type_name("VERSION");
    return command;
  }

  void AddFilter(CLI::App* command) {
    command->add_option("--filter", arguments_.scan.filter, "Only rows for which this SQL is true")
        ->type_name("SQL");
  }

  void AddSelection(CLI::App* command) {
    AddFilter(command);
    command->add_flag("--pin", arguments_.pin, "Hold the version against cleanups while reading");
    command
        ->add_option("--prune", arguments_.scan.prune,
                     "Only rows whose stats allow this to be true")
        ->type_name("SQL");
  }

  void AddProjection(CLI::App* command) {
    AddText(command, "--project", "A,B", "Only these variables", [this](const std::string& text) {
      arguments_.scan.project =
          text.empty() ? std::vector<std::string>() : CLI::detail::split(text, ',');
    });
  }

  void AddReadCommands() {
    AddTargetSize(ReadCommand("info", "Show a table's size and shape, and what to run next",
                              "argo.lance --at 3"),
                  arguments_.compact.target_fragment_bytes);
    AddSelection(ReadCommand("count", "Count rows", "argo.lance --filter \"TEMP IS NOT NULL\""));

    CLI::App* scan =
        ReadCommand("scan", "List rows", "argo.lance --project TEMP,PRES --limit 3 --values");
    AddSelection(scan);
    AddProjection(scan);
    scan->add_option_function<int64_t>(
            "--limit", [this](int64_t rows) { arguments_.scan.limit = rows; },
            "At most this many rows")
        ->check(AtLeast(0))
        ->type_name("N");
    AddList(scan, "--order-by", arguments_.scan.order_by,
            "Order rows by attributes or variables; each may end in DESC");
    scan->add_flag("--values", arguments_.with_values, "Show each row in full, with its values");

    CLI::App* query =
        ReadCommand("query", "List or save matching points as a flat table",
                    "argo.lance --select LATITUDE,PRES,TEMP --where \"TEMP > 25\" -o warm.parquet");
    AddList(query, "--select", arguments_.select,
            "Variables, attributes, or expressions with AS and a name")
        ->required();
    query->add_option("--where", arguments_.where, "Only points for which this is true")
        ->type_name("SQL");
    AddSelection(query);
    AddList(query, "--order-by", arguments_.scan.order_by,
            "Sort the points by variables or attributes; each may end in DESC");
    query->add_option("-o,--output", arguments_.output, "A new .parquet or .csv file")
        ->type_name("FILE");

    CLI::App* back = ReadCommand("export", "Write rows back as NetCDF files",
                                 "argo.lance out/ --filter \"DOXY IS NOT NULL\"");
    back->add_option("DIR", arguments_.folder, "Where the files go")->required()->type_name("");
    AddFilter(back);
    AddProjection(back);
    AddJobs(back);
    back->add_flag("--skip-errors", arguments_.ingest.skip_errors,
                   "Go on after a row that cannot be written, and list those skipped");

    CLI::App* verify =
        ReadCommand("verify", "Check every byte, and say what is damaged", "argo.lance");
    AddScheduler(verify);
    verify->add_flag("--all-versions", arguments_.verify.all_versions,
                     "Also check the files that only older versions need");
    verify
        ->add_flag("--drop-damaged", arguments_.verify.drop_damaged,
                   "Commit a version without the damaged rows; a sync brings them back")
        ->excludes("--at");
  }

  CLI::App* PredicateCommand(const std::string& name, const std::string& summary) {
    CLI::App* command = TableCommand(
        name, summary, "argo.lance \"__global_attrs__.source_file LIKE '%13857%'\" --dry-run");
    command->add_option("PREDICATE", arguments_.predicate, "SQL; a row for which it is null stays")
        ->required()
        ->type_name("");
    AddDryRun(command);
    return command;
  }

  void AddChangeCommands() {
    PredicateCommand("delete", "Remove the rows for which a predicate is true");
    PredicateCommand("purge", "Remove rows for good, with every version that holds them")
        ->add_flag("-y,--yes", arguments_.is_confirmed, "Do not ask first");

    CLI::App* compact =
        TableCommand("compact", "Merge small fragments, split large ones, drop deleted rows",
                     "argo.lance --target-size 256MiB");
    CompactOptions& options = arguments_.compact;
    AddTargetSize(compact, options.target_fragment_bytes);
    compact->add_flag("--cluster", options.cluster,
                      "Merge fragments with similar variables, and give up the row order");
    AddList(compact, "--sort-by", options.sort_by,
            "Order rows by attributes or variables; by several along a Hilbert curve")
        ->excludes("--cluster");
    AddList(compact, "--order-by", options.order_by,
            "Order rows by the first key, then by the second, and so on")
        ->excludes("--cluster", "--sort-by");
    compact
        ->add_flag("--forget-order", options.forget_order,
                   "Do not follow the table's keys any more")
        ->excludes("--cluster", "--sort-by", "--order-by");
    AddDryRun(compact);
    AddScheduler(compact);
    AddText(compact, "--memory-limit", "SIZE", "How far memory may grow (default 4GiB)",
            [&options](const std::string& text) {
              options.memory_limit = OrUsageError("--memory-limit", ParseSize(text));
            });
    const auto add_share = [&](const char* name, double& value, double low, double high,
                               const char* help) {
      compact->add_option(name, value, help)
          ->check(CLI::Range(low, high).description(""))
          ->type_name("X");
    };
    add_share("--deleted-fraction", options.deleted_fraction, 0, 1e9,
              "Rewrite fragments with this share deleted (default 0.1; above 1: never)");
    add_share("--small-fraction", options.small_fraction, 0, 0.5,
              "Merge neighbours below this share of the target (default and most 0.5)");
    add_share("--large-factor", options.large_factor, 2, 1e9,
              "Split fragments above this multiple of the target (default and least 2)");

    TableCommand("add-stats", "Compute each row's minimum and maximum where they are missing",
                 "argo.lance");
  }

  void AddHistoryCommands() {
    CLI::App* cleanup = TableCommand("cleanup", "Remove old versions and free their space",
                                     "argo.lance --older-than 7d");
    AddText(cleanup, "--older-than", "AGE",
            "Versions replaced longer ago than this (default 14d, or 0s with --keep)",
            [this](const std::string& text) {
              arguments_.cleanup.older_than = OrUsageError("--older-than", ParseAge(text));
            });
    cleanup
        ->add_option_function<int64_t>(
            "--keep", [this](int64_t count) { arguments_.cleanup.keep = count; },
            "Keep this many of the newest versions")
        ->check(AtLeast(1))
        ->type_name("N");
    AddDryRun(cleanup);
    TableCommand("versions", "List a table's versions, and what each did", "argo.lance");

    const std::string any_version = "A version, tag or time";
    CLI::App* restore =
        TableCommand("restore", "Make an earlier version the latest again", "argo.lance 3");
    AddOptional(restore, "VERSION", any_version, arguments_.version)->required();
    AddDryRun(restore);

    CLI::App* tag = TableCommand("tag", "List tags, or name a version and keep it from cleanups",
                                 "argo.lance release-2026.1");
    auto* name = AddOptional(tag, "NAME", "Letters, digits, '.', '-' and '_'", arguments_.tag);
    auto* version =
        AddOptional(tag, "VERSION", any_version + " (default: the latest)", arguments_.version);
    tag->add_flag("--delete", arguments_.deletes_tag, "Delete the tag")
        ->needs(name)
        ->excludes(version);

    CLI::App* diff =
        TableCommand("diff", "List the rows added, removed and changed between versions",
                     "argo.lance release-2026.1");
    AddOptional(diff, "FROM", any_version, arguments_.version)->required();
    AddOptional(diff, "TO", "Another (default: the latest)", arguments_.at);
    diff->add_option("--key", arguments_.key,
                     "The global attribute that identifies a row (default source_file)")
        ->type_name("ATTRIBUTE");
  }

  void RefuseExtras() const {
    const std::vector<std::string> extras = app_.remaining(true);
    // "--" only ends the options.
    const auto first = std::ranges::find_if(extras, [](const auto& word) { return word != "--"; });
    if (first == extras.end()) return;
    const char* what = first->starts_with('-') ? "there is no option '{}' here"
                       : app_.get_subcommands().empty()
                           ? "there is no command '{}'"
                           : "'{}' is one argument too many; put quotes around SQL";
    throw CLI::ValidationError(fmt::format(fmt::runtime(what), *first));
  }

  // What follows from several arguments together.
  void Complete(const CLI::App& command) {
    const std::string& name = arguments_.command = command.get_name();
    if (name == "create" || name == "append" || name == "sync") {
      if (arguments_.files.size() < 2)
        throw CLI::ValidationError("give the files, and then the table");
      arguments_.table = std::move(arguments_.files.back());
      arguments_.files.pop_back();
    }
    if (name == "append") arguments_.ingest.write.mode = WriteMode::kAppend;
    if (!source_options_.empty()) {
      arguments_.storage = WithSourceOptions(arguments_.storage, source_options_);
    }
  }

  CLI::App app_{"Keeps an archive of NetCDF files in one versioned Lance table.", "lance-nd"};
  Arguments arguments_;
  StorageOptions source_options_;
};

}  // namespace

bool Arguments::has_effects() const {
  constexpr std::string_view kChanging[] = {"create",  "append",    "sync",    "delete",  "purge",
                                            "compact", "add-stats", "cleanup", "restore", "export"};
  return !dry_run && (std::ranges::count(kChanging, command) > 0 || tag || verify.drop_damaged ||
                      !output.empty());
}

std::variant<Arguments, int> ParseArguments(int argc, char** argv) {
  return Parser().Parse(argc, argv);
}

}  // namespace lance_nd::cli
