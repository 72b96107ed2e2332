#include "table/side_record.h"

#include <map>
#include <set>

#include <arrow/util/base64.h>

#include "base/random.h"
#include "base/text.h"
#include "table/versions/history.h"
#include "table/versions/listing.h"

namespace lance_nd::table::side_record {
namespace {

constexpr std::string_view kFileKey = "lance_nd:withheld_file";
constexpr std::string_view kCheckpointKey = "lance_nd:purged_at";
constexpr size_t kVersionDigits = 20;

void Insert(ByteSpan bytes, std::set<Entry>& entries) {
  for (size_t at = 0; at + sizeof(Entry) <= bytes.size(); at += sizeof(Entry))
    entries.insert(Load<Entry>(&bytes[at]));
}

std::string NameStart(ByteSpan content) { return fmt::format("{:016x}-", Checksum(content)); }

std::string CheckpointName(uint64_t version, ByteSpan content) {
  return fmt::format("{}/{:020}-{:016x}{}", kCheckpointFolder, version, Checksum(content),
                     kFileEnding);
}

// By version.
Result<std::map<uint64_t, std::string>> ListCheckpoints(store::Store& store) {
  const auto names = ListFolder(store, kCheckpointFolder);
  std::map<uint64_t, std::string> copies;
  // Only a change needs them.
  if (store::CannotList(names.status())) return copies;
  ARROW_RETURN_NOT_OK(names);
  for (const std::string_view name : *names) {
    const auto version = ParseNumber<uint64_t>(name.substr(0, kVersionDigits));
    if (version && name.ends_with(kFileEnding))
      copies[*version] = fmt::format("{}/{}", kCheckpointFolder, name);
  }
  return copies;
}

Status InsertNewerCheckpoint(store::Store& store, Manifest& manifest, std::set<Entry>& entries) {
  for (uint64_t vanished = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const auto copies, ListCheckpoints(store));
    if (copies.empty() || copies.rbegin()->first <= CheckpointOf(manifest)) return Status::OK();
    const auto& [version, name] = *copies.rbegin();
    const auto content = store::ReadFile(store, name);
    // A later checkpoint has replaced it.
    if (store::IsNotFound(content.status()) && std::exchange(vanished, version) != version)
      continue;
    ARROW_RETURN_NOT_OK(content);
    if (IsSoundCheckpoint(name, content->span())) {
      Insert(content->span(), entries);
    } else {
      entries.insert(kGap);
    }
    MarkCheckpoint(version, manifest);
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

Result<std::string> ReadList(const Manifest& manifest, std::string_view key) {
  const std::string* list = proto::Get(manifest.table_metadata, key);
  Result<std::string> bytes = arrow::util::base64_decode(list == nullptr ? "" : *list);
  return bytes.ok() ? bytes : Corrupt("the table's metadata '{}' is malformed", key);
}

void SetList(ByteSpan entries, Manifest& manifest) {
  if (entries.empty()) return proto::Unset(manifest.table_metadata, kListKey);
  proto::Set(manifest.table_metadata, kListKey, arrow::util::base64_encode(AsText(entries)));
}

std::optional<std::string> FileName(const Manifest& manifest) {
  const std::string* name = proto::Get(manifest.table_metadata, kFileKey);
  if (name == nullptr) return std::nullopt;
  return fmt::format("{}/{}", kSideRecordFolder, *name);
}

Result<Bytes> ReadFile(store::Store& store, const Manifest& manifest) {
  const std::optional<std::string> name = FileName(manifest);
  if (!name) return Bytes();
  ARROW_ASSIGN_OR_RAISE(Bytes content, store::ReadFile(store, *name));
  if (proto::Get(manifest.table_metadata, kFileKey)->starts_with(NameStart(content.span())))
    return content;
  return Corrupt("{}/{} does not match its checksum", store.uri(), *name);
}

Status SetFile(ByteSpan entries, NewFiles& files, Manifest& manifest) {
  if (entries.empty()) {
    proto::Unset(manifest.table_metadata, kFileKey);
    return Status::OK();
  }
  proto::Set(manifest.table_metadata, kFileKey,
             fmt::format("{}{:016x}{}", NameStart(entries), RandomNumber(), kFileEnding));
  return files.Write(*FileName(manifest), entries);
}

uint64_t CheckpointOf(const Manifest& manifest) {
  const std::string* version = proto::Get(manifest.table_metadata, kCheckpointKey);
  return version == nullptr ? 0 : ParseNumber<uint64_t>(*version).value_or(0);
}

bool IsSoundCheckpoint(std::string_view name, ByteSpan content) {
  const std::string_view digits = name.substr(name.rfind('/') + 1, kVersionDigits);
  return name == CheckpointName(ParseNumber<uint64_t>(digits).value_or(0), content);
}

void MarkCheckpoint(uint64_t version, Manifest& next) {
  proto::Set(next.table_metadata, kCheckpointKey, std::to_string(version));
}

void CarryCheckpointMark(const Manifest& latest, Manifest& next) {
  if (const uint64_t version = CheckpointOf(latest); version > 0) MarkCheckpoint(version, next);
}

Status SaveCheckpoint(store::Store& store, const Manifest& latest,
                      const std::function<Result<Bytes>()>& make_entries) {
  const uint64_t version = CheckpointOf(latest);
  if (version == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto copies, ListCheckpoints(store));
  if (copies.lower_bound(version) == copies.end()) {
    ARROW_ASSIGN_OR_RAISE(const Bytes entries, make_entries());
    ARROW_RETURN_NOT_OK(store.PutIfAbsent(CheckpointName(version, entries.span()), entries.span()));
  }
  // A first try may have died before its flush.
  ARROW_RETURN_NOT_OK(store.Flush(kCheckpointFolder));
  std::vector<std::string> outdated;
  for (const auto& [older, name] : copies) {
    if (older < version) outdated.push_back(name);
  }
  return outdated.empty() ? Status::OK() : store.Remove(outdated);
}

Status CatchUp(store::Store& store, Manifest& manifest) {
  if (manifest.is_ours()) return Status::OK();
  const Result<std::string> list = ReadList(manifest);
  if (!list.ok()) return Status::OK();  // A damaged list is for those to report who need it.
  std::set<Entry> entries;
  ARROW_ASSIGN_OR_RAISE(const bool lacks_file, WasClonedWithoutFile(store, manifest));
  if (lacks_file) {
    proto::Unset(manifest.table_metadata, kFileKey);
    entries.insert(kGap);
  }
  ARROW_RETURN_NOT_OK(InsertNewerCheckpoint(store, manifest, entries));
  if (entries.empty()) return Status::OK();
  Insert(AsBytes(*list), entries);
  Bytes mended;
  for (const Entry& entry : entries) mended.Put(entry);
  SetList(mended.span(), manifest);
  return Status::OK();
}

}  // namespace lance_nd::table::side_record
