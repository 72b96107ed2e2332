#include "maintenance/delete/version_walk.h"

#include <ranges>

#include "table/features.h"
#include "table/parts.h"

namespace lance_nd::maintenance {
namespace {

// Whether a part matches depends on the other parts that its version has.
bool IsPrefix(const table::Manifest& changes, const file::Schema& next_schema) {
  return changes.fragments.empty() && changes.is_ours() && changes.index_section.empty() &&
         *changes.schema == next_schema && !table::CanHaveParts(next_schema) &&
         table::CheckWritable(changes).ok();
}

}  // namespace

Status VersionWalk::Survey(const Visit& visit, const VisitPrefix& visit_prefix) {
  Bytes content;
  std::shared_ptr<const file::Schema> next_schema;
  for (const uint64_t version : history_.versions() | std::views::reverse) {
    auto manifest = history_.ReadChanges(version, content, table::SchemaUse::kParse);
    if (store::IsNotFound(manifest.status())) continue;
    ARROW_RETURN_NOT_OK(manifest);
    if (next_schema && IsPrefix(*manifest, *next_schema)) {
      prefixes_[version] = manifest->fragments_left_out;
      ARROW_RETURN_NOT_OK(visit_prefix(version, manifest->fragments_left_out));
      continue;
    }
    if (manifest->fragments_left_out > 0) manifest = table::ParseManifest(content.span());
    ARROW_RETURN_NOT_OK(manifest);
    next_schema = manifest->schema;
    ARROW_RETURN_NOT_OK(visit(manifest.MoveValueUnsafe()));
  }
  return Status::OK();
}

Result<bool> VersionWalk::VisitWhole(uint64_t version, const Visit& visit) const {
  auto manifest = history_.Read(version);
  if (store::IsNotFound(manifest.status())) return false;
  ARROW_RETURN_NOT_OK(manifest);
  const Status status = visit(manifest.MoveValueUnsafe());
  if (KindOf(status) == ErrorKind::kVersionNotFound) return false;
  ARROW_RETURN_NOT_OK(status);
  return true;
}

Status VersionWalk::NewestFirst(const Visit& visit, const VisitPrefix& visit_prefix) const {
  bool knows_next = false;
  for (const uint64_t version : history_.versions() | std::views::reverse) {
    const auto prefix = prefixes_.find(version);
    if (prefix == prefixes_.end() || !knows_next) {
      ARROW_ASSIGN_OR_RAISE(knows_next, VisitWhole(version, visit));
    } else if (visit_prefix) {
      ARROW_RETURN_NOT_OK(visit_prefix(version, prefix->second));
    }
  }
  return Status::OK();
}

Status VersionWalk::OldestFirst(const Visit& visit) const {
  std::vector<uint64_t> waiting;
  for (const uint64_t version : history_.versions()) {
    waiting.push_back(version);
    if (prefixes_.contains(version)) continue;
    for (const uint64_t longest : waiting | std::views::reverse) {
      ARROW_ASSIGN_OR_RAISE(const bool was_there, VisitWhole(longest, visit));
      if (was_there) break;
    }
    waiting.clear();
  }
  return Status::OK();
}

}  // namespace lance_nd::maintenance
