#include "maintenance/cleanup/lost_files.h"

#include <map>
#include <ranges>

#include "maintenance/withheld.h"

namespace lance_nd::maintenance {
namespace {

// Kept between versions, so that each file is looked at once.
using FoundFiles = std::map<std::string, std::optional<store::FileInfo>>;

// `Corrupt` for a loss, and `VersionNotFound` if a rival cleanup took the version.
Status CheckForLosses(const table::Environment& environment, uint64_t version, FoundFiles& found) {
  ARROW_ASSIGN_OR_RAISE(const auto snapshot, table::Snapshot::Open(environment, version));
  store::Store& store = snapshot->store();
  std::map<std::string, int64_t> wanted;
  for (const table::Fragment& fragment : snapshot->manifest().fragments) {
    for (const table::DataFile& file : fragment.files) wanted[file.name()] = file.size;
    if (fragment.has_deletion_file()) wanted[fragment.deletions->name(fragment.id)] = 0;
  }
  std::vector<FoundFiles::value_type*> unseen;
  for (const auto& [name, size] : wanted) {
    if (const auto [entry, is_new] = found.try_emplace(name); is_new) unseen.push_back(&*entry);
  }
  ARROW_RETURN_NOT_OK(table::OverlapCalls(store, unseen.size(), [&](size_t index) {
    return store.Stat(unseen[index]->first).Value(&unseen[index]->second);
  }));
  for (const auto& [name, size] : wanted) {
    const std::optional<store::FileInfo>& info = found[name];
    if (info && info->size > 0 && (size == 0 || info->size == size)) continue;
    ARROW_RETURN_NOT_OK(snapshot->CheckStillListed());
    return Corrupt("{} {}", name, info ? "has the wrong size" : "is missing");
  }
  return snapshot->Explain(withheld::Read(store, snapshot->manifest()).status());
}

}  // namespace

Status CheckKeptVersions(const table::Environment& environment, const table::History& history,
                         const std::function<bool(uint64_t version)>& is_kept) {
  FoundFiles found;
  const auto check = [&](uint64_t one) { return CheckForLosses(environment, one, found); };
  const auto newest_first = history.versions() | std::views::reverse;
  for (const uint64_t version : newest_first | std::views::filter(is_kept)) {
    Status loss = check(version);
    if (loss.ok() || KindOf(loss) == ErrorKind::kVersionNotFound) continue;
    if (!store::IsDamage(loss)) return loss;
    const auto sound =
        std::ranges::find_if(newest_first, [&](uint64_t one) { return check(one).ok(); });
    const std::string way_out =
        sound == newest_first.end() ? "No version is sound; 'verify --drop-damaged' saves the rest"
        : *sound == history.latest()
            ? fmt::format(
                  "Version {} is sound; to give up all others, delete their tags and clean up with "
                  "--keep 1",
                  *sound)
            : fmt::format("The newest sound version is {0}; 'restore TABLE {0}' goes back to it",
                          *sound);
    return Corrupt("nothing was removed, since version {} of {} is damaged: {}. {}", version,
                   environment.store->uri(), loss.message(), way_out);
  }
  return Status::OK();
}

}  // namespace lance_nd::maintenance
