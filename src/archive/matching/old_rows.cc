#include "archive/matching/old_rows.h"

#include <algorithm>

#include "archive/ingest/load.h"
#include "base/tasks.h"
#include "maintenance/history/row_digest.h"
#include "model/columns.h"
#include "read/rows/fragment_rows.h"

namespace lance_nd::archive {
namespace {

// A move keeps a file's name or its time, and a copy in a hidden folder at least its size.
std::array<std::string, 3> TraitsOf(const model::Source& source) {
  const int64_t size = source.size.value_or(-1);
  return {fmt::format("{}/{}", size, NameOf(source.name())),
          fmt::format("{} {}", size, source.mtime.value_or(0)), std::to_string(size)};
}

Result<uint64_t> DigestOf(read::FragmentRows::Row row, const std::string& file_attribute,
                          maintenance::Digester& digester) {
  std::erase_if(row.dataset.attrs,
                [&](const Attribute& attribute) { return attribute.name == file_attribute; });
  ARROW_ASSIGN_OR_RAISE(const auto digest, digester.Digest(std::move(row)));
  return digest.whole;
}

struct Suspects {
  /// By the position of their fragment.
  std::map<size_t, std::vector<KnownRow*>> rows;
  std::vector<const KnownFile*> files;
};

// Only files that this pass had to read count, so no later pass compares them again.
Suspects FindSuspects(const SearchArea& area, std::vector<KnownRow>& rows,
                      const std::vector<KnownFile>& files) {
  std::unordered_set<std::string> of_files, shared;
  Suspects suspects;
  if (std::ranges::none_of(rows, [](const KnownRow& row) { return row.source().checksum.empty(); }))
    return suspects;
  const auto is_fresh = [](const KnownFile& file) {
    return !file.source.checksum.empty() && (file.row == nullptr || file.row->is_old());
  };
  for (const KnownFile& file : files) {
    if (is_fresh(file))
      std::ranges::move(TraitsOf(file.source), std::inserter(of_files, of_files.end()));
  }
  for (KnownRow& row : rows) {
    if (!row.source().checksum.empty()) continue;
    const auto traits = TraitsOf(row.source());
    const bool may_be_copy = row.file_here != nullptr || area.Of(row.location()).is_hidden;
    bool is_suspect = false;
    for (const std::string& trait : std::span(traits).first(may_be_copy ? 3 : 2)) {
      if (!of_files.contains(trait)) continue;
      shared.insert(trait);
      is_suspect = true;
    }
    if (is_suspect) suspects.rows[row.stored.fragment].push_back(&row);
  }
  for (const KnownFile& file : files) {
    const auto is_shared = [&](const std::string& trait) { return shared.contains(trait); };
    if (is_fresh(file) && std::ranges::any_of(TraitsOf(file.source), is_shared))
      suspects.files.push_back(&file);
  }
  return suspects;
}

}  // namespace

Status GiveChecksumsToOldRows(const table::Snapshot& snapshot, const SearchArea& area,
                              const IngestOptions& options, std::vector<KnownRow>& rows,
                              const std::vector<KnownFile>& files) {
  const Suspects suspects = FindSuspects(area, rows, files);
  std::vector<FoundFile> found;
  found.reserve(suspects.files.size());
  for (const KnownFile* file : suspects.files) found.push_back(*file->found);
  maintenance::Digester digester;
  // Files can differ in bytes that no row keeps, so a row prefers the one of its name.
  std::map<std::pair<uint64_t, std::string_view>, std::string> checksums;
  // No row without a checksum is split.
  IngestOptions unsplit = options;
  unsplit.split_bytes = INT64_MAX;
  ARROW_RETURN_NOT_OK(DecodeFiles(
      found, unsplit, model::IsRawTable(snapshot.schema()),
      [&](size_t index, Result<netcdf::SourceFile> file) {
        if (!file.ok()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(const uint64_t digest, DigestOf({std::move(file->dataset)},
                                                              options.file_attribute, digester));
        checksums[{digest, NameOf(suspects.files[index]->source.uri)}] = file->checksum;
        return Status::OK();
      }));
  for (const auto& [fragment, suspected] : suspects.rows) {
    Ranges positions;
    for (const KnownRow* row : suspected)
      Extend(positions, {row->stored.position, row->stored.position + 1});
    ARROW_ASSIGN_OR_RAISE(auto datasets,
                          snapshot.Explain(read::FragmentRows::Open(
                              snapshot, snapshot.manifest().fragments[fragment], positions)));
    for (KnownRow* row : suspected) {
      ARROW_RETURN_NOT_OK(options.control.stop.Poll());
      ARROW_ASSIGN_OR_RAISE(auto stored, snapshot.Explain(datasets.Next()));
      ARROW_ASSIGN_OR_RAISE(const uint64_t digest,
                            DigestOf(std::move(stored), options.file_attribute, digester));
      auto equal = checksums.find({digest, NameOf(row->location())});
      if (equal == checksums.end()) equal = checksums.lower_bound({digest, ""});
      if (equal != checksums.end() && equal->first.first == digest)
        row->Amend().checksum = equal->second;
    }
  }
  return Status::OK();
}

}  // namespace lance_nd::archive
