#include "archive/ingest/commit_rows.h"

#include "archive/ingest/source_update.h"
#include "table/deletions.h"

namespace lance_nd::archive {
namespace {

using Replaces = RowChanges::Replaces;

BanIndex::Found BansAt(const BanIndex& bans, const model::Source& source,
                       const std::string& place) {
  return bans.At({source.uri, place, model::NormalPath(source.file)});
}

Status LiftBansOfWritten(const BanIndex& bans, const RowChanges& changes, FileRows& file_rows,
                         BanChanges& lifted) {
  if (bans.all().empty()) return Status::OK();
  for (const model::Source& file : changes.written) {
    const uint64_t content = model::ContentFingerprint(file.checksum);
    const BanIndex::Found here = BansAt(bans, file, file_rows.PlaceOf(file.uri));
    for (const BanIndex::Found& some : {here, bans.Of(content)}) {
      for (const Ban* ban : some) {
        if (changes.may_lift(*ban) || (ban->content != content && !ban->Is(Ban::kPurged))) continue;
        return Error(ErrorKind::kCommitConflict, "the row of {} was deleted meanwhile; try again",
                     file.file);
      }
    }
    bans.Lift(here, content, lifted);
  }
  return Status::OK();
}

struct Outcome {
  std::vector<Ranges> removed;
  std::vector<SourceUpdates> updated;
  int64_t removed_count = 0;
  bool has_updates = false;
};

Result<Outcome> FindRows(const table::Snapshot& latest, const RowChanges& changes,
                         const BanIndex& bans, FileRows& file_rows, BanChanges& lifted) {
  const size_t fragments = latest.manifest().fragments.size();
  Outcome outcome{std::vector<Ranges>(fragments), std::vector<SourceUpdates>(fragments)};
  if (changes.replaces == Replaces::kNothing) return outcome;
  std::unordered_map<std::string, const model::Source*> written;
  for (const auto* files : {&changes.written, &changes.withheld}) {
    for (const model::Source& file : *files) written[file_rows.PlaceOf(file.uri)] = &file;
  }
  std::unordered_map<const void*, size_t> seen;
  ARROW_ASSIGN_OR_RAISE(const std::vector<FileRow> rows, file_rows.In(latest));
  for (const FileRow& row : rows) {
    const model::Source* after = row.source;
    if (const auto planned = changes.rows.find(*row.source); planned != changes.rows.end()) {
      const size_t turn = seen[&*planned]++;
      if (turn < planned->second.size())
        after = planned->second[turn] ? &*planned->second[turn] : nullptr;
    }
    if (after != nullptr) {
      const auto newer =
          written.find(after->uri == row.source->uri ? *row.place : file_rows.PlaceOf(after->uri));
      if (newer != written.end() && (changes.replaces == Replaces::kRowsOfPlace ||
                                     newer->second->checksum == after->checksum)) {
        after = nullptr;
        if (row.is_corrected && changes.corrections_lost != nullptr)
          changes.corrections_lost->insert(newer->second->file);
      }
    }
    if (after == nullptr) {
      Extend(outcome.removed[row.fragment], {row.position, row.position + 1});
      ++outcome.removed_count;
      // If the file comes back as it was, so should its row, whichever copy of it was deleted.
      const uint64_t content = model::ContentFingerprint(row.source->checksum);
      if (bans.Of(content).empty()) continue;
      BanIndex::Found here = BansAt(bans, *row.source, *row.place);
      std::erase_if(here, [](const Ban* ban) { return ban->Is(Ban::kPurged); });
      bans.Lift(here, content, lifted);
    } else if (*after != *row.source) {
      outcome.updated[row.fragment][row.position] = {row.source, after};
      outcome.has_updates = true;
      if (row.parts == nullptr) continue;
      for (const auto& [number, place] : row.parts->places)
        outcome.updated[place.fragment][place.row] = {row.source, after};
    }
  }
  ARROW_ASSIGN_OR_RAISE(const table::PartIndex* parts, latest.Parts());
  parts->AddOtherParts(outcome.removed);
  return outcome;
}

}  // namespace

Result<bool> AmendProposal(const table::Snapshot& latest, const RowChanges& changes,
                           const std::string& file_attribute, FileRows& file_rows,
                           table::NewFiles& files, table::Proposal& proposal) {
  table::Manifest& next = proposal.manifest;
  ARROW_RETURN_NOT_OK(changes.bans.Apply(files, next));
  ARROW_ASSIGN_OR_RAISE(const BanIndex bans, BanIndex::Read(latest.store(), next));
  BanChanges lifted;
  ARROW_RETURN_NOT_OK(LiftBansOfWritten(bans, changes, file_rows, lifted));
  ARROW_ASSIGN_OR_RAISE(const Outcome outcome, FindRows(latest, changes, bans, file_rows, lifted));
  ARROW_RETURN_NOT_OK(lifted.Apply(files, next));
  if (outcome.removed_count == 0 && !outcome.has_updates)
    return next.table_metadata != latest.manifest().table_metadata;

  const size_t added = next.fragments.size() - latest.manifest().fragments.size();
  ARROW_RETURN_NOT_OK(UpdateSources(outcome.updated, file_attribute, files, next));
  ARROW_ASSIGN_OR_RAISE(const auto deletions, table::DeleteRows(files, outcome.removed, next));
  proposal.rows_replaced = std::min(outcome.removed_count, std::ssize(changes.written));
  proposal.transaction =
      !proposal.transaction.is_append() || outcome.has_updates ? table::Transaction::Merge(next)
      : added == 0 ? table::Transaction::Delete(deletions)
                   : table::Transaction::Update(deletions, std::span(next.fragments).last(added));
  return true;
}

}  // namespace lance_nd::archive
