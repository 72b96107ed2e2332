#include "archive/export/journal.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <unordered_set>

#include <fmt/ranges.h>

#include "base/random.h"
#include "store/local_store.h"
#include "store/remote.h"

namespace lance_nd::archive {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kOwnPrefix = ".lance-nd-";
constexpr std::string_view kJournalEnding = ".export";

enum class Occupant { kNone, kFile, kOther };

fs::file_type TypeAt(const fs::path& path) {
  std::error_code ignored;
  return fs::symlink_status(path, ignored).type();
}

// The first place on the way to `name` that is no folder. A link is none, wherever it leads.
fs::path EndOfFolders(fs::path path, const fs::path& name) {
  for (const fs::path& part : name) {
    path /= part;
    if (TypeAt(path) != fs::file_type::directory) break;
  }
  return path;
}

Occupant OccupantOnDisk(const fs::path& folder, const fs::path& name) {
  const fs::path end = EndOfFolders(folder, name);
  const fs::file_type type = TypeAt(end);
  if (type == fs::file_type::not_found || type == fs::file_type::none) return Occupant::kNone;
  return type == fs::file_type::regular && end == folder / name ? Occupant::kFile
                                                                : Occupant::kOther;
}

Result<std::vector<Occupant>> Occupants(store::Store& store, const std::string& folder,
                                        const std::vector<std::string>& names) {
  std::vector<store::ListedFile> objects;
  if (store::IsRemoteUri(folder)) {
    ARROW_ASSIGN_OR_RAISE(objects, static_cast<store::RemoteStore&>(store).ListTree(""));
  }
  std::vector<Occupant> occupants;
  occupants.reserve(names.size());
  for (const std::string& name : names) {
    occupants.push_back(!store::IsRemoteUri(folder) ? OccupantOnDisk(folder, name)
                        : std::ranges::binary_search(objects, name, {}, &store::ListedFile::name)
                            ? Occupant::kFile
                            : Occupant::kNone);
  }
  return occupants;
}

// Data files never change, so these stand for the bytes of each file.
std::vector<uint64_t> EntriesOf(const table::Snapshot& snapshot, const ExportOptions& options,
                                const ExportPlan& plan) {
  const std::string projection =
      options.project ? fmt::format("{}/", fmt::join(*options.project, "/")) : "";
  std::vector<uint64_t> entries;
  entries.reserve(plan.names.size());
  for (size_t index = 0; index < plan.rows.size(); ++index) {
    const uint64_t seed =
        Checksum(AsBytes(projection + snapshot.manifest().fragments[index].DataKey()));
    for (const Range& range : plan.rows[index]) {
      for (int64_t row = range.begin; row < range.end; ++row)
        entries.push_back(Checksum(AsBytes(plan.names[entries.size()]), seed + row));
    }
  }
  return entries;
}

// Those of writers that were killed.
void RemovePartialFiles(const fs::path& folder, const std::vector<std::string>& names) {
  std::set<fs::path> parents;
  for (const std::string& name : names) parents.insert((folder / name).parent_path());
  for (const fs::path& parent : parents) {
    std::error_code error;
    for (fs::directory_iterator entry(parent, error), end; !error && entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.starts_with(kOwnPrefix) && name.ends_with(".part")) fs::remove(entry->path(), error);
    }
  }
}

}  // namespace

Result<ExportJournal> ExportJournal::Begin(const table::Snapshot& snapshot,
                                           const std::string& folder, const ExportOptions& options,
                                           ExportPlan& plan) {
  ExportJournal journal;
  if (plan.names.empty()) return journal;
  ARROW_ASSIGN_OR_RAISE(journal.store_, store::IsRemoteUri(folder)
                                            ? store::OpenStore(folder, options.storage)
                                            : store::OpenLocalStore(folder, folder));
  store::Store& store = *journal.store_;
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> earlier, store.List(""));
  std::erase_if(earlier, [](const std::string& name) {
    return !name.starts_with(kOwnPrefix) || !name.ends_with(kJournalEnding);
  });
  std::unordered_set<uint64_t> begun;
  for (const std::string& name : earlier) {
    ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(store, name));
    const std::span noted(content.as<uint64_t>(), content.size() / sizeof(uint64_t));
    begun.insert(noted.begin(), noted.end());
  }
  const std::vector<uint64_t> entries = EntriesOf(snapshot, options, plan);
  ARROW_ASSIGN_OR_RAISE(const auto occupants, Occupants(store, folder, plan.names));
  ExportPlan rest{std::vector<Ranges>(plan.rows.size())};
  size_t next = 0;
  for (size_t index = 0; index < plan.rows.size(); ++index) {
    for (const Range& range : plan.rows[index]) {
      for (int64_t row = range.begin; row < range.end; ++row, ++next) {
        if (occupants[next] == Occupant::kNone) {
          Extend(rest.rows[index], {row, row + 1});
          rest.names.push_back(plan.names[next]);
        } else if (occupants[next] == Occupant::kFile && begun.contains(entries[next])) {
          ++journal.files_done_;
        } else {
          const fs::path root = store.uri();
          const fs::path place = store::IsRemoteUri(folder) ? root / plan.names[next]
                                                            : EndOfFolders(root, plan.names[next]);
          return InvalidArgument(
              "{} is in the way, and export never overwrites; choose an empty folder",
              place.native());
        }
      }
    }
  }
  if (!begun.empty() && !store::IsRemoteUri(folder)) RemovePartialFiles(folder, plan.names);
  journal.name_ = fmt::format("{}{:016x}{}", kOwnPrefix, RandomNumber(), kJournalEnding);
  ARROW_ASSIGN_OR_RAISE(const auto output, store.Create(journal.name_));
  ARROW_RETURN_NOT_OK(output->Append(
      {reinterpret_cast<const uint8_t*>(entries.data()), entries.size() * sizeof(uint64_t)}));
  ARROW_RETURN_NOT_OK(output->Finish());
  if (!earlier.empty()) ARROW_RETURN_NOT_OK(store.Remove(earlier));
  plan = std::move(rest);
  return journal;
}

Status ExportJournal::End(const Status& outcome) {
  if (!store_) return outcome;
  // A second try would take a stranger's file, which appeared meanwhile, for its own.
  const bool met_stranger = outcome.message().ends_with("export never overwrites");
  if (!outcome.ok() && !met_stranger &&
      store_->List("").ValueOr(std::vector<std::string>()).size() != 1)
    return outcome;
  const Status removed = store_->Remove({name_});
  store_->RemoveUnusedFolders();
  return outcome.ok() ? removed : outcome;
}

}  // namespace lance_nd::archive
