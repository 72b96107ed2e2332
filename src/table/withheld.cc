#include "table/withheld.h"

#include <algorithm>

#include <arrow/util/base64.h>

#include "base/random.h"

namespace lance_nd::table::withheld {
namespace {

constexpr std::string_view kListKey = "lance_nd:bans";
constexpr std::string_view kFileKey = "lance_nd:withheld_file";
constexpr std::string_view kFileEnding = ".bans";
constexpr size_t kMostInManifest = 1024;

// 0.1 stored time fingerprints, with the lowest bit set for a purge.
constexpr std::string_view kFingerprintsKey = "lance_nd:withheld";

static_assert(sizeof(Ban) == 32);

ByteSpan BytesOf(const Bans& bans) {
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

std::string NameStart(ByteSpan content) { return fmt::format("{:016x}-", Checksum(content)); }

Status AppendList(const Manifest& manifest, Bans& bans) {
  for (const std::string_view key : {kListKey, kFingerprintsKey}) {
    const std::string* list = proto::Get(manifest.table_metadata, key);
    if (list == nullptr) continue;
    const Result<std::string> bytes = arrow::util::base64_decode(*list);
    if (!bytes.ok()) return Corrupt("the table's metadata '{}' is malformed", key);
    AppendBans(AsBytes(*bytes), key == kFingerprintsKey, bans);
  }
  return Status::OK();
}

Status AppendFile(store::Store& store, const Manifest& manifest, Bans& bans) {
  const std::optional<std::string> name = FileName(manifest);
  if (!name) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(store, *name));
  if (!proto::Get(manifest.table_metadata, kFileKey)->starts_with(NameStart(content.span()))) {
    return Corrupt("{}/{} does not match its checksum", store.uri(), *name);
  }
  AppendBans(content.span(), !name->ends_with(kFileEnding), bans);
  return Status::OK();
}

void SetList(const Bans& bans, Manifest& manifest) {
  proto::Unset(manifest.table_metadata, kFingerprintsKey);
  if (bans.empty()) return proto::Unset(manifest.table_metadata, kListKey);
  proto::Set(manifest.table_metadata, kListKey, arrow::util::base64_encode(AsText(BytesOf(bans))));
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
    bans.push_back({.flags = Ban::kLost | Ban::kPurged});
  }
  return bans;
}

Status Write(Bans all, NewFiles& files, Manifest& manifest) {
  Normalize(all);
  proto::Unset(manifest.table_metadata, kFileKey);
  const bool fits = all.size() <= kMostInManifest;
  SetList(fits ? all : Bans(), manifest);
  if (fits) return Status::OK();
  const std::string name =
      fmt::format("{}{:016x}{}", NameStart(BytesOf(all)), RandomNumber(), kFileEnding);
  proto::Set(manifest.table_metadata, kFileKey, name);
  return files.Write(fmt::format("{}/{}", kWithheldFolder, name), BytesOf(all));
}

Status Add(std::span<const Ban> added, NewFiles& files, Manifest& manifest) {
  if (added.empty()) return Status::OK();
  Bans bans(added.begin(), added.end());
  ARROW_RETURN_NOT_OK(AppendList(manifest, bans));
  if (bans.size() > kMostInManifest) {
    ARROW_RETURN_NOT_OK(AppendFile(files.store(), manifest, bans));
    return Write(std::move(bans), files, manifest);
  }
  Normalize(bans);
  SetList(bans, manifest);
  return Status::OK();
}

std::optional<std::string> FileName(const Manifest& manifest) {
  const std::string* name = proto::Get(manifest.table_metadata, kFileKey);
  if (name == nullptr) return std::nullopt;
  return fmt::format("{}/{}", kWithheldFolder, *name);
}

}  // namespace lance_nd::table::withheld
