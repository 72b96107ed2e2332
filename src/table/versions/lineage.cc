#include "table/versions/lineage.h"

#include <algorithm>
#include <cstdlib>

namespace lance_nd::table {
namespace {

// "version:token", oldest first, with spaces between. Lance carries the list along.
constexpr std::string_view kLineageKey = "lance_nd:commits";
constexpr int kLineageLength = 16;
constexpr std::string_view kOriginKey = "lance_nd:origin";

std::string LineageOf(const Manifest& manifest) {
  const std::string* lineage = proto::Get(manifest.table_metadata, kLineageKey);
  return lineage == nullptr ? "" : *lineage;
}

// Empty if the manifest lists no commit with that number.
std::string TokenOf(const Manifest& manifest, uint64_t version) {
  const std::string lineage = " " + LineageOf(manifest) + " ";
  const size_t start = lineage.rfind(fmt::format(" {}:", version));
  if (start == std::string::npos) return "";
  const size_t first = lineage.find(':', start) + 1;
  return lineage.substr(first, lineage.find(' ', first) - first);
}

}  // namespace

void ExtendLineage(const Manifest* previous, std::string_view token, Manifest& next) {
  std::string lineage = previous == nullptr ? "" : LineageOf(*previous);
  if (std::ranges::count(lineage, ':') >= kLineageLength) lineage.erase(0, lineage.find(' ') + 1);
  proto::Set(next.table_metadata, kLineageKey,
             fmt::format("{}{}{}:{}", lineage, lineage.empty() ? "" : " ", next.version, token));
  const std::string origin = previous == nullptr ? "" : OriginOf(*previous);
  proto::Set(next.table_metadata, kOriginKey, origin.empty() ? token : origin);
}

bool IsSameCommit(const Manifest& ours, const Manifest& other) {
  return TokenOf(ours, ours.version) == TokenOf(other, ours.version);
}

std::string OriginOf(const Manifest& manifest) {
  const std::string* origin = proto::Get(manifest.table_metadata, kOriginKey);
  return origin == nullptr ? "" : *origin;
}

Descent DescentOf(const Manifest& later, const Manifest& ours) {
  if (IsSameCommit(ours, later)) return Descent::kDescends;
  if (!TokenOf(later, ours.version).empty()) return Descent::kFromRival;
  const std::string lineage = LineageOf(later);
  const bool reaches_back =
      !lineage.empty() && std::strtoull(lineage.c_str(), nullptr, 10) <= ours.version;
  return reaches_back ? Descent::kFromOtherWriter : Descent::kUnknown;
}

Status CheckIsNoStray(store::Store& store, const History& history, const Manifest& manifest) {
  if (manifest.version >= history.latest() || !manifest.is_ours()) {
    return Status::OK();
  }
  auto successor = history.Read(manifest.version + 1, SchemaUse::kSkip);
  for (uint64_t missing = manifest.version + 1; store::IsNotFound(successor.status());) {
    ARROW_ASSIGN_OR_RAISE(const History now, History::List(store, manifest.version));
    if (now.latest() <= missing) return Status::OK();
    missing = *std::ranges::upper_bound(now.versions(), missing);
    successor = now.Read(missing, SchemaUse::kSkip);
  }
  // A damaged version must not bar the way back to the one before it.
  if (KindOf(successor.status()) == ErrorKind::kCorrupt) return Status::OK();
  ARROW_RETURN_NOT_OK(successor);
  if (DescentOf(*successor, manifest) != Descent::kFromRival) return Status::OK();
  return Error(ErrorKind::kVersionNotFound,
               "version {} of {} was removed by a cleanup; what is there in its place was never "
               "committed, and the next cleanup removes it",
               manifest.version, store.uri());
}

}  // namespace lance_nd::table
