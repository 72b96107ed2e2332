#include "maintenance/copy/copy_record.h"

#include <mutex>

#include "base/text.h"
#include "table/folders.h"
#include "table/line_file.h"

namespace lance_nd::maintenance {
namespace {

Result<uint64_t> ReadManifestMark(store::Store& store, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(Bytes bytes, store.ReadTail(name, table::kManifestTailBytes));
  if (!table::ParseSummary(bytes.span())) {
    ARROW_ASSIGN_OR_RAISE(bytes, store::ReadFile(store, name));
  }
  return MarkOfManifest(bytes.span());
}

}  // namespace

uint64_t MarkOfManifest(ByteSpan content) {
  // Our seal holds a checksum of all the rest.
  return Checksum(table::ParseSummary(content) ? content.last(table::kManifestTailBytes) : content);
}

Result<VersionMarks> ReadVersionMarks(store::Store& store, const table::History& history,
                                      std::span<const uint64_t> versions) {
  VersionMarks marks;
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(table::OverlapCalls(store, versions.size(), [&](size_t index) {
    const auto mark = ReadManifestMark(store, history.ManifestName(versions[index]));
    const std::scoped_lock lock(mutex);
    if (mark.ok()) marks[versions[index]] = *mark;
    return store::IsNotFound(mark.status()) ? Status::OK() : mark.status();
  }));
  return marks;
}

Result<CopyRecord> CopyRecord::Read(store::Store& store) {
  const Result<table::Lines> lines = table::ReadLines(store, table::kCopyRecordFile);
  if (store::IsDamage(lines.status())) return CopyRecord();
  ARROW_RETURN_NOT_OK(lines);
  CopyRecord record{.exists = true};
  for (const std::string& line : *lines) {
    const auto words = arrow::internal::SplitString(line, ' ');
    const auto number = [&](size_t index) {
      return index < words.size() ? ParseNumber<uint64_t>(words[index]).value_or(0) : 0;
    };
    if (words[0] == "copied") record.copied[number(1)] = number(2);
    if (words[0] == "superseded") record.superseded[number(1)] = number(2);
    if (words[0] == "tag") record.tags.insert(number(1));
    if (words[0] == "purged_here") record.purged_here = number(1);
    if (words[0] == "followed_purge") record.followed_purge = number(1);
  }
  return record;
}

Status CopyRecord::Write(store::Store& store) const {
  table::Lines lines = {fmt::format("purged_here {}", purged_here),
                        fmt::format("followed_purge {}", followed_purge)};
  lines.reserve(lines.size() + copied.size() + superseded.size() + tags.size());
  for (const auto& [version, mark] : copied)
    lines.push_back(fmt::format("copied {} {}", version, mark));
  for (const auto& [version, mark] : superseded)
    lines.push_back(fmt::format("superseded {} {}", version, mark));
  for (const uint64_t mark : tags) lines.push_back(fmt::format("tag {}", mark));
  return table::WriteLines(store, table::kCopyRecordFile, lines);
}

}  // namespace lance_nd::maintenance
