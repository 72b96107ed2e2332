// The commands that read NetCDF files into a table.

#include <algorithm>
#include <cerrno>
#include <thread>

#include <arrow/util/io_util.h>

#include "base/wording.h"
#include "cli/commands.h"
#include "report/results.h"

namespace lance_nd::cli {
namespace {

SyncOptions WithLogging(const Invocation& call, const char* on_error) {
  Console& console = call.console;
  SyncOptions options = call.arguments.ingest;
  options.write.storage = call.arguments.storage;
  options.write.executor = call.executor;
  options.dry_run = call.arguments.dry_run;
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
    line += fmt::format(", {} left out as deleted or purged (--bring-back adds them)",
                        Counted(result.withheld, "file"));
  }
  if (result.fragments_compacted > 0) {
    line += "; " + call.Done(result.fragments_compacted, "fragment", "compacted");
  }
  if (result.version == 0) return line + "; there is no table yet";
  return line + "; " + call.VersionNow(result.version, result.has_committed);
}

// What a pass finds still to be so replaces what earlier ones found; what it did adds up.
void AddPass(SyncResult pass, SyncResult& total) {
  for (const auto files :
       {&SyncResult::added, &SyncResult::changed, &SyncResult::deleted, &SyncResult::moved}) {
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

// A signal ends it after the pass that is running.
Status SyncAgainAndAgain(const Invocation& call, std::chrono::nanoseconds interval) {
  constexpr std::chrono::milliseconds kPollInterval{50};
  const arrow::StopToken& stop = call.arguments.scan.stop;
  SyncResult total;
  int64_t passes = 0;
  int64_t failures = 0;
  while (!stop.IsStopRequested()) {
    SyncOptions options = WithLogging(call, "failed:");
    options.control.stop = {};
    Result<SyncResult> pass = Sync(call.arguments.files, call.arguments.table, options);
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
    while (!stop.IsStopRequested() && std::chrono::steady_clock::now() - start < interval) {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(kPollInterval, interval));
    }
  }
  ARROW_RETURN_NOT_OK(call.Answer(report::AsJson(total), Summarize(call, total)));
  return failures == 0
             ? Status::OK()
             : Status::IOError("there were failures in ", failures, " of ", passes, " passes");
}

}  // namespace

Status RunIngest(const Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const auto result, Ingest(call.arguments.files, call.arguments.table,
                                                  WithLogging(call, "skipped")));
  ARROW_RETURN_NOT_OK(call.Answer(
      report::AsJson(result),
      fmt::format("{} written, {} skipped; version {}", Counted(result.files_written, "file"),
                  Counted(std::ssize(result.skipped), "file"), result.version)));
  for (const SkippedFile& skipped : result.skipped) call.Add("Skipped " + skipped.file);
  if (result.files_present > 0)
    call.Add(Counted(result.files_present, "file") + " left out, since the table has them");
  if (!result.withheld.empty())
    call.Add("Left out as purged (--bring-back adds them): " + Listed(result.withheld));
  if (!result.siblings.empty()) call.Add(Describe(result.siblings));
  return Status::OK();
}

Status RunSync(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  if (arguments.interval) return SyncAgainAndAgain(call, *arguments.interval);
  ARROW_ASSIGN_OR_RAISE(const auto result,
                        Sync(arguments.files, arguments.table, WithLogging(call, "failed:")));
  if (arguments.dry_run) {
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
