#include "archive/sync/guard.h"

#include <algorithm>
#include <filesystem>

#include "base/wording.h"
#include "store/remote.h"

namespace lance_nd::archive {
namespace {

struct Tally {
  int64_t files = 0;
  int64_t rows = 0;
  int64_t lost = 0;
  const KnownRow* first_lost = nullptr;

  void Lose(const KnownRow& row) {
    ++rows;
    if (lost++ == 0) first_lost = &row;
  }
};

Status Refuse(std::string_view source, const Tally& tally) {
  return InvalidArgument(
      "the files of {} of the {} from {} are gone, such as {}; nothing has changed. If "
      "a disk is not mounted, mount it. To remove the rows, use --force-removal (force_removal)",
      tally.lost, Counted(tally.rows, "row"), source, tally.first_lost->source().name());
}

// The links to folders, at or below a source, that lost rows lie in.
std::map<std::string_view, Tally> LinkedFolders(const SearchArea& area,
                                                const std::vector<const KnownRow*>& gone) {
  std::map<std::string_view, bool> is_link;
  std::map<std::string_view, Tally> linked;
  for (const KnownRow* row : gone) {
    if (store::IsRemoteUri(row->location())) continue;
    for (std::string_view folder = FolderOf(row->location()); !folder.empty();
         folder = FolderOf(folder)) {
      const auto [entry, is_new] = is_link.try_emplace(folder);
      std::error_code ignored;
      if (is_new)
        entry->second = std::filesystem::is_symlink(folder, ignored) &&
                        area.Of(std::string(folder)).is_below_source;
      if (entry->second) linked[folder].Lose(*row);
    }
  }
  return linked;
}

}  // namespace

Status GuardSources(const std::vector<std::string>& sources, const SearchArea& area,
                    Matching& matching, const std::vector<const KnownRow*>& gone,
                    bool keeps_missing) {
  if (gone.empty()) return Status::OK();
  std::vector<Tally> tallies(sources.size());
  for (const KnownRow* row : gone) {
    std::vector<size_t> covering = area.Of(row->location()).sources;
    if (covering.empty()) covering = area.Of(*row->stored.place).sources;
    for (const size_t source : covering) tallies[source].Lose(*row);
  }
  for (const KnownFile& file : matching.files()) {
    if (store::IsNotFound(file.fault)) continue;
    std::vector<size_t> covering = area.Of(file.source.uri).sources;
    if (covering.empty()) covering = area.Of(file.place).sources;
    for (const size_t source : covering) ++tallies[source].files;
  }
  for (const KnownRow& row : matching.rows()) {
    if (row.file == nullptr && row.file_here == nullptr) continue;
    std::vector<size_t> covering = area.Of(row.location()).sources;
    if (covering.empty())
      covering = area.Of((row.file != nullptr ? row.file : row.file_here)->source.uri).sources;
    for (const size_t source : covering) ++tallies[source].rows;
  }
  for (size_t source = 0; source < sources.size(); ++source) {
    const Tally& tally = tallies[source];
    const std::string& root = area.RootOf(source);
    if (tally.lost == 0) continue;
    const bool is_at_risk =
        keeps_missing ? !store::IsRemoteUri(root) && store::IsNotFound(LookAt(root, {}).fault)
                      : tally.files == 0 || 2 * tally.lost > tally.rows;
    if (is_at_risk) return Refuse(sources[source], tally);
  }
  for (const auto& [folder, tally] : LinkedFolders(area, gone)) {
    const std::string link(folder);
    const std::string real = RealPath(link);
    const auto lies_in_it = [&](const KnownFile& file) {
      return file.fault.ok() && IsBelow(file.place, real);
    };
    const bool is_at_risk = keeps_missing ? store::IsNotFound(LookAt(link, {}).fault)
                                          : std::ranges::none_of(matching.files(), lies_in_it);
    if (is_at_risk) return Refuse("the linked folder " + link, tally);
  }
  return Status::OK();
}

}  // namespace lance_nd::archive
