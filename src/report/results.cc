#include "report/results.h"

#include "base/text.h"
#include "report/json.h"

namespace lance_nd::report {
namespace {

template <typename T, typename Convert>
Json ListOf(const std::vector<T>& items, const Convert& convert) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

Json ListOf(const std::vector<Sibling>& siblings) {
  return ListOf(siblings, [](const Sibling& sibling) {
    return Json{{"name", sibling.name}, {"field", sibling.field}};
  });
}

Json ListOf(const std::vector<SkippedFile>& files) {
  return ListOf(files, [](const SkippedFile& skipped) {
    return Json{{"file", EscapeInvalidUtf8(skipped.file)}, {"reason", skipped.reason}};
  });
}

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json KeyOf(const RowKey& key) { return ToJson(*key); }

}  // namespace

std::string AsJson(const char* key, int64_t number) { return Dump({{key, number}}); }

std::string AsJson(const IngestResult& result) {
  return Dump({{"version", result.version},
               {"files_written", result.files_written},
               {"files_skipped", result.skipped.size()},
               {"skipped", ListOf(result.skipped)},
               {"siblings", ListOf(result.siblings)},
               {"files_present", result.files_present},
               {"files_passed_over", result.files_passed_over},
               {"files_withheld", result.withheld.size()},
               {"withheld", result.withheld}});
}

std::string AsJson(const SyncResult& result) {
  return Dump({{"version", result.version},
               {"added", result.added.size()},
               {"changed", result.changed.size()},
               {"deleted", result.deleted.size()},
               {"failed", result.failed.size()},
               {"unchanged", result.unchanged},
               {"moved", result.moved.size()},
               {"merged", result.merged},
               {"withheld", result.withheld},
               {"waiting", result.waiting},
               {"passed_over", result.passed_over},
               {"fragments_compacted", result.fragments_compacted},
               {"files",
                {{"added", result.added},
                 {"changed", result.changed},
                 {"deleted", result.deleted},
                 {"failed", ListOf(result.failed)},
                 {"moved", result.moved},
                 {"withheld", result.withheld_files},
                 {"corrections_lost", result.corrections_lost}}}});
}

std::string AsJson(const Table& table, const TableInfo& info) {
  const auto describe = [](const FragmentInfo& fragment) {
    return Json{{"id", fragment.id},
                {"rows", fragment.rows},
                {"deleted_rows", fragment.deleted_rows},
                {"bytes", fragment.bytes},
                {"needs_compaction", fragment.needs_compaction}};
  };
  const auto advise = [](const Advice& advice) {
    return Json{{"command", advice.command}, {"reason", advice.reason}};
  };
  return Dump({{"version", info.version},
               {"timestamp", FormatTime(table.timestamp())},
               {"rows", info.rows},
               {"variables", info.variables},
               {"siblings", ListOf(info.siblings)},
               {"fragments", ListOf(info.fragments, describe)},
               {"bytes", info.bytes},
               {"reclaimable_bytes", info.reclaimable_bytes},
               {"deleted_bytes", info.deleted_bytes},
               {"advice", ListOf(info.advice, advise)},
               {"stats", table.has_stats()},
               {"raw", table.is_raw()},
               {"target_fragment_bytes", info.target_fragment_bytes},
               {"sort_by", info.sort_by},
               {"order_by", info.order_by}});
}

std::string AsJson(const ExportResult& result) {
  if (!result.skipped) return AsJson("files_written", result.files_written);
  return Dump({{"files_written", result.files_written},
               {"files_skipped", result.skipped->size()},
               {"skipped", ListOf(*result.skipped)}});
}

std::string AsJson(const DeleteResult& result) {
  Json json = {{"version", result.version},
               {"rows_deleted", result.rows_deleted},
               {"source_files", result.source_files}};
  if (result.rule > 0) json["rule"] = result.rule;
  return Dump(json);
}

std::string AsJson(const CompactResult& result) {
  return Dump({{"version", result.version},
               {"fragments_removed", result.fragments_removed},
               {"fragments_added", result.fragments_added},
               {"files_removed", result.files_removed},
               {"files_added", result.files_added},
               {"replaced", result.replaced},
               {"rows_unindexed", result.rows_unindexed}});
}

std::string AsJson(const CleanupResult& result) {
  return Dump({{"old_versions", result.old_versions},
               {"bytes_removed", result.bytes_removed},
               {"held_versions", result.held_versions}});
}

std::string AsJson(const PurgeResult& result) {
  const auto describe = [](const KeptMessage& kept) {
    return Json{
        {"version", kept.version}, {"tag", TextOrNull(kept.tag)}, {"message", kept.message}};
  };
  return Dump({{"version", result.version},
               {"rows_deleted", result.rows_deleted},
               {"old_versions", result.old_versions},
               {"bytes_removed", result.bytes_removed},
               {"removed_versions", result.removed_versions},
               {"source_files", result.source_files},
               {"unchecked_files", result.unchecked_files},
               {"indices_dropped", result.indices_dropped},
               {"messages", ListOf(result.messages, describe)},
               {"rules", result.rules}});
}

std::string AsJson(const RestoreResult& result) {
  return Dump({{"version", result.version},
               {"restored_version", result.restored_version},
               {"rows", result.rows}});
}

std::string AsJson(const std::vector<VersionInfo>& versions) {
  return Dump(ListOf(versions, [](const VersionInfo& info) {
    Json entry;
    ForEachKey(info, FormatTime(info.timestamp),
               [&](auto key, const auto& value) { entry[key] = value; });
    return entry;
  }));
}

std::string AsJson(const std::map<std::string, uint64_t>& tags) { return Dump(tags); }

std::string AsJson(const std::map<std::string, TagInfo>& tags) {
  Json details = Json::object();
  for (const auto& [name, tag] : tags) {
    details[name] = {{"version", tag.version},
                     {"message", TextOrNull(tag.message)},
                     {"author", TextOrNull(tag.author)}};
  }
  return Dump(details);
}

std::string AsJson(const Table& from, const Table& to, const DiffResult& result) {
  const auto describe = [](const ChangedRow& row) {
    return Json{
        {"key", KeyOf(row.key)}, {"variables", row.variables}, {"attributes", row.attributes}};
  };
  return Dump(
      {{"from", from.version()},
       {"to", to.version()},
       {"added", ListOf(result.added, KeyOf)},
       {"removed", ListOf(result.removed, KeyOf)},
       {"changed", ListOf(result.changed, [](const ChangedRow& row) { return KeyOf(row.key); })},
       {"changes", ListOf(result.changed, describe)},
       {"moved", ListOf(result.moved, KeyOf)}});
}

std::string AsJson(const VerifyResult& result) {
  const auto describe = [](const Problem& problem) {
    return Json{{"file", problem.file},
                {"message", problem.message},
                {"versions", problem.versions},
                {"rows", problem.rows},
                {"source_files", problem.source_files}};
  };
  const auto& sound = result.newest_sound_version;
  return Dump({{"ok", result.ok()},
               {"version", result.version},
               {"problems", ListOf(result.problems, describe)},
               {"newest_sound_version", sound ? Json(*sound) : Json()},
               {"files_checked", result.files_checked},
               {"bytes_checked", result.bytes_checked},
               {"files_without_checksums", result.files_without_checksums},
               {"rows_dropped", result.rows_dropped},
               {"repaired", result.repaired},
               {"files_restored", result.files_restored}});
}

std::string AsJson(const CopyResult& result) {
  return Dump({{"version", result.version},
               {"files_copied", result.files_copied},
               {"bytes_copied", result.bytes_copied},
               {"versions_copied", result.versions_copied},
               {"purged_versions", result.purged_versions},
               {"tags_removed", result.tags_removed},
               {"unjudged_versions", result.unjudged_versions},
               {"warnings", ListOf(result.warnings, EscapeInvalidUtf8)}});
}

}  // namespace lance_nd::report
