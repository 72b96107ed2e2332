#pragma once

#include <string>

#include "lance_nd/lance_nd.h"

/// The result of each command as one JSON document.
namespace lance_nd::report {

/// A text that was not given is null.
template <typename Add>
void AddText(const char* key, const std::string& text, const Add& add) {
  text.empty() ? add(key, nullptr) : add(key, text);
}

/// Calls `add(key, value)` for all that is reported of a version. Python makes its dictionaries
/// from this, since parsing JSON would slow down a long history.
template <typename Time, typename Add>
void ForEachKey(const VersionInfo& info, const Time& timestamp, const Add& add) {
  add("version", info.version);
  add("timestamp", timestamp);
  add("operation", info.operation);
  add("rows", info.rows);
  add("rows_added", info.rows_added);
  add("rows_removed", info.rows_removed);
  const auto source = info.restored_version;
  source > 0 ? add("restored_version", source) : add("restored_version", nullptr);
  add("tags", info.tags);
  AddText("message", info.message, add);
  AddText("author", info.author, add);
}

std::string AsJson(const char* key, int64_t number);
std::string AsJson(const IngestResult& result);
std::string AsJson(const SyncResult& result);
std::string AsJson(const Table& table, const TableInfo& info);
std::string AsJson(const ExportResult& result);
std::string AsJson(const DeleteResult& result);
std::string AsJson(const CompactResult& result);
std::string AsJson(const CleanupResult& result);
std::string AsJson(const PurgeResult& result);
std::string AsJson(const RestoreResult& result);
std::string AsJson(const std::vector<VersionInfo>& versions);
std::string AsJson(const std::map<std::string, uint64_t>& tags);
std::string AsJson(const std::map<std::string, TagInfo>& tags);
std::string AsJson(const Table& from, const Table& to, const DiffResult& result);
std::string AsJson(const VerifyResult& result);
std::string AsJson(const CopyResult& result);

}  // namespace lance_nd::report
