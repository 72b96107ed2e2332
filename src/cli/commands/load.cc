// The commands that read NetCDF files into a table.

#include <algorithm>
#include <cerrno>
#include <thread>

#include <arrow/util/io_util.h>

#include "base/quantities.h"
#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

/// The arguments that `create`, `append` and `sync` have in common.
struct Load {
  std::vector<std::string> files;
  StorageOptions source_options;
  SyncOptions options;
};

void DeclareHowToStore(Arguments& args, WriteOptions& write) {
  args.Flag("--raw", write.raw,
            "Store values as they lie in the files, not CF-decoded (set at creation)");
  args.Flag("--stats", "Keep each row's minimum and maximum (the default)", [] {});
  args.Flag("--no-stats", "Keep none (set at creation)", [&] { write.stats = false; })
      ->excludes("--stats");
  const auto compress = [&](const std::string& name) {
    if (name != "auto") write.column_defaults.compression = name;
  };
  args.Text("--compression", "NAME",
            "auto (the default: chosen page by page), zstd, lz4 or none (set at creation)",
            compress)
      ->check(CLI::IsMember({"auto", "zstd", "lz4", "none"}));
  args.TargetSize(write.target_fragment_bytes);
  args.Parsed("--casting", "MODE", write.casting, ParseCasting,
              "When types differ: auto (the default, keeps all), no, safe, same_kind or promote")
      ->check(Offering({"auto", "no", "safe", "same_kind", "promote"}));
}

void DeclareLoad(Arguments& args, Load& load) {
  SyncOptions& options = load.options;
  args.Common();
  args.Value("FILES", "", load.files,
             "NetCDF files, folders (searched recursively) or globs; then the table's folder");
  args.Pairs("--source-option", load.source_options,
             "For FILES in a bucket, in place of all storage options; may be repeated");
  args.Value("--engine", "NAME", options.engine,
             "Open FILES with this engine of xarray, such as zarr or cfgrib");
  args.Pairs("--engine-option", options.engine_options,
             "A keyword argument for the engine, as text or JSON; may be repeated");
  DeclareHowToStore(args, options.write);
  args.Change();
  args.Scheduler();
  args.Jobs(options.jobs);
  args.Parsed("--memory-limit", "SIZE", options.memory_limit, ParseSize,
              "For all readers together (default: 128MiB a core, and at least 768MiB)");
  args.Parsed("--split-size", "SIZE", options.split_bytes, ParseSize,
              "Store a file with more decoded values in parts (default 128MiB)");
  args.Flag("--group-variables", options.write.group_variables,
            "Put files with similar variables together, and give up their order");
  args.Flag("--skip-errors", options.skip_errors, "Go on after a bad file, and list those skipped");
  args.Value("--require", "PREDICATE", options.require, "A file for which this is not true fails");
  const auto exclude = [&](const std::string& glob) { options.exclude.push_back(glob); };
  args.Text("--exclude", "GLOB", "Pass over such files and folders; may be repeated", exclude)
      ->trigger_on_parse();
  args.Flag("--bring-back", "Also add those of these files that were deleted or purged",
            [&] { options.bring_back = options.bring_back_purged = true; });
  args.Value("--file-attribute", "NAME", options.file_attribute,
             "The attribute that gets each path (default source_file)");
  const auto unname = [&] { options.file_attribute.clear(); };
  args.Flag("--no-file-attribute", "Add no source_* attributes", unname)
      ->excludes("--file-attribute");
  args.Flag("--skip-attributes", "Accepted for compatibility; every attribute is kept", [] {});
  args.Flag("--skip-variables", "Accepted for compatibility; every variable is kept", [] {});
}

Status ParseLoad(Arguments& args, Invocation& call, Load& load) {
  return args.Parse([&] {
    if (load.files.size() < 2) throw CLI::ValidationError("give the files, and then the table");
    call.table = std::move(load.files.back());
    load.files.pop_back();
    if (!load.source_options.empty())
      call.storage = WithSourceOptions(call.storage, load.source_options);
  });
}

SyncOptions WithLogging(const Invocation& call, SyncOptions options, const char* on_error) {
  Console& console = call.console;
  options.write.storage = call.storage;
  options.write.executor = call.executor;
  options.write.note = call.note;
  options.IngestOptions::dry_run = call.dry_run;
  options.control = console.Watch("Files");
  options.on_warning = [&](const std::string& message) { console.Log(Level::kWarning, message); };
  options.on_file = [&console, on_error](const std::string& path, const Status& outcome) {
    if (outcome.ok()) return console.Log(Level::kDebug, "read " + path);
    console.Log(Level::kWarning, fmt::format("{} {}", on_error, outcome.message()));
  };
  return options;
}

bool HasChanges(const SyncResult& result) {
  return !result.added.empty() || !result.changed.empty() || !result.deleted.empty() ||
         !result.moved.empty() || result.merged > 0;
}

std::string Summarize(const Invocation& call, const SyncResult& result) {
  std::string line =
      fmt::format("{}, {}, {}, {} failed", call.Done(std::ssize(result.added), "file", "added"),
                  call.Done(std::ssize(result.changed), "file", "changed"),
                  call.Done(std::ssize(result.deleted), "file", "deleted"),
                  Counted(std::ssize(result.failed), "file"));
  if (!result.moved.empty()) line += ", " + call.Done(std::ssize(result.moved), "file", "moved");
  if (result.merged > 0) line += ", " + call.Done(result.merged, "duplicate row", "merged");
  if (result.waiting > 0) line += fmt::format(", {} too young", Counted(result.waiting, "file"));
  if (result.withheld > 0) {
    line += fmt::format(
        ", {} left out as deleted or purged (--bring-back adds those that no rule deletes)",
        Counted(result.withheld, "file"));
  }
  if (!result.corrections_lost.empty())
    line += ", corrections lost in " + Listed(result.corrections_lost);
  if (result.passed_over > 0) line += ", " + Counted(result.passed_over, "file") + " passed over";
  if (result.fragments_compacted > 0) {
    line += "; " + call.Done(result.fragments_compacted, "fragment", "compacted");
  }
  if (result.version == 0) return line + "; there is no table yet";
  return line + "; " + call.VersionNow(result.version, result.has_committed);
}

// What a pass finds still to be so replaces what earlier ones found; what it did adds up.
void AddPass(SyncResult pass, SyncResult& total) {
  for (const auto files : {&SyncResult::added, &SyncResult::changed, &SyncResult::deleted,
                           &SyncResult::moved, &SyncResult::corrections_lost}) {
    (pass.*files).insert((pass.*files).begin(), (total.*files).begin(), (total.*files).end());
  }
  pass.fragments_compacted += total.fragments_compacted;
  pass.merged += total.merged;
  pass.has_committed |= total.has_committed;
  total = std::move(pass);
}

// Whether waiting cannot help. A source that goes missing after a good pass may be mounted again.
bool IsPermanent(const Status& error, bool is_first_pass) {
  constexpr int kLasting[] = {EACCES, EPERM, EROFS, ENOTDIR, ENAMETOOLONG, ELOOP};
  const ErrorKind kind = KindOf(error);
  return kind == ErrorKind::kInvalidTable || kind == ErrorKind::kCorrupt ||
         kind == ErrorKind::kSchemaMismatch ||
         (kind == ErrorKind::kInvalidArgument &&
          (is_first_pass || error.message().find("--force-removal") == std::string::npos)) ||
         std::ranges::count(kLasting, arrow::internal::ErrnoFromStatus(error)) > 0;
}

Result<std::chrono::nanoseconds> ParseInterval(std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(const auto interval, ParseSeconds(text));
  if (interval.count() == 0) return InvalidArgument("it must be above 0");
  return interval;
}

// A signal ends it after the pass that is running.
Status SyncAgainAndAgain(const Invocation& call, const Load& load,
                         std::chrono::nanoseconds interval) {
  constexpr std::chrono::milliseconds kPollInterval{50};
  SyncResult total;
  int64_t passes = 0;
  int64_t failures = 0;
  while (!call.stop.IsStopRequested()) {
    SyncOptions options = WithLogging(call, load.options, "failed:");
    options.control.stop = {};
    Result<SyncResult> pass = Sync(load.files, call.table, options);
    if (IsPermanent(pass.status(), ++passes == 1)) return pass.status();
    if (!pass.ok() || !pass->failed.empty()) ++failures;
    if (pass.ok()) {
      const bool is_news = HasChanges(*pass) || !pass->failed.empty();
      call.console.Log(is_news ? Level::kInfo : Level::kDebug, Summarize(call, *pass));
      AddPass(pass.MoveValueUnsafe(), total);
    } else {
      call.console.Log(Level::kError, pass.status().message());
    }
    const auto start = std::chrono::steady_clock::now();
    while (!call.stop.IsStopRequested() && std::chrono::steady_clock::now() - start < interval) {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(kPollInterval, interval));
    }
  }
  ARROW_RETURN_NOT_OK(call.Answer(report::AsJson(total), Summarize(call, total)));
  return failures == 0
             ? Status::OK()
             : Status::IOError("there were failures in ", failures, " of ", passes, " passes");
}

Status ParseAndIngest(Arguments& args, Invocation& call, Load& load) {
  ARROW_RETURN_NOT_OK(ParseLoad(args, call, load));
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Ingest(load.files, call.table, WithLogging(call, load.options, "skipped")));
  ARROW_RETURN_NOT_OK(call.Answer(
      report::AsJson(result),
      fmt::format("{}, {} skipped; {}", call.Done(result.files_written, "file", "written"),
                  Counted(std::ssize(result.skipped), "file"),
                  call.VersionNow(result.version, true))));
  for (const SkippedFile& skipped : result.skipped) call.Add("Skipped " + skipped.file);
  if (result.files_present > 0)
    call.Add(Counted(result.files_present, "file") + " left out, since the table has them");
  if (result.files_passed_over > 0)
    call.Add(Counted(result.files_passed_over, "file") + " passed over");
  if (!result.withheld.empty())
    call.Add("Left out by a rule, or as purged (--bring-back adds those): " +
             Listed(result.withheld));
  if (!result.siblings.empty()) call.Add(Describe(result.siblings));
  return Status::OK();
}

}  // namespace

Status RunCreate(Arguments& args, Invocation& call) {
  Load load;
  DeclareLoad(args, load);
  args.Flag("--overwrite", "Replace an existing table's content in a new version",
            [&] { load.options.write.mode = WriteMode::kOverwrite; });
  return ParseAndIngest(args, call, load);
}

Status RunAppend(Arguments& args, Invocation& call) {
  Load load;
  load.options.write.mode = WriteMode::kAppend;
  DeclareLoad(args, load);
  return ParseAndIngest(args, call, load);
}

Status RunSync(Arguments& args, Invocation& call) {
  Load load;
  SyncOptions& options = load.options;
  std::chrono::nanoseconds interval{};
  DeclareLoad(args, load);
  args.Parsed("--min-age", "SECONDS", options.min_age, ParseSeconds,
              "Leave younger files for a later pass");
  args.Parsed("--interval", "SECONDS", interval, ParseInterval,
              "Repeat until Ctrl+C, pausing this long after each pass")
      ->excludes("--dry-run");
  args.Value("--commit-every", "N", options.commit_every,
             "Commit after each N files, so that an interrupted load resumes")
      ->check(AtLeast(1));
  args.Flag("--force-removal", options.force_removal,
            "Go on even if a source is gone, or more than half of its files are");
  args.Flag("--keep-missing", options.keep_missing, "Keep the rows of files that are gone");
  args.Flag("--no-compact", "Do not compact afterwards", [&] { options.compact = false; });
  call.after_interruption = "the next sync goes on from the last commit";
  ARROW_RETURN_NOT_OK(ParseLoad(args, call, load));
  if (interval.count() > 0) return SyncAgainAndAgain(call, load, interval);
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Sync(load.files, call.table, WithLogging(call, options, "failed:")));
  if (call.dry_run) {
    for (const std::string& file : result.added) call.Add("+ " + file);
    for (const std::string& file : result.changed) call.Add("~ " + file);
    for (const std::string& file : result.deleted) call.Add("- " + file);
    for (const std::string& file : result.moved) call.Add("> " + file);
  }
  ARROW_RETURN_NOT_OK(call.Answer(report::AsJson(result), Summarize(call, result)));
  if (result.failed.empty()) return Status::OK();
  return Status::IOError(Counted(std::ssize(result.failed), "file"),
                         " failed; the next sync tries again");
}

}  // namespace lance_nd::cli
