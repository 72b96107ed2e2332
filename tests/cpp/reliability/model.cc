#include "reliability/model.h"

#include <fmt/ranges.h>

#include "lance_nd/verify.h"
#include "maintenance/row_sources.h"
#include "read/table.h"
#include "store/remote.h"

namespace lance_nd::reliability {
namespace {

uint64_t VersionNamed(std::string_view name) {
  constexpr std::string_view kFolder = "_versions/";
  return name.starts_with(kFolder) ? table::History::VersionOf(name.substr(kFolder.size())) : 0;
}

}  // namespace

void Model::Expect(bool holds, const std::string& violation) {
  if (!holds) violations_.push_back(violation);
}

void Model::NotePut(const std::string& name, Intent& intent) {
  const uint64_t version = VersionNamed(name);
  // A number that a cleanup has freed is no commit, and must never be acknowledged.
  if (version <= latest()) return;
  Expect(version == latest() + 1, fmt::format("{} skipped a version", intent.name));
  NoteCommit(version, intent);
}

void Model::NoteCommit(uint64_t version, Intent& intent) {
  const Ids before = version == 1 ? Ids() : rows_[version - 1];
  rows_[version] = before;
  intent.commits.push_back(version);
  const Result<Table> table = read::OpenTable(environment_, version);
  const Result<Ids> after = table.ok() ? ReadSampleRows(*table) : table.status();
  if (!after.ok()) {
    return Expect(false, fmt::format("{} made version {}, which does not read: {}", intent.name,
                                     version, after.status().message()));
  }
  Expect(intent.allows && intent.allows(before, *after),
         fmt::format("{} turned {} into {} in version {}", intent.name, before, *after, version));
  rows_[version] = *after;

  const table::Manifest& manifest = read::SnapshotOf(*table)->manifest();
  files_[version] = table::FileNames(manifest);
  NoteDataFiles(*read::SnapshotOf(*table));
  for (const uint64_t rival : replacing_versions_) {
    Expect(!intent.base || rival <= *intent.base || !Has(rival),
           fmt::format("{} passed over version {}, which replaced the table", intent.name, rival));
  }
  if (manifest.operation == table::Operation::kOverwrite ||
      manifest.operation == table::Operation::kRestore) {
    replacing_versions_.insert(version);
  }
}

void Model::NoteDataFiles(const table::Snapshot& snapshot) {
  for (const table::Fragment& fragment : snapshot.manifest().fragments) {
    const auto [entry, is_new] = ids_in_file_.try_emplace(fragment.files[0].name());
    if (!is_new) continue;
    table::FragmentReader reader(snapshot.store(), fragment);
    const Ranges all = Complement({}, fragment.physical_rows);
    for (const auto& source : Must(maintenance::ReadSources(snapshot, reader, all))) {
      entry->second.push_back(std::stoll(source.file.substr(source.file.rfind('/') + 1)));
    }
  }
}

void Model::NoteRemoval(const std::string& name, const Intent& intent) {
  const uint64_t removed = VersionNamed(name);
  if (files_.erase(removed) > 0) {
    Expect(intent.keeps && removed + *intent.keeps <= latest(),
           fmt::format("{} removed version {} of {}", intent.name, removed, latest()));
    for (auto [hold, end] = holds.equal_range(removed); hold != end; ++hold) {
      Expect(!hold->second(), fmt::format("{} removed the held version {}", intent.name, removed));
    }
  }
  for (const auto& [version, names] : files_) {
    if (std::ranges::find(names, name) == names.end()) continue;
    Expect(false, fmt::format("{} removed {}, which version {} needs", intent.name, name, version));
  }
}

std::vector<uint64_t> Model::Listed() const {
  return Must(table::History::List(*environment_.store)).versions();
}

bool Model::IsOnDisk(int64_t id) const {
  return std::ranges::any_of(ids_in_file_, [&](const auto& file) {
    return std::ranges::count(file.second, id) > 0 && Must(environment_.store->Stat(file.first));
  });
}

std::set<std::string> Model::UnneededFiles() const {
  std::set<std::string> found;
  for (auto& file : Must(static_cast<store::RemoteStore&>(*environment_.store).ListTree(""))) {
    // Tags and the copies of purges belong to no version.
    const bool is_kept = file.name.starts_with("_refs") || file.name.starts_with("_nd/purged/0") ||
                         file.name == "_nd/gaps";
    if (!is_kept && !Has(VersionNamed(file.name))) found.insert(file.name);
  }
  for (const auto& [version, names] : files_) {
    for (const std::string& name : names) found.erase(name);
  }
  return found;
}

void Model::CheckAllVersions() {
  if (latest() == 0) return;
  for (const uint64_t version : Listed()) {
    const Result<Table> table = read::OpenTable(environment_, version);
    const Result<Ids> ids = table.ok() ? ReadSampleRows(*table) : table.status();
    Expect(Has(version) ? ids.ok() && *ids == RowsOf(version)
                        : KindOf(ids.status()) == ErrorKind::kVersionNotFound,
           fmt::format("version {} reads wrongly in the end: {}", version, ids.status().message()));
  }
  Result<Table> table = read::OpenTable(environment_);
  const auto verified = table.ok() ? Verify(*table, {.all_versions = true}) : table.status();
  if (!verified.ok()) return Expect(false, "verify fails: " + verified.status().message());
  for (const Problem& problem : verified->problems) {
    Expect(unsure_tags.contains(problem.file), "verify: " + problem.message);
  }
}

}  // namespace lance_nd::reliability
