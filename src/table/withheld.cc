#include "table/withheld.h"

#include <algorithm>
#include <map>
#include <utility>

#include <arrow/util/base64.h>

#include "base/random.h"
#include "base/text.h"
#include "table/versions/history.h"

namespace lance_nd::table::withheld {
namespace {

constexpr std::string_view kListKey = "lance_nd:bans";
constexpr std::string_view kFileKey = "lance_nd:withheld_file";
constexpr std::string_view kLastPurgeKey = "lance_nd:purged_at";
constexpr std::string_view kFileEnding = ".bans";
constexpr size_t kMostInManifest = 1024;

// 0.1 stored time fingerprints, with the lowest bit set for a purge.
constexpr std::string_view kFingerprintsKey = "lance_nd:withheld";

static_assert(sizeof(Ban) == 32);

constexpr Ban kLostEntries{.flags = Ban::kLost | Ban::kPurged};
constexpr size_t kVersionDigits = 20;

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

Status WriteFile(std::span<const Ban> all, NewFiles& files, Manifest& manifest) {
  SetList({}, manifest);
  const std::string name =
      fmt::format("{}{:016x}{}", NameStart(BytesOf(all)), RandomNumber(), kFileEnding);
  proto::Set(manifest.table_metadata, kFileKey, name);
  return files.Write(fmt::format("{}/{}", kWithheldFolder, name), BytesOf(all));
}

uint64_t LastPurgeOf(const Manifest& manifest) {
  const std::string* version = proto::Get(manifest.table_metadata, kLastPurgeKey);
  return version == nullptr ? 0 : ParseNumber<uint64_t>(*version).value_or(0);
}

std::string CopyName(uint64_t version, ByteSpan content) {
  return fmt::format("{}/{:020}-{:016x}{}", kPurgedFolder, version, Checksum(content), kFileEnding);
}

// By the version of their purge. Each has all the entries of those before it.
Result<std::map<uint64_t, std::string>> ListCopies(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto names, store.List(kPurgedFolder));
  std::map<uint64_t, std::string> copies;
  for (const std::string_view name : names) {
    const auto version = ParseNumber<uint64_t>(name.substr(0, kVersionDigits));
    if (version && name.ends_with(kFileEnding))
      copies[*version] = fmt::format("{}/{}", kPurgedFolder, name);
  }
  return copies;
}

Status AppendForgottenPurges(store::Store& store, Manifest& manifest, Bans& bans) {
  for (uint64_t vanished = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const auto copies, ListCopies(store));
    if (copies.empty() || copies.rbegin()->first <= LastPurgeOf(manifest)) return Status::OK();
    const auto& [version, name] = *copies.rbegin();
    const auto content = store::ReadFile(store, name);
    // A later purge has replaced it.
    if (store::IsNotFound(content.status()) && std::exchange(vanished, version) != version)
      continue;
    ARROW_RETURN_NOT_OK(content);
    if (name == CopyName(version, content->span())) {
      AppendBans(content->span(), false, bans);
    } else {
      bans.push_back(kLostEntries);
    }
    MarkPurge(version, manifest);
    return Status::OK();
  }
}

// A clone's history starts with a version of Lance's. Elsewhere a missing file is damage.
Result<bool> WasClonedWithoutFile(store::Store& store, const Manifest& manifest) {
  const std::optional<std::string> name = FileName(manifest);
  if (!name || !store::IsSafeName(*name)) return false;
  ARROW_ASSIGN_OR_RAISE(const auto file, store.Stat(*name));
  if (file) return false;
  ARROW_ASSIGN_OR_RAISE(const History history, History::List(store));
  if (!history.Has(manifest.version)) return false;
  const auto first = history.Read(history.versions().front(), SchemaUse::kSkip);
  return first.ok() && !first->is_ours();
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
  if (all.size() > kMostInManifest) return WriteFile(all, files, manifest);
  proto::Unset(manifest.table_metadata, kFileKey);
  SetList(all, manifest);
  return Status::OK();
}

Status Add(Bans bans, NewFiles& files, Manifest& manifest) {
  if (bans.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(AppendList(manifest, bans));
  if (bans.size() > kMostInManifest) {
    ARROW_RETURN_NOT_OK(AppendFile(files.store(), manifest, bans));
    // Sorting would take a tenth of a large delete, and readers sort anyway.
    return WriteFile(bans, files, manifest);
  }
  Normalize(bans);
  SetList(bans, manifest);
  return Status::OK();
}

void MarkPurge(uint64_t version, Manifest& next) {
  proto::Set(next.table_metadata, kLastPurgeKey, std::to_string(version));
}

void CarryPurgeMark(const Manifest& latest, Manifest& next) {
  if (const uint64_t version = LastPurgeOf(latest); version > 0) MarkPurge(version, next);
}

Status KeepCopyOfPurges(store::Store& store, const Manifest& latest) {
  const uint64_t version = LastPurgeOf(latest);
  if (version == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto copies, ListCopies(store));
  if (copies.lower_bound(version) == copies.end()) {
    ARROW_ASSIGN_OR_RAISE(Bans bans, Salvage(store, latest));
    std::erase_if(bans, [](const Ban& ban) { return !ban.outlasts_restore(); });
    ARROW_RETURN_NOT_OK(store.PutIfAbsent(CopyName(version, BytesOf(bans)), BytesOf(bans)));
  }
  // A first try may have died before its flush.
  ARROW_RETURN_NOT_OK(store.Flush(kPurgedFolder));
  std::vector<std::string> outdated;
  for (const auto& [older, name] : copies) {
    if (older < version) outdated.push_back(name);
  }
  return outdated.empty() ? Status::OK() : store.Remove(outdated);
}

Status CatchUp(store::Store& store, Manifest& manifest) {
  Bans bans;
  // A damaged list is for those to report who need it.
  if (manifest.is_ours() || !AppendList(manifest, bans).ok()) return Status::OK();
  const size_t known = bans.size();
  ARROW_ASSIGN_OR_RAISE(const bool lacks_file, WasClonedWithoutFile(store, manifest));
  if (lacks_file) {
    proto::Unset(manifest.table_metadata, kFileKey);
    bans.push_back(kLostEntries);
  }
  ARROW_RETURN_NOT_OK(AppendForgottenPurges(store, manifest, bans));
  if (bans.size() == known) return Status::OK();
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
