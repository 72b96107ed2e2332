#include "maintenance/info.h"

#include <algorithm>
#include <cctype>

#include "base/exceptions.h"
#include "base/user_text.h"
#include "base/wording.h"
#include "maintenance/cleanup/cleanup_plan.h"
#include "maintenance/compact/plan.h"
#include "model/columns.h"
#include "read/table.h"
#include "write/settings.h"

namespace lance_nd {
namespace {

// One word for a shell, whatever is in it.
std::string ShellWord(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./:").find(static_cast<char>(c)) != std::string_view::npos;
  };
  std::string word = text.starts_with('-') ? "./" : "";
  if (std::ranges::all_of(text, is_plain)) return word.append(text);
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return "'" + word + "'";
}

void Advise(const Table& table, std::string_view command, std::string_view options,
            std::string reason, TableInfo& info) {
  info.advice.push_back({fmt::format("lance-nd {} {}{}", command, ShellWord(table.uri()), options),
                         std::move(reason)});
}

Status DescribeFragments(const Table& table, int64_t target, TableInfo& info) {
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  const std::vector<table::Fragment>& fragments = snapshot.manifest().fragments;
  ARROW_ASSIGN_OR_RAISE(const auto sizes, maintenance::SizesOf(snapshot, fragments, false));
  info.fragments.reserve(fragments.size());
  for (size_t index = 0; index < fragments.size(); ++index) {
    const auto& [bytes, rows, deleted_rows, columns, is_out_of_order, unused_bytes] = sizes[index];
    info.fragments.push_back({fragments[index].id,
                              rows - deleted_rows - fragments[index].further_parts, deleted_rows,
                              bytes});
    info.bytes += bytes;
    if (deleted_rows > 0) info.deleted_bytes += bytes / rows * deleted_rows;
  }
  int64_t count = 0;
  for (const maintenance::Group& group : maintenance::PlanGroups(sizes, {target})) {
    for (const size_t position : group) info.fragments[position].needs_compaction = true;
    count += std::ssize(group);
  }
  if (count == 0 || table.is_checked_out() || snapshot.store().is_read_only()) return Status::OK();
  Advise(
      table, "compact",
      target == write::TargetBytes(snapshot.manifest(), kTablesFragmentBytes)
          ? ""
          : fmt::format(" --target-size {}", target),
      fmt::format("rewrites {}: too small, too large, or full of deleted rows or replaced columns",
                  Counted(count, "fragment")),
      info);
  return Status::OK();
}

Status DescribeOldVersions(const Table& table, TableInfo& info) {
  const table::Environment& environment = read::SnapshotOf(table)->environment();
  if (environment.store->is_read_only()) return Status::OK();
  const auto all = maintenance::PlanCleanup(environment, {.older_than = {}},
                                            maintenance::ManifestReads::kFewest);
  // From a table that we refuse to clean up, we can reclaim nothing.
  if (KindOf(all.status()) == ErrorKind::kInvalidTable) return Status::OK();
  ARROW_RETURN_NOT_OK(all);
  info.reclaimable_bytes = all->bytes();
  if (info.reclaimable_bytes == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto aged, maintenance::OldEnough(environment, all->history, {}));
  const auto is_free = [&](uint64_t version) { return all->old_versions.contains(version); };
  const auto is_leftover = [](const auto& file) { return file.second.is_leftover; };
  if (const int64_t count = std::ranges::count_if(aged, is_free); count > 0) {
    Advise(table, "cleanup", "",
           fmt::format("removes {} replaced over 14 days ago", Counted(count, "version")), info);
  } else if (std::ranges::any_of(all->files, is_leftover)) {
    Advise(table, "cleanup", "", "removes files that are in no version", info);
  } else {
    Advise(table, "cleanup", " --older-than 0s",
           fmt::format("frees {} now, but gives up going back to {}",
                       FormatSize(info.reclaimable_bytes),
                       Counted(std::ssize(all->old_versions), "recent version")),
           info);
  }
  return Status::OK();
}

}  // namespace

std::vector<Sibling> maintenance::FindSiblings(const file::Schema& schema) {
  std::vector<Sibling> siblings;
  const auto add_among = [&](const std::vector<file::Field>& fields, const std::string& parents) {
    for (const file::Field& field : fields) {
      if (model::IsSibling(field))
        siblings.push_back({model::LogicalName(field), parents + SqlIdentifier(field.name)});
    }
  };
  add_among(schema.fields, "");
  for (const file::Field& column : schema.fields) {
    if (column.name == model::kGlobalAttrs) {
      add_among(column.children, column.name + ".");
    } else if (const file::Field* attrs = model::FindChild(column, model::kAttrs)) {
      add_among(attrs->children, SqlIdentifier(column.name) + ".attrs.");
    }
  }
  return siblings;
}

Result<TableInfo> Info(const Table& table, int64_t target_fragment_bytes) try {
  ARROW_RETURN_NOT_OK(maintenance::Validate({target_fragment_bytes}));
  TableInfo info{table.version(), table.num_rows(), table.variables(),
                 maintenance::FindSiblings(read::SnapshotOf(table)->schema())};
  info.target_fragment_bytes =
      write::TargetBytes(read::SnapshotOf(table)->manifest(), target_fragment_bytes);
  write::SortOrder order = write::OrderOf(read::SnapshotOf(table)->manifest());
  (order.is_lexical ? info.order_by : info.sort_by) = std::move(order.keys);
  ARROW_RETURN_NOT_OK(DescribeFragments(table, info.target_fragment_bytes, info));
  ARROW_RETURN_NOT_OK(DescribeOldVersions(table, info));
  return info;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
