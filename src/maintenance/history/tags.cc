#include "table/versions/tags.h"

#include "base/exceptions.h"
#include "lance_nd/versions.h"
#include "read/table.h"
#include "table/commit/lease.h"
#include "table/snapshot.h"
#include "table/versions/listing.h"

namespace lance_nd {
namespace {

Status ListTagChange(store::Store& store, std::string_view name) {
  Status listed = table::RenewListing(store);
  if (listed.ok()) return listed;
  return Error(ErrorKind::kCommitUnknown,
               "the tag '{}' has changed, but we cannot tell whether readers on the web see it: {}",
               name, listed.message());
}

}  // namespace

Result<std::map<std::string, uint64_t>> Tags(const Table& table) try {
  return table::ReadTags(read::SnapshotOf(table)->store());
} catch (...) {
  return CaughtError();
}

Result<std::map<std::string, TagInfo>> TagDetails(const Table& table) try {
  ARROW_ASSIGN_OR_RAISE(const auto tags,
                        table::ReadTagsWithNotes(read::SnapshotOf(table)->store()));
  std::map<std::string, TagInfo> details;
  for (const auto& [name, tag] : tags)
    details[name] = {tag.version, tag.note.message, tag.note.author};
  return details;
} catch (...) {
  return CaughtError();
}

Status CreateTag(const Table& table, std::string_view name, const Control& control,
                 const TagOptions& options) try {
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  store::Store& store = snapshot.store();
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(store));
  if (options.dry_run) {
    ARROW_RETURN_NOT_OK(snapshot.CheckStillListed());
    return table::CheckCanWriteTag(store, name, {table.version(), options.note});
  }
  // A cleanup looks for pins before it reads the tags, so it finds one or the other.
  ARROW_ASSIGN_OR_RAISE(const auto pin,
                        table::Lease::Take(snapshot.environment(), table::LeaseKind::kPin,
                                           table.version(), PinOptions().ttl));
  const auto secure = [&] {
    ARROW_RETURN_NOT_OK(
        pin->WaitForCleanups(table.version(), control.stop, table::SilentCleanups::kRefuse));
    return snapshot.CheckStillListed();
  };
  ARROW_RETURN_NOT_OK(secure());
  ARROW_RETURN_NOT_OK(table::WriteTag(snapshot.environment(), name, table.version(), options.note));
  Status listed = ListTagChange(store, name);
  if (!pin->has_lapsed()) return listed;
  Status secured = secure();
  if (secured.ok()) return listed;
  if (KindOf(secured) == ErrorKind::kVersionNotFound && table::RemoveTag(store, name).ok()) {
    return secured;
  }
  return Error(ErrorKind::kCommitUnknown, "cannot tell whether the tag '{}' came in time: {}", name,
               secured.message());
} catch (...) {
  return CaughtError();
}

Status DeleteTag(const Table& table, std::string_view name, const TagOptions& options) try {
  store::Store& store = read::SnapshotOf(table)->store();
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(store));
  if (options.dry_run) return table::CheckHasTag(store, name);
  ARROW_RETURN_NOT_OK(table::RemoveTag(store, name));
  return ListTagChange(store, name);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
