#include "archive/matching/bans.h"

#include <algorithm>

#include <arrow/util/string.h>

#include "model/source.h"

namespace lance_nd::archive {

void BanChanges::Replace(const Ban& before, const Ban& after) {
  if (before == after) return;
  removed.insert(before);
  added.insert(after);
}

Status BanChanges::Apply(table::NewFiles& files, table::Manifest& next) const {
  if (empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(auto bans, maintenance::withheld::Read(files.store(), next));
  std::erase_if(bans, [&](const Ban& ban) { return removed.contains(ban); });
  bans.insert(bans.end(), added.begin(), added.end());
  return maintenance::withheld::Write(std::move(bans), files, next);
}

Result<BanIndex> BanIndex::Read(store::Store& store, const table::Manifest& manifest) {
  BanIndex index;
  auto bans = maintenance::withheld::Read(store, manifest);
  if (KindOf(bans.status()) == ErrorKind::kCorrupt) {
    return lance_nd::At("the record of what was deleted or purged is damaged; see 'verify'",
                        bans.status());
  }
  ARROW_ASSIGN_OR_RAISE(index.bans_, std::move(bans));
  for (const Ban& ban : index.bans_) {
    if (ban.Is(Ban::kMovedFolder)) index.earlier_folders_.emplace(ban.place, ban.content);
    if (ban.Is(Ban::kMovedFolder) || ban.Is(Ban::kLost)) continue;
    if (ban.place != 0) index.by_place_.emplace(ban.place, &ban);
    if (ban.content == 0) {
      index.by_time_.emplace(ban.state, &ban);
    } else {
      index.by_content_.emplace(ban.content, &ban);
      index.sizes_.insert(ban.size);
    }
  }
  return index;
}

std::vector<Ban> BanIndex::AddMovedFolder(std::string_view before, std::string_view now) {
  std::vector<Ban> entries;
  // A fingerprint cannot be taken apart, so each earlier name of the folders above needs its own.
  for (const uint64_t place : PlacesOf(before))
    entries.push_back({model::PlaceFingerprint(now), place, 0, 0, Ban::kMovedFolder});
  for (const Ban& entry : entries) earlier_folders_.emplace(entry.place, entry.content);
  return entries;
}

BanIndex::Found BanIndex::Among(const Index& index, uint64_t key) {
  Found found;
  for (auto [entry, end] = index.equal_range(key); entry != end; ++entry)
    found.push_back(entry->second);
  return found;
}

std::vector<uint64_t> BanIndex::PlacesOf(std::string_view path) const {
  std::vector<uint64_t> places = {0};
  for (const std::string_view name : arrow::internal::SplitString(path, '/')) {
    std::optional<std::unordered_set<uint64_t>> seen;
    for (size_t index = 0; index < places.size(); ++index) {
      for (auto [move, end] = earlier_folders_.equal_range(places[index]); move != end; ++move) {
        if (!seen) seen.emplace(places.begin(), places.end());
        if (seen->insert(move->second).second) places.push_back(move->second);
      }
    }
    for (uint64_t& place : places) place = model::PlaceFingerprint(place, name);
  }
  return places;
}

BanIndex::Found BanIndex::At(std::initializer_list<std::string_view> spellings) const {
  if (by_place_.empty()) return {};
  std::set<uint64_t> all;
  for (const std::string_view spelling : spellings)
    std::ranges::copy(PlacesOf(spelling), std::inserter(all, all.end()));
  Found found;
  for (const uint64_t place : all)
    std::ranges::copy(Among(by_place_, place), std::back_inserter(found));
  return found;
}

void BanIndex::Lift(const Found& here, uint64_t content, BanChanges& changes) const {
  for (const Ban* ban : Of(content)) {
    Ban elsewhere = *ban;
    elsewhere.flags |= Ban::kOnlyHere;
    if (ban->place == 0) {
      changes.removed.insert(*ban);
    } else {
      changes.Replace(*ban, elsewhere);
    }
  }
  for (const Ban* ban : here) {
    Ban rest = *ban;
    if (ban->content == content) {
      rest.flags |= Ban::kOnlyHere;
      changes.added.erase(rest);
    }
    if (ban->content != content && !ban->Is(Ban::kPurged)) continue;
    changes.removed.insert(*ban);
    rest.place = 0;
    if (!rest.Is(Ban::kOnlyHere)) changes.added.insert(rest);
  }
}

}  // namespace lance_nd::archive
