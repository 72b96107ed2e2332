// Random operations on a table and on a plain list of rows must agree, in every version.

#include <map>

#include <arrow/array/builder_primitive.h>

#include "lance_nd/copy.h"
#include "lance_nd/edit.h"
#include "lance_nd/verify.h"
#include "maintenance/fixture.h"
#include "read/table.h"
#include "table/commit/new_files.h"
#include "table/versions/history.h"

namespace lance_nd {
namespace {

using Rows = std::vector<Dataset>;

std::shared_ptr<arrow::Array> Negated(const arrow::Array& values) {
  arrow::FloatBuilder turned;
  for (const auto value : static_cast<const arrow::FloatArray&>(values))
    Must(turned.Append(-value.value_or(0)));
  return Must(turned.Finish());
}

class Model : public MaintenanceTest, public ::testing::WithParamInterface<int> {
 protected:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  const Rows& Latest() const { return versions_.rbegin()->second; }

  std::map<uint64_t, Rows>::iterator RandomVersion() {
    return std::next(versions_.begin(), Below(std::ssize(versions_)));
  }

  void Committed(Rows rows) {
    const uint64_t next = versions_.empty() ? 1 : versions_.rbegin()->first + 1;
    versions_[next] = std::move(rows);
    is_sorted_[next] = is_sorted_[next - 1];
  }

  // Runs a dry run, which must change no file.
  template <typename Call>
  auto Preview(const Call& call) -> typename std::invoke_result_t<Call>::ValueType {
    const auto before = FilesIn(uri_);
    auto result = Must(call());
    EXPECT_EQ(FilesIn(uri_), before);
    return result;
  }

  static std::vector<std::string> FilesOnlyIn(const Rows& rows, const Rows& others) {
    std::vector<std::string> files;
    for (const Dataset& row : rows) {
      if (std::ranges::find(others, IdOf(row), IdOf) != others.end()) continue;
      files.push_back(Find(row.attrs, "source_file")->value->ToString());
    }
    return files;
  }

  static std::vector<std::string> FilesThatDiffer(const Rows& rows, const Rows& others) {
    Rows differing = rows;
    std::erase_if(differing, [&](const Dataset& row) {
      const auto other = std::ranges::find(others, IdOf(row), IdOf);
      return other == others.end() || Describe(*other) == Describe(row);
    });
    return FilesOnlyIn(differing, {});
  }

  Dataset RandomRow() {
    Dataset row = FileRow(next_id_++);
    row.attrs.push_back({"order", arrow::MakeScalar(Below(20))});
    if (Below(2) == 0) row.attrs.push_back({"group", arrow::MakeScalar(std::to_string(Below(3)))});
    // Names come into use as the run goes on, so that the schema keeps growing.
    const int64_t names = 2 + next_id_ / 15;
    for (int64_t name = 0; name < names; ++name) {
      if (Below(names) > 1) continue;
      Variable variable =
          Vector(fmt::format("v{}", name),
                 Noise(std::array{0, 1, 9, 900, 3000, 70000}[Below(Below(6) + 1)], next_id_));
      if (Below(2) == 0)
        variable.attrs.push_back({fmt::format("k{}", Below(names)), arrow::MakeScalar(Below(3))});
      row.variables.push_back(std::move(variable));
    }
    return row;
  }

  void DoAppend() {
    Rows added(1 + Below(12));
    std::ranges::generate(added, [&] { return RandomRow(); });
    Write(uri_, added,
          {.mode = versions_.empty() ? WriteMode::kCreate : WriteMode::kAppend,
           .stats = GetParam() % 2 == 0,
           .target_fragment_bytes = 1 + Below(40000)});
    Rows rows = versions_.empty() ? Rows() : Latest();
    rows.insert(rows.end(), added.begin(), added.end());
    Committed(std::move(rows));
  }

  void DoDelete(Table& table) {
    const int64_t low = Below(next_id_);
    const int64_t high = low + Below(8);
    const bool by_group = Below(3) == 0 && Find(Latest().empty() ? Row(0).attrs : Latest()[0].attrs,
                                                "group") != nullptr;
    Rows rows = Latest();
    const auto removed = std::erase_if(rows, [&](const Dataset& row) {
      if (!by_group) return IdOf(row) >= low && IdOf(row) <= high;
      const Attribute* group = Find(row.attrs, "group");
      return group != nullptr && group->value->ToString() != "0" && IdOf(row) > low;
    });
    const std::string predicate =
        by_group ? fmt::format("__global_attrs__.`group` != '0' AND __global_attrs__.id > {}", low)
                 : fmt::format("__global_attrs__.id BETWEEN {} AND {}", low, high);
    const DeleteResult plan = Preview([&] { return Delete(table, predicate, {.dry_run = true}); });
    const DeleteResult result = Must(Delete(table, predicate));
    ASSERT_EQ(result.rows_deleted, removed);
    ASSERT_EQ(result.source_files, FilesOnlyIn(Latest(), rows));
    ASSERT_EQ(std::tie(plan.version, plan.rows_deleted, plan.source_files),
              std::tie(result.version, result.rows_deleted, result.source_files));
    if (removed > 0) Committed(std::move(rows));
  }

  // `change` does the same to one row of the list, and returns whether that has changed.
  template <typename Edit, typename Change>
  void DoEdit(bool makes_rule, const Edit& edit, const Change& change) {
    Rows rows = Latest();
    const int64_t changed = std::ranges::count_if(rows, change);
    UpdateOptions options;
    options.dry_run = true;
    const EditResult plan = Preview([&] { return edit(options); });
    const EditResult result = Must(edit(UpdateOptions()));
    ASSERT_EQ(result.rows_updated, changed);
    ASSERT_EQ(std::tie(plan.version, plan.rows_updated, plan.points_updated),
              std::tie(result.version, result.rows_updated, result.points_updated));
    if (changed > 0 || makes_rule) Committed(std::move(rows));
  }

  // That of a variable which some row has, or an empty one.
  std::string RandomName() {
    const Dataset& row = Latest()[Below(std::ssize(Latest()))];
    return row.variables.empty() ? "" : row.variables[Below(std::ssize(row.variables))].name;
  }

  void DoUpdate(Table& table) {
    const std::string name = RandomName();
    if (name.empty()) return;
    const int64_t rest = Below(3), mark = Below(3);
    const bool turns_values = Below(2) == 0;
    const std::string set = turns_values ? fmt::format("{0} = -{0}", name)
                                         : fmt::format("{}.attrs.mark = 'm{}'", name, mark);
    const auto edit = [&](UpdateOptions options) {
      options.filter = fmt::format("__global_attrs__.id % 3 <> {}", rest);
      return Update(table, {set}, options);
    };
    DoEdit(false, edit, [&](Dataset& row) {
      const auto variable = std::ranges::find(row.variables, name, &Variable::name);
      if (IdOf(row) % 3 == rest || variable == row.variables.end()) return false;
      const std::string before = Describe(row);
      if (turns_values) {
        variable->values = Negated(*variable->values);
      } else {
        std::erase_if(variable->attrs, [](const Attribute& one) { return one.name == "mark"; });
        variable->attrs.push_back({"mark", arrow::MakeScalar(fmt::format("m{}", mark))});
      }
      return Describe(row) != before;
    });
  }

  void DoRenameOrDrop(Table& table) {
    const std::string name = RandomName(), now = fmt::format("w{}", table.version());
    if (name.empty()) return;
    const bool drops = Below(2) == 0;
    const auto edit = [&](const EditOptions& options) {
      return drops ? Drop(table, {name}, options) : Rename(table, name, now, options);
    };
    DoEdit(true, edit, [&](Dataset& row) {
      const auto variable = std::ranges::find(row.variables, name, &Variable::name);
      if (variable == row.variables.end()) return false;
      variable->name = now;
      if (drops) row.variables.erase(variable);
      return true;
    });
  }

  void DoReplace(Table& table) {
    const Dataset old = Latest()[Below(std::ssize(Latest()))];
    Dataset fresh = RandomRow();
    fresh.attrs = old.attrs;
    const auto edit = [&](const EditOptions& options) {
      return Replace(table, fmt::format("__global_attrs__.id = {}", IdOf(old)), fresh, options);
    };
    DoEdit(false, edit, [&](Dataset& row) {
      if (IdOf(row) == IdOf(old)) row = fresh;
      return IdOf(row) == IdOf(old);
    });
  }

  void DoCompact(Table& table) {
    CompactOptions options{.target_fragment_bytes = int64_t{8000} << Below(8),
                           .deleted_fraction = std::array{0.0, 0.1, 0.5, 2.0}[Below(4)],
                           .dry_run = true};
    Rows rows = Latest();
    const int64_t choice = Below(6);
    if (choice == 0) options.sort_by = {"order"};
    if (choice == 1) options.order_by = {"order"};
    options.forget_order = choice == 2;
    const bool sorts = choice < 2 || (choice > 2 && is_sorted_[table.version()]);
    if (sorts) {
      std::ranges::stable_sort(rows, {}, [](const Dataset& row) {
        return std::stoi(Find(row.attrs, "order")->value->ToString());
      });
    }
    const CompactResult plan = Preview([&] { return Compact(table, options); });
    options.dry_run = false;
    const CompactResult result = Must(Compact(table, options));
    ASSERT_EQ(std::tie(plan.version, plan.replaced, plan.files_removed),
              std::tie(result.version, result.replaced, result.files_removed));
    // It may also make a version just to remember its options, or to drop names.
    if (result.version > versions_.rbegin()->first) Committed(std::move(rows));
    is_sorted_[result.version] = sorts;
    ASSERT_EQ(Must(Compact(table, options)).version, result.version);
  }

  void DoHold(const Table& table) {
    const Table held = Must(Checkout(table, RandomVersion()->first));
    const std::string name = fmt::format("v{}", held.version());
    if (holds_.contains(held.version())) {
      if (!holds_.extract(held.version()).mapped()) Must(DeleteTag(table, name));
    } else if (Below(2) == 0) {
      holds_[held.version()] = Must(Pin::Take(held));
    } else {
      Must(CreateTag(held, name));
      holds_[held.version()];
    }
  }

  void DoPurge(Table& table) {
    const int64_t id = Below(next_id_);
    const std::string predicate = fmt::format("__global_attrs__.id = {}", id);
    const auto has_row = [&](const Rows& rows) { return std::ranges::count(rows, id, IdOf) > 0; };
    const auto before = FilesIn(uri_);
    const auto plan = Purge(table, predicate, {.dry_run = true});
    ASSERT_EQ(FilesIn(uri_), before);
    if (!plan.ok()) {
      ASSERT_TRUE(Fails(Purge(table, predicate), ErrorKind::kInvalidArgument, "holds version"));
      ASSERT_EQ(FilesIn(uri_), before);
      return;
    }
    const PurgeResult result = Must(Purge(table, predicate));
    const auto facts = [](const PurgeResult& one) {
      return std::tie(one.version, one.rows_deleted, one.removed_versions, one.bytes_removed,
                      one.source_files);
    };
    ASSERT_EQ(facts(*plan), facts(result));
    ASSERT_EQ(result.rows_deleted, has_row(Latest()) ? 1 : 0);
    Rows rows = Latest();
    std::erase_if(rows, [&](const Dataset& row) { return IdOf(row) == id; });
    if (result.old_versions > 0) Committed(std::move(rows));
    has_purged_ |= result.old_versions > 0;
    if (result.old_versions > 0) {
      std::erase_if(copied_, [&](const auto& version) { return has_row(version.second); });
    }
    for (const uint64_t version : result.removed_versions) versions_.erase(version);
    for (const auto& [version, left] : versions_) ASSERT_FALSE(has_row(left)) << version;
    ASSERT_NO_FATAL_FAILURE(CheckFiles());
  }

  void DoCleanup(const Table& table) {
    const int64_t keep = 1 + Below(5);
    CleanupOptions options{.keep = keep, .dry_run = true};
    const CleanupResult plan = Preview([&] { return CleanupOldVersions(table, options); });
    const int64_t bytes_before = BytesIn(uri_);
    options.dry_run = false;
    const CleanupResult result = Must(CleanupOldVersions(table, options));
    CleanupResult expected{.bytes_removed = bytes_before - BytesIn(uri_)};
    auto version = versions_.begin();
    for (int64_t old = std::ssize(versions_) - keep; old > 0; --old) {
      if (holds_.contains(version->first)) {
        expected.held_versions.push_back(version++->first);
      } else {
        ++expected.old_versions;
        version = versions_.erase(version);
      }
    }
    for (const CleanupResult& one : {plan, result}) {
      ASSERT_EQ(std::tie(one.old_versions, one.bytes_removed, one.held_versions),
                std::tie(expected.old_versions, expected.bytes_removed, expected.held_versions));
    }
    ASSERT_NO_FATAL_FAILURE(CheckFiles());
  }

  // The files on disk are exactly those that the versions, tags, pins and purges need.
  void CheckFiles() {
    const auto history = Must(table::History::List(*store_));
    std::set<std::string> needed;
    for (const auto& [version, rows] : versions_) {
      needed.insert(history.ManifestName(version));
      for (std::string& name : table::FileNames(Must(history.Read(version))))
        needed.insert(std::move(name));
    }
    auto found = FilesIn(uri_);
    const auto is_hold = [](const std::string& name) {
      return name.starts_with("_refs/tags/") || name.starts_with("_nd/leases/pin");
    };
    ASSERT_EQ(std::erase_if(found, is_hold), holds_.size());
    const auto is_copy = [](const std::string& name) { return name.starts_with("_nd/purged/"); };
    ASSERT_EQ(std::erase_if(found, is_copy), has_purged_ ? 1 : 0);
    found.erase("_nd/gaps");
    ASSERT_EQ(found, needed);
  }

  // The copy keeps what cleanups remove, and loses at least the versions that have a purged row.
  void DoCopy() {
    const std::string backup = dir_ / "backup.lance";
    const CopyResult plan = Preview([&] { return Copy(Open(), backup, {.dry_run = true}); });
    const CopyResult result = Must(Copy(Open(), backup));
    ASSERT_EQ(std::tie(plan.files_copied, plan.bytes_copied, plan.purged_versions),
              std::tie(result.files_copied, result.bytes_copied, result.purged_versions));
    for (const uint64_t version : result.purged_versions) copied_.erase(version);
    copied_.insert(versions_.begin(), versions_.end());
    ASSERT_EQ(Must(Versions(Must(Table::Open(backup)))).size(), copied_.size());
    for (const auto& [version, rows] : copied_) ASSERT_TRUE(Table::Open(backup, version).ok());
    const auto& [oldest, rows] = *copied_.begin();
    ASSERT_EQ(Describe(ReadAll(Must(Table::Open(backup, oldest)))), Describe(rows));
    ASSERT_TRUE(Must(Verify(backup, {.all_versions = true})).ok());

    const std::string release = dir_ / "release.lance";
    Must(Copy(Open(), release, {.at = result.version}));
    ASSERT_EQ(Describe(ReadAll(Must(Table::Open(release)))), Describe(Latest()));
  }

  void DoRestore(Table& table) {
    const auto source = RandomVersion();
    const auto plan = Preview([&] { return Restore(table, source->first, {.dry_run = true}); });
    ASSERT_EQ(Must(Restore(table, source->first)).version, plan.version);
    Committed(source->second);
    is_sorted_[table.version()] = is_sorted_[source->first];
  }

  void Check() {
    const Table table = Open();
    ASSERT_EQ(table.version(), versions_.rbegin()->first);
    ASSERT_EQ(Describe(ReadAll(table, {.batch_size = 1 + Below(20)})), Describe(Latest()));
    ASSERT_TRUE(std::ranges::is_sorted(read::SnapshotOf(table)->manifest().fragments, {},
                                       &table::Fragment::id));
    const auto earlier = RandomVersion();
    ASSERT_EQ(Describe(ReadAll(Must(Checkout(table, earlier->first)))), Describe(earlier->second));
    const DiffResult diff = Must(Diff(Must(Checkout(table, earlier->first)), table));
    const auto texts = [](const std::vector<RowKey>& keys) {
      std::vector<std::string> all(keys.size());
      std::ranges::transform(keys, all.begin(), [](const RowKey& key) { return key->ToString(); });
      return all;
    };
    ASSERT_EQ(texts(diff.added), FilesOnlyIn(Latest(), earlier->second));
    ASSERT_EQ(texts(diff.removed), FilesOnlyIn(earlier->second, Latest()));
    std::vector<RowKey> changed(diff.changed.size());
    std::ranges::transform(diff.changed, changed.begin(), &ChangedRow::key);
    ASSERT_EQ(texts(changed), FilesThatDiffer(Latest(), earlier->second));
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  std::map<uint64_t, Rows> versions_;
  std::map<uint64_t, Rows> copied_;
  bool has_purged_ = false;
  /// Whether a version remembers a sort key.
  std::map<uint64_t, bool> is_sorted_;
  /// A pin, or none for a tag.
  std::map<uint64_t, std::optional<Pin>> holds_;
};

TEST_P(Model, AgreesWithAListOfRows) {
  DoAppend();
  for (int step = 0; step < 75; ++step) {
    SCOPED_TRACE(step);
    Table table = Open();
    const int64_t choice = Below(17);
    // A compaction leaves an empty table without the names that the other steps use.
    if (Latest().empty()) DoAppend();
    if (choice < 3) DoAppend();
    if (choice >= 3 && choice < 6) DoDelete(table);
    if (choice == 6 || choice == 7) DoCompact(table);
    if (choice == 8 || choice == 9) DoCleanup(table);
    if (choice == 10) DoRestore(table);
    if (choice == 11) DoHold(table);
    if (choice == 12) DoPurge(table);
    if (choice == 13 || choice == 14) DoUpdate(table);
    if (choice == 15) DoRenameOrDrop(table);
    if (choice == 16) DoReplace(table);
    if (step % 15 == 14) DoCopy();
    ASSERT_FALSE(HasFailure());
    ASSERT_NO_FATAL_FAILURE(Check());
  }
  EXPECT_TRUE(Must(Verify(uri_, {.all_versions = true})).ok());
}

int SeedCount() {
  const char* count = std::getenv("LANCE_ND_SEEDS");
  return count == nullptr ? 8 : std::stoi(count);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Model, ::testing::Range(0, SeedCount()));

}  // namespace
}  // namespace lance_nd
