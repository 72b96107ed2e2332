#include "maintenance/row_search.h"

#include <algorithm>
#include <mutex>
#include <ranges>

#include "base/tasks.h"
#include "nd/layout.h"
#include "nd/selection.h"
#include "table/features.h"
#include "table/transaction.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;

// Adds those of `from` that `fields` lacks by name. No data file holds them, so they read as null.
void AddMissing(const std::vector<Field>& from, std::vector<Field>& fields) {
  std::unordered_map<std::string, size_t> positions;
  for (size_t i = 0; i < fields.size(); ++i) positions.emplace(fields[i].name, i);
  for (const Field& field : from) {
    const auto found = positions.find(field.name);
    if (found == positions.end()) {
      file::ForEachLeaf(fields.emplace_back(field), [](Field& leaf) { leaf.id = -1; });
    } else if (field.is_struct() && fields[found->second].is_struct()) {
      AddMissing(field.children, fields[found->second].children);
    }
  }
}

// Newest first. A version that a cleanup removes meanwhile is passed over.
template <typename Visit>
Status ForEachVersion(const table::History& history, const Visit& visit) {
  for (const uint64_t version : history.versions() | std::views::reverse) {
    auto manifest = history.Read(version);
    if (store::IsNotFound(manifest.status())) continue;
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_RETURN_NOT_OK(visit(manifest.MoveValueUnsafe()));
  }
  return Status::OK();
}

}  // namespace

Status RowSearch::Search(const table::Snapshot& version) {
  ARROW_RETURN_NOT_OK(table::CheckWritable(version.manifest()));
  std::vector<const table::Fragment*> fresh;
  for (const table::Fragment& fragment : version.manifest().fragments) {
    if (!searched_.contains(fragment.DataKey())) fresh.push_back(&fragment);
  }
  if (fresh.empty() && !searched_.empty()) return Status::OK();
  auto schema = std::make_shared<file::Schema>(version.schema());
  AddMissing(all_fields_.fields, schema->fields);
  const table::Snapshot widened(environment_, {.schema = std::move(schema)});
  ARROW_ASSIGN_OR_RAISE(const auto arrow_schema, widened.ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto predicate, sql::Parse(predicate_, *arrow_schema));
  std::mutex mutex;
  return table::OverlapCalls(version.store(), fresh.size(), [&](size_t index) -> Status {
    const table::Fragment& fragment = *fresh[index];
    table::FragmentReader reader(version.store(), fragment);
    const Ranges all = Complement({}, fragment.physical_rows);
    ARROW_ASSIGN_OR_RAISE(const Ranges rows,
                          nd::MatchRows(widened, reader, *predicate, all, control_.stop));
    ARROW_ASSIGN_OR_RAISE(auto sources, SourceList::Read(version, reader, rows));
    const std::scoped_lock lock(mutex);
    searched_.insert(fragment.DataKey());
    if (rows.empty()) return Status::OK();
    sources_.Add(std::move(sources));
    for (const table::DataFile& file : fragment.files) {
      rows_[file.path] = Union(rows_[file.path], rows);
    }
    return Status::OK();
  });
}

Ranges RowSearch::RowsIn(const table::Fragment& fragment) const {
  Ranges rows;
  for (const table::DataFile& file : fragment.files) {
    const auto found = rows_.find(file.path);
    if (found != rows_.end()) rows = Union(rows, found->second);
  }
  return rows;
}

// Lance keeps the text of a delete's predicate. We do not.
Result<bool> RowSearch::MayQuoteRows(const table::Manifest& manifest) const {
  if (manifest.operation != table::Operation::kUnknown) return false;
  ARROW_ASSIGN_OR_RAISE(const auto operation, table::ReadOperation(*environment_.store, manifest));
  return operation == table::Operation::kDelete;
}

Result<std::vector<uint64_t>> RowSearch::FindVersions(const table::History& history) {
  ProgressMeter meter(control_, 3 * std::ssize(history.versions()));
  std::shared_ptr<const file::Schema> previous;
  ARROW_RETURN_NOT_OK(ForEachVersion(history, [&](const table::Manifest& manifest) {
    if (!previous || *previous != *manifest.schema) {
      AddMissing(manifest.schema->fields, all_fields_.fields);
    }
    previous = manifest.schema;
    return meter.Advance(1);
  }));
  ARROW_RETURN_NOT_OK(ForEachVersion(history, [&](table::Manifest manifest) {
    const table::Snapshot version(environment_, std::move(manifest));
    Status status = version.Explain(Search(version));
    const bool is_latest = version.version() == history.latest();
    if (status.ok() || KindOf(status) == ErrorKind::kVersionNotFound) return meter.Advance(1);
    if (is_latest || status.IsCancelled()) return status;
    return At(
        fmt::format("cannot search version {}; a cleanup can remove it unread", version.version()),
        status);
  }));
  std::vector<uint64_t> holding;
  if (rows_.empty()) return holding;
  // The version after the one being looked at, if its transaction may quote that one's rows.
  uint64_t quoting = 0;
  ARROW_RETURN_NOT_OK(ForEachVersion(history, [&](const table::Manifest& manifest) -> Status {
    const auto has_rows = [&](const table::Fragment& one) { return !RowsIn(one).empty(); };
    const bool holds = std::ranges::any_of(manifest.fragments, has_rows);
    if (holds) {
      ARROW_RETURN_NOT_OK(table::CheckNoIndices(manifest, "purge"));
      if (quoting == manifest.version + 1) holding.push_back(quoting);
      holding.push_back(manifest.version);
    }
    ARROW_ASSIGN_OR_RAISE(const bool may_quote, holds ? false : MayQuoteRows(manifest));
    quoting = may_quote ? manifest.version : 0;
    return meter.Advance(1);
  }));
  std::ranges::reverse(holding);
  return holding;
}

std::vector<std::string> RowSearch::DataFiles() const {
  std::vector<std::string> names;
  names.reserve(rows_.size());
  for (const auto& [path, rows] : rows_) names.push_back(table::DataFile{path}.name());
  return names;
}

}  // namespace lance_nd::maintenance
