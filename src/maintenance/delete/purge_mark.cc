#include "maintenance/delete/purge_mark.h"

#include <algorithm>

#include <arrow/util/string.h>

#include "base/text.h"

namespace lance_nd::maintenance {
namespace {

constexpr std::string_view kPurgeMarkKey = "lance_nd:last_purge";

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

}  // namespace lance_nd::maintenance
