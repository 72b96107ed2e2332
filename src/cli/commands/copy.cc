#include "base/wording.h"
#include "cli/commands/commands.h"
#include "report/results.h"

namespace lance_nd::cli {

Status RunCopy(Arguments& args, Invocation& call) {
  CopyOptions options;
  std::string destination;
  args.Table();
  args.Value("DEST", "", destination, "The copy's folder or URI")->required();
  args.Value("--at", "VERSION", call.at,
             "Copy this version, tag or time alone, without what was deleted or replaced");
  args.Pairs("--copy-option", options.storage,
             "How to reach DEST, if not as the table; may be repeated");
  args.Change();
  ARROW_RETURN_NOT_OK(args.Parse([&] {
    if (!options.storage.empty()) return;
    call.destination = destination;
    options.storage = call.storage;
  }));
  call.after_interruption = "the same command goes on where this one stopped";
  options.control = call.console.Watch("Bytes");
  options.dry_run = call.dry_run;
  options.note = call.note;
  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  ARROW_ASSIGN_OR_RAISE(const CopyResult result, Copy(table, destination, options));
  for (const std::string& warning : result.warnings) call.console.Log(Level::kWarning, warning);
  std::string line = fmt::format("{}, with {}", call.Done(result.files_copied, "file", "copied"),
                                 FormatSize(result.bytes_copied));
  if (!result.purged_versions.empty()) {
    line += fmt::format("; {} to follow a purge: {}",
                        call.Done(std::ssize(result.purged_versions), "version", "removed"),
                        Listed(result.purged_versions));
  }
  if (!result.tags_removed.empty()) line += "; with the tags " + Listed(result.tags_removed);
  return call.Answer(report::AsJson(result),
                     line + "; " + call.VersionNow(result.version, result.files_copied > 0));
}

}  // namespace lance_nd::cli
