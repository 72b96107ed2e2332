#include "table/versions/tags.h"

#include <algorithm>
#include <mutex>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "table/commit/note.h"
#include "table/folders.h"
#include "table/versions/history.h"
#include "table/versions/listing.h"

namespace lance_nd::table {
namespace {

constexpr std::string_view kTagSuffix = ".json";

// Lance skips this key, and drops it when it moves the tag.
constexpr const char* kChecksumKey = "lanceNdChecksum";

// Lance allows names that we do not make, so we look for any that stays in the folder.
bool CanBeFileName(std::string_view name) {
  constexpr size_t kLongestFileName = 255;
  return name.size() + kTagSuffix.size() <= kLongestFileName &&
         name.find('/') == std::string_view::npos && store::IsSafeName(TagFileName(name));
}

std::string ChecksumOf(uint64_t version) {
  return fmt::format("{:016x}", Checksum(AsBytes(std::to_string(version))));
}

std::string TagMetadata(const nlohmann::json& tag, const char* key) {
  const auto metadata = tag.find("metadata");
  if (metadata == tag.end()) return "";
  const auto text = metadata->find(key);
  return text != metadata->end() && text->is_string() ? text->get<std::string>() : "";
}

// Empty for a tag on a branch.
Result<std::optional<Tag>> ParseTag(ByteSpan content) {
  const auto tag = nlohmann::json::parse(AsText(content), nullptr, false);
  if (!tag.is_object() || !tag.contains("version") || !tag["version"].is_number_unsigned()) {
    return Corrupt("it names no version");
  }
  const auto version = tag["version"].get<uint64_t>();
  if (tag.contains(kChecksumKey) && tag[kChecksumKey] != ChecksumOf(version)) {
    return Corrupt("it does not match its checksum");
  }
  if (tag.contains("branch") && !tag["branch"].is_null()) return std::nullopt;
  return Tag{version, {TagMetadata(tag, "message"), TagMetadata(tag, "author")}};
}

Result<std::optional<Tag>> ReadWholeTag(store::Store& store, std::string_view name) {
  if (!CanBeFileName(name)) return std::nullopt;
  const auto content = store::ReadFile(store, TagFileName(name));
  if (IsAbsent(store, content.status())) return std::nullopt;
  ARROW_RETURN_NOT_OK(content);
  auto tag = ParseTag(content->span());
  if (tag.ok()) return tag;
  return Corrupt("{}/{}: {}; delete the tag '{}' and make it again", store.uri(), TagFileName(name),
                 tag.status().message(), name);
}

// A tag that is there already will do, unless the caller's message would be lost.
Status CheckIsSameTag(store::Store& store, std::string_view name, const Tag& wanted) {
  ARROW_ASSIGN_OR_RAISE(const auto tag, ReadWholeTag(store, name));
  std::string difference;
  if (tag && tag->version == wanted.version) {
    if (wanted.note.message.empty() || wanted.note.message == tag->note.message)
      return Status::OK();
    difference = ", without this message";
  } else if (tag) {
    difference = fmt::format(", on version {}", tag->version);
  }
  return InvalidArgument("{} has a tag '{}' already{}; delete it first, or choose another name",
                         store.uri(), name, difference);
}

Status CheckName(std::string_view name) {
  constexpr size_t kLongestName = 200;
  const auto is_allowed = [](char c) {
    return IsLetterOrDigit(c) || c == '.' || c == '-' || c == '_';
  };
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, is_allowed) ||
      name.starts_with('.') || name.ends_with('.') || name.ends_with(".lock") ||
      name.find("..") != std::string_view::npos) {
    return InvalidArgument(
        "'{}' cannot be a tag; use up to {} letters, digits, '-', '_' and single inner dots, and "
        "do not end with '.lock'",
        name, kLongestName);
  }
  if (!std::ranges::all_of(name, IsDigit)) return Status::OK();
  return InvalidArgument("'{0}' would be taken for a version number; use a name like 'v{0}'", name);
}

Status Unsure(const store::Store& store, std::string_view name, std::string_view change,
              const Status& error) {
  if (KindOf(error) == ErrorKind::kInvalidArgument) return error;
  return Error(
      ErrorKind::kCommitUnknown,
      "{}: cannot tell whether the tag '{}' was {} ({}); list the tags before trying again",
      store.uri(), name, change, error.message());
}

}  // namespace

std::string TagFileName(std::string_view name) {
  return fmt::format("{}/{}{}", kTagFolder, name, kTagSuffix);
}

Result<std::vector<std::string>> ListTags(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(auto names, ListFolder(store, kTagFolder));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(kTagSuffix); });
  for (std::string& name : names) name.resize(name.size() - kTagSuffix.size());
  return names;
}

Result<std::optional<uint64_t>> ReadTag(store::Store& store, std::string_view name) {
  ARROW_ASSIGN_OR_RAISE(const auto tag, ReadWholeTag(store, name));
  if (!tag) return std::nullopt;
  return tag->version;
}

Result<Tags> ReadTags(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto with_notes, ReadTagsWithNotes(store));
  Tags tags;
  for (const auto& [name, tag] : with_notes) tags[name] = tag.version;
  return tags;
}

Result<std::map<std::string, Tag>> ReadTagsWithNotes(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto names, ListTags(store));
  std::map<std::string, Tag> tags;
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(OverlapCalls(store, names.size(), [&](size_t index) -> Status {
    const std::string& name = names[index];
    ARROW_ASSIGN_OR_RAISE(const auto tag, ReadWholeTag(store, name));
    const std::scoped_lock lock(mutex);
    if (tag) tags[name] = *tag;
    return Status::OK();
  }));
  return tags;
}

Status WriteTag(const Environment& environment, std::string_view name, uint64_t version,
                const CommitNote& note) {
  ARROW_RETURN_NOT_OK(CheckName(name));
  ARROW_ASSIGN_OR_RAISE(const CommitNote stored, CompleteNote(note));
  auto metadata = nlohmann::json::object();
  if (!stored.message.empty()) metadata["message"] = stored.message;
  if (!stored.author.empty()) metadata["author"] = stored.author;
  store::Store& store = *environment.store;
  ARROW_ASSIGN_OR_RAISE(const History history, History::List(store, History::kLatestOnly));
  ARROW_ASSIGN_OR_RAISE(const auto manifest, store.Stat(history.ManifestName(version)));
  if (!manifest) return history.NotFound(version);
  const std::string now = FormatTime(environment.now());
  const nlohmann::json tag = {{"branch", nullptr},
                              {"version", version},
                              {"manifestSize", manifest->size},
                              {"createdAt", now},
                              {"updatedAt", now},
                              {"metadata", metadata},
                              {kChecksumKey, ChecksumOf(version)}};
  // A first try may have died before it flushed the folder, or the tag.
  ARROW_RETURN_NOT_OK(store.Flush(kTagFolder));
  const Result<bool> is_new = store.PutIfAbsent(TagFileName(name), AsBytes(tag.dump()));
  if (!is_new.ok()) return Unsure(store, name, "made", is_new.status());
  return *is_new ? Status::OK() : CheckIsSameTag(store, name, {version, note});
}

Status CheckCanWriteTag(store::Store& store, std::string_view name, const Tag& tag) {
  ARROW_RETURN_NOT_OK(CheckName(name));
  ARROW_RETURN_NOT_OK(CompleteNote(tag.note));
  ARROW_ASSIGN_OR_RAISE(const auto file, store.Stat(TagFileName(name)));
  return file ? CheckIsSameTag(store, name, tag) : Status::OK();
}

Status CheckHasTag(store::Store& store, std::string_view name) {
  std::optional<store::FileInfo> file;
  if (CanBeFileName(name)) {
    ARROW_ASSIGN_OR_RAISE(file, store.Stat(TagFileName(name)));
  }
  if (!file) return Error(ErrorKind::kVersionNotFound, "{} has no tag '{}'", store.uri(), name);
  return Status::OK();
}

Status RemoveTag(store::Store& store, std::string_view name) {
  ARROW_RETURN_NOT_OK(CheckHasTag(store, name));
  const Status removed = store.Remove({TagFileName(name)});
  return removed.ok() ? removed : Unsure(store, name, "deleted", removed);
}

}  // namespace lance_nd::table
