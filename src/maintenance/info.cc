#include "maintenance/info.h"

#include <algorithm>
#include <cctype>

#include "maintenance/cleanup.h"
#include "nd/layout.h"

namespace lance_nd {
namespace {

std::string Quoted(std::string_view name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (std::ranges::all_of(name, is_plain)) return std::string(name);
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

}  // namespace

std::vector<Sibling> maintenance::FindSiblings(const file::Schema& schema) {
  std::vector<Sibling> siblings;
  const auto add_among = [&](const std::vector<file::Field>& fields, const std::string& parents) {
    for (const file::Field& field : fields) {
      if (nd::IsSibling(field))
        siblings.push_back({nd::LogicalName(field), parents + Quoted(field.name)});
    }
  };
  add_among(schema.fields, "");
  for (const file::Field& column : schema.fields) {
    if (column.name == nd::kGlobalAttrs) {
      add_among(column.children, column.name + ".");
    } else if (const file::Field* attrs = nd::FindChild(column, nd::kAttrs)) {
      add_among(attrs->children, Quoted(column.name) + ".attrs.");
    }
  }
  return siblings;
}

Result<TableInfo> Info(const Table& table) {
  const table::Snapshot& snapshot = *table.snapshot();
  TableInfo info{table.version(), table.num_rows(), table.variables(),
                 maintenance::FindSiblings(snapshot.schema())};
  for (const table::Fragment& fragment : snapshot.manifest().fragments) {
    ARROW_ASSIGN_OR_RAISE(const int64_t bytes, snapshot.DataBytes(fragment));
    info.fragments.push_back({fragment.id, fragment.live_rows(), fragment.deleted_rows(), bytes});
    info.bytes += bytes;
  }
  const auto plan = maintenance::PlanCleanup(snapshot.environment(), {.older_than = {}});
  // From a table that we refuse to clean up, we can reclaim nothing.
  if (KindOf(plan.status()) == ErrorKind::kInvalidTable) return info;
  ARROW_RETURN_NOT_OK(plan);
  info.reclaimable_bytes = plan->bytes();
  return info;
}

}  // namespace lance_nd
