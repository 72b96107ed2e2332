#include "table/tags.h"

#include "lance_nd/versions.h"
#include "table/snapshot.h"

namespace lance_nd {

Result<std::map<std::string, uint64_t>> Tags(const Table& table) {
  return table::ReadTags(table.snapshot()->store());
}

Status CreateTag(const Table& table, std::string_view name, const Control& control) {
  const table::Snapshot& snapshot = *table.snapshot();
  // A cleanup looks for pins before it reads the tags, so it finds one or the other.
  ARROW_ASSIGN_OR_RAISE(const Pin pin, Pin::Take(table, {.stop = control.stop}));
  ARROW_RETURN_NOT_OK(pin.status());
  ARROW_ASSIGN_OR_RAISE(const bool is_new,
                        table::WriteTag(snapshot.environment(), name, table.version()));
  if (is_new) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto version, table::ReadTag(snapshot.store(), name));
  if (version == table.version()) return Status::OK();
  return InvalidArgument("{} has a tag '{}' already{}; delete it first, or choose another name",
                         table.uri(), name,
                         version ? fmt::format(", on version {}", *version) : "");
}

Status DeleteTag(const Table& table, std::string_view name) {
  return table::RemoveTag(table.snapshot()->store(), name);
}

}  // namespace lance_nd
