#include <algorithm>
#include <set>

#include "archive/ingest/commit_rows.h"
#include "archive/ingest/load.h"
#include "archive/matching/matching.h"
#include "archive/sources/engine_process.h"
#include "archive/sources/source_options.h"
#include "base/exceptions.h"
#include "base/tasks.h"
#include "lance_nd/netcdf.h"
#include "maintenance/info.h"
#include "read/table.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

std::vector<Sibling> NewSiblings(const Result<Table>& before, const Table& after) {
  std::vector<Sibling> siblings = maintenance::FindSiblings(read::SnapshotOf(after)->schema());
  if (!before.ok()) return siblings;
  std::set<std::string> known;
  for (const Sibling& old : maintenance::FindSiblings(read::SnapshotOf(*before)->schema()))
    known.insert(old.field);
  std::erase_if(siblings, [&](const Sibling& sibling) { return known.contains(sibling.field); });
  return siblings;
}

using archive::Ban;

// The files to write: not those that the table has, nor those that were purged.
Result<std::vector<archive::FoundFile>> ChooseFiles(archive::Matching& matching,
                                                    const IngestOptions& options,
                                                    IngestResult& result,
                                                    archive::RowChanges& changes) {
  const auto is_purged = [](const Ban* ban) { return ban->Is(Ban::kPurged); };
  const bool is_append = options.write.mode == WriteMode::kAppend;
  std::vector<archive::FoundFile> files;
  std::vector<const archive::KnownFile*> doubtful;
  for (const archive::KnownFile& file : matching.files()) {
    const bool has_row_here =
        file.row != nullptr &&
        (file.row->file_here == &file || archive::RealPath(file.row->location()) == file.place);
    if (is_append && has_row_here && !options.file_attribute.empty()) {
      ++result.files_present;
    } else if (file.row == nullptr && !options.bring_back_purged &&
               std::ranges::any_of(matching.BansOf(file), is_purged)) {
      result.withheld.push_back(file.source.file);
    } else {
      if (!options.bring_back_purged && matching.IsInDoubt(file, false)) doubtful.push_back(&file);
      for (const Ban* ban : file.bans_by_time) changes.bans.removed.insert(*ban);
      files.push_back(*file.found);
      // Without its checksum, nobody knows whether it was purged.
      if (file.found->is_remote()) files.back().fault = file.fault;
    }
  }
  if (!doubtful.empty()) return matching.Doubt(doubtful);
  return files;
}

Result<IngestResult> IngestOnce(const std::vector<std::string>& sources, std::string_view uri,
                                const IngestOptions& given) {
  IngestOptions options = given;
  ARROW_ASSIGN_OR_RAISE(options.write.storage,
                        archive::OptionsOfSources(given.write.storage, sources, uri));
  WriteOptions write = given.write;
  write.stop = options.control.stop;
  const bool is_append = write.mode == WriteMode::kAppend;
  const Result<Table> before = write.mode == WriteMode::kCreate ? Status::Invalid("no table")
                                                                : Table::Open(uri, write.storage);
  if (is_append) ARROW_RETURN_NOT_OK(before);
  ARROW_ASSIGN_OR_RAISE(Writer writer,
                        before.ok() ? Writer::Open(*before, write) : Writer::Open(uri, write));
  const table::Snapshot* const base = before.ok() ? read::SnapshotOf(*before).get() : nullptr;
  ARROW_ASSIGN_OR_RAISE(const auto admission, edit::Admission::Of(base, options.require));
  ARROW_ASSIGN_OR_RAISE(const auto listing, archive::FindFiles(sources, options));
  if (!listing.empty_sources.empty()) {
    ARROW_RETURN_NOT_OK(archive::CheckEngine(options));
    return archive::NothingIn(listing.empty_sources[0], options.engine);
  }
  if (!listing.unlisted_folders.empty() && !options.skip_errors)
    return Status::IOError(listing.unlisted_folders[0].reason);
  ARROW_ASSIGN_OR_RAISE(const auto area, archive::SearchArea::Of(sources, options, listing));
  archive::FileRows rows;
  archive::Matching matching(base, listing, area, options, rows);
  ARROW_RETURN_NOT_OK(matching.Run(is_append ? archive::Matching::Purpose::kAppend
                                             : archive::Matching::Purpose::kOverwrite));

  IngestResult result{.skipped = listing.unlisted_folders,
                      .files_passed_over = listing.passed_over};
  archive::RowChanges changes;
  if (is_append && !options.file_attribute.empty())
    changes.replaces = archive::RowChanges::Replaces::kEqualRows;
  changes.may_lift = [&](const Ban& ban) {
    return !ban.Is(Ban::kPurged) || options.bring_back_purged ||
           std::ranges::binary_search(matching.bans().all(), ban);
  };
  ARROW_ASSIGN_OR_RAISE(const auto files, ChooseFiles(matching, options, result, changes));
  if (options.dry_run) {
    ARROW_RETURN_NOT_OK(archive::CheckEngine(options));
    result.files_written = std::ssize(files);
    result.version = (before.ok() ? before->version() : 0) + (files.empty() ? 0 : 1);
    return result;
  }
  ProgressMeter meter(options.control, std::ssize(files));
  const auto on_loaded = [&](size_t index, Result<archive::Loaded> outcome) -> Status {
    if (!outcome.ok() && !options.skip_errors) return outcome.status();
    if (options.on_file) options.on_file(files[index].path, outcome.status());
    if (outcome.ok() && outcome->is_withheld) {
      result.withheld.push_back(outcome->source.file);
    } else if (outcome.ok()) {
      ++result.files_written;
      changes.written.push_back(std::move(outcome->source));
    } else {
      result.skipped.push_back({files[index].path, outcome.status().message()});
    }
    return meter.Advance(1);
  };
  ARROW_RETURN_NOT_OK(archive::LoadFiles(files, options, admission, writer, on_loaded));
  if (result.files_written == 0 && result.files_present == 0 && !result.skipped.empty()) {
    return InvalidArgument("none of the {} files could be written; the first: {}",
                           result.skipped.size(), result.skipped.front().reason);
  }
  ARROW_ASSIGN_OR_RAISE(const auto written, write::WrittenRows::TakeFrom(writer));
  const auto propose = [&](const table::SnapshotPointer& latest) -> table::Proposed {
    ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, written.ProposeOn(latest));
    if (written.empty()) return std::nullopt;
    ARROW_RETURN_NOT_OK(archive::CheckSameRules(base, latest.get()));
    if (latest)
      ARROW_RETURN_NOT_OK(archive::AmendProposal(*latest, changes, options.file_attribute, rows,
                                                 written.files(), proposal));
    return proposal;
  };
  ARROW_ASSIGN_OR_RAISE(auto committed,
                        table::Commit(written.files(), written.commit_options(), propose));
  const Table table = read::HandleOn(std::move(committed));
  result.version = table.version();
  result.siblings = NewSiblings(is_append ? before : Status::Invalid("no table"), table);
  return result;
}

}  // namespace

Result<IngestResult> Ingest(const std::vector<std::string>& sources, std::string_view uri,
                            const IngestOptions& options) try {
  IngestResult result;
  ARROW_RETURN_NOT_OK(archive::RetryIfRulesChange(
      [&] { return IngestOnce(sources, uri, options).Value(&result); }));
  return result;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
