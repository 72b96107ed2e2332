#include "maintenance/withheld.h"

#include <algorithm>

#include "maintenance/delete/purge_mark.h"

namespace lance_nd::maintenance::withheld {
namespace {

namespace side_record = table::side_record;
using table::Manifest;
using table::NewFiles;

constexpr size_t kMostInManifest = 1024;

// 0.1 stored time fingerprints, with the lowest bit set for a purge.
constexpr std::string_view kFingerprintsKey = "lance_nd:withheld";

constexpr Ban kLostEntries{.flags = Ban::kLost | Ban::kPurged};
static_assert(std::bit_cast<Ban>(side_record::kGap) == kLostEntries);

ByteSpan BytesOf(std::span<const Ban> bans) {
  return {reinterpret_cast<const uint8_t*>(bans.data()), bans.size() * sizeof(Ban)};
}

void AppendBans(ByteSpan bytes, bool are_fingerprints, Bans& bans) {
  const size_t width = are_fingerprints ? sizeof(uint64_t) : sizeof(Ban);
  for (size_t at = 0; at + width <= bytes.size(); at += width) {
    const auto word = Load<uint64_t>(&bytes[at]);
    bans.push_back(are_fingerprints ? Ban{.state = word & ~uint64_t{1},
                                          .flags = static_cast<uint32_t>(word & Ban::kPurged)}
                                    : Load<Ban>(&bytes[at]));
  }
}

void Normalize(Bans& bans) {
  std::ranges::sort(bans);
  bans.erase(std::ranges::unique(bans).begin(), bans.end());
}

Status AppendList(const Manifest& manifest, Bans& bans) {
  for (const std::string_view key : {side_record::kListKey, kFingerprintsKey}) {
    ARROW_ASSIGN_OR_RAISE(const std::string list, side_record::ReadList(manifest, key));
    AppendBans(AsBytes(list), key == kFingerprintsKey, bans);
  }
  return Status::OK();
}

Status AppendFile(store::Store& store, const Manifest& manifest, Bans& bans) {
  ARROW_ASSIGN_OR_RAISE(const Bytes content, side_record::ReadFile(store, manifest));
  const auto name = side_record::FileName(manifest);
  if (name) AppendBans(content.span(), !name->ends_with(side_record::kFileEnding), bans);
  return Status::OK();
}

void SetList(const Bans& bans, Manifest& manifest) {
  proto::Unset(manifest.table_metadata, kFingerprintsKey);
  side_record::SetList(BytesOf(bans), manifest);
}

Result<Bans> Lasting(store::Store& store, const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(Bans bans, Salvage(store, manifest));
  std::erase_if(bans, [](const Ban& ban) { return !ban.outlasts_restore(); });
  return bans;
}

}  // namespace

Result<Bans> Read(store::Store& store, const Manifest& manifest) {
  Bans bans;
  ARROW_RETURN_NOT_OK(AppendList(manifest, bans));
  ARROW_RETURN_NOT_OK(AppendFile(store, manifest, bans));
  Normalize(bans);
  return bans;
}

Result<Bans> Salvage(store::Store& store, const Manifest& manifest) {
  Bans bans;
  for (const Status& status : {AppendList(manifest, bans), AppendFile(store, manifest, bans)}) {
    if (status.ok()) continue;
    if (!store::IsNotFound(status) && KindOf(status) != ErrorKind::kCorrupt) return status;
    bans.push_back(kLostEntries);
  }
  return bans;
}

Status Write(Bans all, NewFiles& files, Manifest& manifest) {
  Normalize(all);
  Bans in_file;
  if (all.size() > kMostInManifest) in_file.swap(all);
  SetList(all, manifest);
  return side_record::SetFile(BytesOf(in_file), files, manifest);
}

Status Add(Bans bans, NewFiles& files, Manifest& manifest) {
  if (bans.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(AppendList(manifest, bans));
  if (bans.size() > kMostInManifest) {
    ARROW_RETURN_NOT_OK(AppendFile(files.store(), manifest, bans));
    SetList({}, manifest);
    // Sorting would take a tenth of a large delete, and readers sort anyway.
    return side_record::SetFile(BytesOf(bans), files, manifest);
  }
  Normalize(bans);
  SetList(bans, manifest);
  return Status::OK();
}

Status CarryPurges(const Manifest& latest, NewFiles& files, Manifest& next) {
  ARROW_ASSIGN_OR_RAISE(auto bans, Lasting(files.store(), latest));
  side_record::CarryCheckpointMark(latest, next);
  CarryPurgedVersions(latest, next);
  // The rows go back to their old folders, from which the places of later purges must be found.
  ARROW_ASSIGN_OR_RAISE(auto restored, Salvage(files.store(), next));
  std::ranges::sort(restored);
  for (const Ban& ban : Bans(bans)) {
    if (ban.Is(Ban::kMovedFolder) && !std::ranges::binary_search(restored, ban))
      bans.push_back({.place = ban.content, .content = ban.place, .flags = ban.flags});
  }
  return Add(std::move(bans), files, next);
}

Status KeepCopyOfPurges(store::Store& store, const Manifest& latest) {
  return side_record::SaveCheckpoint(store, latest, [&]() -> Result<Bytes> {
    ARROW_ASSIGN_OR_RAISE(const Bans bans, Lasting(store, latest));
    return Bytes(BytesOf(bans));
  });
}

}  // namespace lance_nd::maintenance::withheld
