// The commands that keep a table fast, small and sound.

#include <algorithm>

#include "base/quantities.h"
#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

void AddProblem(const Invocation& call, const Problem& problem) {
  call.Add(problem.file);
  call.Add("  " + problem.message);
  if (!problem.versions.empty()) call.Add("  Versions: " + Listed(problem.versions));
  if (problem.rows == 0) return;
  call.Add(fmt::format("  {} affected{}{}", Counted(problem.rows, "row"),
                       problem.source_files.empty() ? "" : ": ", Listed(problem.source_files)));
}

void AddWaysOut(const Invocation& call, const VerifyResult& result, bool has_tried_copy) {
  if (result.repaired) {
    return call.Add(fmt::format("Version {} is sound, without {}; a sync brings them back",
                                result.version, Counted(result.rows_dropped, "damaged row")));
  }
  if (result.newest_sound_version == result.version) {
    return call.Add(fmt::format("Version {} itself is sound", result.version));
  }
  call.Add(result.newest_sound_version
               ? fmt::format("The newest sound version is {0}; 'restore TABLE {0}' goes back to it",
                             *result.newest_sound_version)
               : "No version is sound");
  if (!has_tried_copy)
    call.Add("If you have a copy, 'verify --repair-from COPY' restores the files from it");
  const auto can_be_dropped = [&](const Problem& problem) {
    return !problem.file.starts_with("_versions/") &&
           std::ranges::count(problem.versions, result.version) > 0;
  };
  if (std::ranges::any_of(result.problems, can_be_dropped)) {
    call.Add("'verify --drop-damaged' drops just the damaged rows, and a sync brings them back");
  }
}

}  // namespace

Status RunCompact(Arguments& args, Invocation& call) {
  CompactOptions options;
  args.Table();
  args.TargetSize(options.target_fragment_bytes);
  args.Flag("--cluster", options.cluster,
            "Merge fragments with similar variables, and give up the row order");
  args.List("--sort-by", options.sort_by,
            "Order rows by attributes or variables; by several along a Hilbert curve")
      ->excludes("--cluster");
  args.List("--order-by", options.order_by,
            "Order rows by the first key, then by the second, and so on")
      ->excludes("--cluster", "--sort-by");
  args.Flag("--forget-order", options.forget_order, "Do not follow the table's keys any more")
      ->excludes("--cluster", "--sort-by", "--order-by");
  args.Change();
  args.Scheduler();
  args.Parsed("--memory-limit", "SIZE", options.memory_limit, ParseSize,
              "How far memory may grow (default 4GiB)");
  args.Value("--deleted-fraction", "X", options.deleted_fraction,
             "Rewrite fragments with this share deleted (default 0.1; above 1: never)")
      ->check(CLI::Range(0.0, 1e9));
  args.Value("--small-fraction", "X", options.small_fraction,
             "Merge neighbours below this share of the target (default and most 0.5)")
      ->check(CLI::Range(0.0, 0.5));
  args.Value("--large-factor", "X", options.large_factor,
             "Split fragments above this multiple of the target (default and least 2)")
      ->check(CLI::Range(2.0, 1e9));
  ARROW_RETURN_NOT_OK(args.Parse());
  options.control = call.console.Watch("Rows");
  options.executor = call.executor;
  options.dry_run = call.dry_run;
  options.note = call.note;
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  const uint64_t before = table.version();
  ARROW_ASSIGN_OR_RAISE(const auto result, Compact(table, options));
  const bool is_new = result.fragments_removed > 0;
  if (is_new && options.dry_run) call.Add("Fragments: " + Listed(result.replaced));
  std::string done =
      is_new
          ? fmt::format("{} as {}{}", call.Done(result.fragments_removed, "fragment", "rewritten"),
                        options.dry_run ? "about " : "", result.fragments_added)
          : "Nothing to compact";
  if (result.rows_unindexed > 0) {
    done += fmt::format("; {} left unindexed until Lance's optimize_indices",
                        Counted(result.rows_unindexed, "row"));
  }
  return call.Answer(report::AsJson(result),
                     done + "; " + call.VersionNow(result.version, result.version > before));
}

Status RunCleanup(Arguments& args, Invocation& call) {
  CleanupOptions options;
  args.Table();
  args.Parsed("--older-than", "AGE", options.older_than, ParseAge,
              "Versions replaced longer ago than this (default 14d, or 0s with --keep)");
  args.Value("--keep", "N", options.keep, "Keep this many of the newest versions")
      ->check(AtLeast(1));
  args.Change();
  ARROW_RETURN_NOT_OK(args.Parse());
  options.control = call.console.Watch("Versions");
  options.dry_run = call.dry_run;
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const auto result, CleanupOldVersions(table, options));
  std::string line =
      fmt::format("{}, {} freed", call.Done(result.old_versions, "old version", "removed"),
                  FormatSize(result.bytes_removed));
  if (options.dry_run) line += fmt::format(" ({})", Counted(result.bytes_removed, "byte"));
  if (!result.held_versions.empty()) {
    line += "; kept for a tag, pin or branch: " + Listed(result.held_versions);
  }
  return call.Answer(report::AsJson(result), line);
}

Status RunVerify(Arguments& args, Invocation& call) {
  VerifyOptions options;
  args.TableAtVersion();
  args.Scheduler();
  args.Flag("--all-versions", options.all_versions,
            "Also check the files that only older versions need");
  args.Flag("--drop-damaged", options.drop_damaged,
            "Commit a version without the damaged rows; a sync brings them back")
      ->excludes("--at");
  args.Value("--repair-from", "COPY", options.repair_from,
             "Restore damaged and missing files from this copy of the table");
  args.Pairs("--copy-option", options.repair_storage,
             "How to reach the copy, if not as the table; may be repeated");
  args.Change();
  args.OnlyPrints(/*unless=*/"--drop-damaged");
  ARROW_RETURN_NOT_OK(args.Parse([&] {
    if (options.repair_from.empty()) return;
    args.OnlyPrints(/*unless=*/"--repair-from");
    call.after_interruption = "the files restored so far stay";
    if (!options.repair_storage.empty()) return;
    call.destination = options.repair_from;
    options.repair_storage = call.storage;
  }));
  options.control = call.console.Watch("Fragments");
  options.executor = call.executor;
  options.dry_run = call.dry_run;
  options.note = call.note;
  const auto verify_version = [&]() -> Result<VerifyResult> {
    ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
    return Verify(table, options);
  };
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        call.at ? verify_version() : Verify(call.table, options, call.storage));
  std::string line =
      fmt::format("{} checked, with {} of data: {}", Counted(result.files_checked, "file"),
                  FormatSize(result.bytes_checked),
                  result.ok() ? "no damage" : Counted(std::ssize(result.problems), "problem"));
  if (!result.files_restored.empty())
    line += "; " + call.Done(std::ssize(result.files_restored), "file", "restored");
  if (result.files_without_checksums > 0) {
    line += fmt::format("; {} of other writers had no checksums",
                        Counted(result.files_without_checksums, "data file"));
  }
  ARROW_RETURN_NOT_OK(call.Answer(report::AsJson(result), line));
  if (!result.files_restored.empty()) call.Add("From the copy: " + Listed(result.files_restored));
  if (result.ok()) return Status::OK();
  for (const Problem& problem : result.problems) AddProblem(call, problem);
  AddWaysOut(call, result, !options.repair_from.empty());
  if (options.drop_damaged && call.dry_run)
    call.Add(call.Done(result.rows_dropped, "damaged row", "dropped") + "; " +
             call.VersionNow(0, true));
  return result.repaired ? Status::OK() : Corrupt("{} is damaged", call.table);
}

Status RunAddStats(Arguments& args, Invocation& call) {
  args.Table();
  args.Change();
  ARROW_RETURN_NOT_OK(args.Parse());
  ARROW_ASSIGN_OR_RAISE(Table table, call.Open());
  if (call.dry_run) {
    ARROW_ASSIGN_OR_RAISE(const uint64_t version, PreviewAddStats(table));
    const bool is_new = version > table.version();
    return call.Answer(report::AsJson("version", static_cast<int64_t>(version)),
                       fmt::format("{} would be computed; {}", is_new ? "Stats" : "No stats",
                                   call.VersionNow(version, is_new)));
  }
  ARROW_RETURN_NOT_OK(AddStats(table, call.stop, call.note));
  return call.Answer(report::AsJson("version", static_cast<int64_t>(table.version())),
                     fmt::format("Version {} has stats", table.version()));
}

}  // namespace lance_nd::cli
