#include "maintenance/delete/purge_mark.h"

#include <algorithm>

#include <arrow/util/string.h>

#include "base/text.h"

namespace lance_nd::maintenance {
namespace {

constexpr std::string_view kPurgeMarkKey = "lance_nd:last_purge";

// "first-last", ascending, with spaces between.
constexpr std::string_view kPurgedVersionsKey = "lance_nd:purged_versions";

// Too few bits to give away a value that the predicate quotes.
std::string TraceOf(std::string_view predicate) {
  return fmt::format("{:04x}", static_cast<uint16_t>(Checksum(AsBytes(predicate))));
}

}  // namespace

void MarkPurge(std::string_view predicate, std::span<const uint64_t> versions,
               table::Manifest& next) {
  if (versions.empty()) return;
  proto::Set(next.table_metadata, kPurgeMarkKey,
             fmt::format("{} {} {}", TraceOf(predicate), versions.front(), versions.back()));
}

void UnmarkPurge(table::Manifest& next) { proto::Unset(next.table_metadata, kPurgeMarkKey); }

bool HasBeenPurged(std::string_view predicate, const table::Manifest& latest,
                   const table::History& history) {
  const std::string* mark = proto::Get(latest.table_metadata, kPurgeMarkKey);
  if (mark == nullptr) return false;
  const std::vector<std::string_view> words = arrow::internal::SplitString(*mark, ' ');
  if (words.size() != 3 || words[0] != TraceOf(predicate)) return false;
  const uint64_t first = ParseNumber<uint64_t>(words[1]).value_or(0);
  const uint64_t last = ParseNumber<uint64_t>(words[2]).value_or(UINT64_MAX);
  return std::ranges::none_of(
      history.versions(), [&](uint64_t version) { return first <= version && version <= last; });
}

void NotePurgedVersions(std::span<const uint64_t> versions, table::Manifest& next) {
  Ranges added;
  for (const auto version : versions) {
    Extend(added, {static_cast<int64_t>(version), static_cast<int64_t>(version) + 1});
  }
  std::string text;
  for (const Range& range : Union(PurgedVersions(next), added)) {
    text += fmt::format("{}{}-{}", text.empty() ? "" : " ", range.begin, range.end - 1);
  }
  if (!text.empty()) proto::Set(next.table_metadata, kPurgedVersionsKey, text);
}

void CarryPurgedVersions(const table::Manifest& latest, table::Manifest& next) {
  const std::string* text = proto::Get(latest.table_metadata, kPurgedVersionsKey);
  if (text != nullptr) proto::Set(next.table_metadata, kPurgedVersionsKey, *text);
}

Ranges PurgedVersions(const table::Manifest& manifest) {
  Ranges versions;
  const std::string* text = proto::Get(manifest.table_metadata, kPurgedVersionsKey);
  if (text == nullptr) return versions;
  for (const std::string_view word : arrow::internal::SplitString(*text, ' ')) {
    const int64_t first = ParseNumber<int64_t>(word.substr(0, word.find('-'))).value_or(0);
    const int64_t last = ParseNumber<int64_t>(word.substr(word.find('-') + 1)).value_or(0);
    const bool ascends = first >= (versions.empty() ? 1 : versions.back().end) && first <= last;
    if (ascends && std::cmp_less(last, manifest.version) && last < INT64_MAX)
      Extend(versions, {first, last + 1});
  }
  return versions;
}

void ForgetPurgedVersions(table::Manifest& next) {
  UnmarkPurge(next);
  proto::Unset(next.table_metadata, kPurgedVersionsKey);
}

}  // namespace lance_nd::maintenance
