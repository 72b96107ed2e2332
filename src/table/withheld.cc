#include "table/withheld.h"

#include <algorithm>

#include <arrow/util/base64.h>

#include "base/random.h"

namespace lance_nd::table {
namespace {

using Entries = std::vector<uint64_t>;

constexpr std::string_view kListKey = "lance_nd:withheld";
constexpr std::string_view kFileKey = "lance_nd:withheld_file";
constexpr size_t kMostInManifest = 4096;

ByteSpan BytesOf(const Entries& entries) {
  return {reinterpret_cast<const uint8_t*>(entries.data()), entries.size() * sizeof(uint64_t)};
}

void AppendEntries(ByteSpan bytes, Entries& entries) {
  for (size_t at = 0; at + 8 <= bytes.size(); at += 8)
    entries.push_back(Load<uint64_t>(&bytes[at]));
}

void Normalize(Entries& entries) {
  std::ranges::sort(entries);
  entries.erase(std::ranges::unique(entries).begin(), entries.end());
}

std::string NameStart(ByteSpan content) { return fmt::format("{:016x}-", Checksum(content)); }

Result<Entries> ReadList(const Manifest& manifest) {
  Entries entries;
  const std::string* list = proto::Get(manifest.table_metadata, kListKey);
  if (list == nullptr) return entries;
  const Result<std::string> bytes = arrow::util::base64_decode(*list);
  if (!bytes.ok()) return Corrupt("the table's metadata '{}' is malformed", kListKey);
  AppendEntries(AsBytes(*bytes), entries);
  return entries;
}

Status AppendFile(store::Store& store, const Manifest& manifest, Entries& entries) {
  const std::optional<std::string> name = Withheld::FileName(manifest);
  if (!name) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(store, *name));
  if (!proto::Get(manifest.table_metadata, kFileKey)->starts_with(NameStart(content.span()))) {
    return Corrupt("{}/{} does not match its checksum", store.uri(), *name);
  }
  AppendEntries(content.span(), entries);
  return Status::OK();
}

void Unset(Manifest& manifest, std::string_view key) {
  std::erase_if(manifest.table_metadata, [&](const auto& entry) { return entry.first == key; });
}

void SetList(const Entries& entries, Manifest& manifest) {
  if (entries.empty()) return Unset(manifest, kListKey);
  proto::Set(manifest.table_metadata, kListKey,
             arrow::util::base64_encode(AsText(BytesOf(entries))));
}

Status SetAll(const Entries& entries, NewFiles& files, Manifest& manifest) {
  Unset(manifest, kFileKey);
  const bool fits = entries.size() <= kMostInManifest;
  SetList(fits ? entries : Entries(), manifest);
  if (fits) return Status::OK();
  proto::Set(manifest.table_metadata, kFileKey,
             fmt::format("{}{:016x}.ids", NameStart(BytesOf(entries)), RandomNumber()));
  return files.Write(*Withheld::FileName(manifest), BytesOf(entries));
}

}  // namespace

Result<Withheld> Withheld::Read(store::Store& store, const Manifest& manifest) {
  Withheld withheld;
  ARROW_ASSIGN_OR_RAISE(withheld.entries_, ReadList(manifest));
  ARROW_RETURN_NOT_OK(AppendFile(store, manifest, withheld.entries_));
  Normalize(withheld.entries_);
  return withheld;
}

Result<Withheld> Withheld::Salvage(store::Store& store, Manifest manifest) {
  Result<Withheld> all = Read(store, manifest);
  if (!store::IsNotFound(all.status()) && KindOf(all.status()) != ErrorKind::kCorrupt) return all;
  ForgetFile(manifest);
  return Read(store, manifest);
}

bool Withheld::Has(Fingerprint fingerprint) const {
  return std::ranges::binary_search(entries_, fingerprint >> 1, {},
                                    [](uint64_t entry) { return entry >> 1; });
}

std::vector<Withheld::Fingerprint> Withheld::Purged() const {
  Entries purged = entries_;
  std::erase_if(purged, [](uint64_t entry) { return (entry & 1) == 0; });
  return purged;
}

Status Withheld::Add(std::span<const Fingerprint> added, Reason reason, NewFiles& files,
                     Manifest& manifest) {
  if (added.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(Entries entries, ReadList(manifest));
  for (const Fingerprint fingerprint : added) {
    entries.push_back((fingerprint & ~uint64_t{1}) | static_cast<uint64_t>(reason));
  }
  Normalize(entries);
  if (entries.size() <= kMostInManifest) {
    SetList(entries, manifest);
    return Status::OK();
  }
  if (FileName(manifest)) {
    ARROW_RETURN_NOT_OK(AppendFile(files.store(), manifest, entries));
    Normalize(entries);
  }
  return SetAll(entries, files, manifest);
}

Status Withheld::Remove(std::span<const Fingerprint> removed, NewFiles& files, Manifest& manifest) {
  if (removed.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(Withheld all, Read(files.store(), manifest));
  Withheld unwanted;
  unwanted.entries_.assign(removed.begin(), removed.end());
  Normalize(unwanted.entries_);
  const size_t count =
      std::erase_if(all.entries_, [&](uint64_t entry) { return unwanted.Has(entry); });
  return count == 0 ? Status::OK() : SetAll(all.entries_, files, manifest);
}

void Withheld::ForgetFile(Manifest& manifest) { Unset(manifest, kFileKey); }

std::optional<std::string> Withheld::FileName(const Manifest& manifest) {
  const std::string* name = proto::Get(manifest.table_metadata, kFileKey);
  if (name == nullptr) return std::nullopt;
  return fmt::format("{}/{}", kWithheldFolder, *name);
}

}  // namespace lance_nd::table
