// Random operations on a table and on a plain list of rows must agree, in every version.

#include <map>

#include "maintenance/fixture.h"
#include "table/history.h"
#include "table/new_files.h"

namespace lance_nd {
namespace {

using Rows = std::vector<Dataset>;

class Model : public MaintenanceTest, public ::testing::WithParamInterface<int> {
 protected:
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  const Rows& Latest() const { return versions_.rbegin()->second; }

  void Committed(Rows rows) {
    const uint64_t next = versions_.empty() ? 1 : versions_.rbegin()->first + 1;
    versions_[next] = std::move(rows);
  }

  Dataset RandomRow() {
    Dataset row = Row(next_id_++);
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
    ASSERT_EQ(Must(Delete(table, predicate)).rows_deleted, removed);
    if (removed > 0) Committed(std::move(rows));
  }

  void DoCompact(Table& table) {
    const CompactOptions options{.target_fragment_bytes = int64_t{8000} << Below(8),
                                 .deleted_fraction = std::array{0.0, 0.1, 0.5, 2.0}[Below(4)]};
    if (Must(Compact(table, options)).fragments_removed > 0) Committed(Latest());
    ASSERT_EQ(Must(Compact(table, options)).fragments_removed, 0);
  }

  void DoCleanup(const Table& table) {
    const int64_t keep = 1 + Below(5);
    const int64_t old = std::max<int64_t>(0, std::ssize(versions_) - keep);
    ASSERT_EQ(Must(CleanupOldVersions(table, {.older_than = {}, .keep = keep})).old_versions, old);
    versions_.erase(versions_.begin(), std::next(versions_.begin(), old));
    const auto history = Must(table::History::List(*store_));
    std::set<std::string> needed;
    for (const auto& [version, rows] : versions_) {
      needed.insert(history.ManifestName(version));
      for (std::string& name : table::FileNames(Must(history.Read(version))))
        needed.insert(std::move(name));
    }
    ASSERT_EQ(FilesIn(uri_), needed);
  }

  auto RandomVersion() { return std::next(versions_.begin(), Below(std::ssize(versions_))); }

  void DoRestore(Table& table) {
    const auto source = RandomVersion();
    Must(Restore(table, source->first));
    Committed(source->second);
  }

  void Check() {
    const Table table = Open();
    ASSERT_EQ(table.version(), versions_.rbegin()->first);
    ASSERT_EQ(Describe(ReadAll(table, {.batch_size = 1 + Below(20)})), Describe(Latest()));
    ASSERT_TRUE(
        std::ranges::is_sorted(table.snapshot()->manifest().fragments, {}, &table::Fragment::id));
    const auto earlier = RandomVersion();
    ASSERT_EQ(Describe(ReadAll(Must(Checkout(table, earlier->first)))), Describe(earlier->second));
  }

  std::mt19937 random_{static_cast<uint32_t>(GetParam())};
  std::map<uint64_t, Rows> versions_;
};

TEST_P(Model, AgreesWithAListOfRows) {
  DoAppend();
  for (int step = 0; step < 60; ++step) {
    SCOPED_TRACE(step);
    Table table = Open();
    const int64_t choice = Below(10);
    if (choice < 3) DoAppend();
    if (choice >= 3 && choice < 6) DoDelete(table);
    if (choice == 6 || choice == 7) DoCompact(table);
    if (choice == 8) DoCleanup(table);
    if (choice == 9) DoRestore(table);
    ASSERT_NO_FATAL_FAILURE(Check());
  }
}

int SeedCount() {
  const char* count = std::getenv("LANCE_ND_SEEDS");
  return count == nullptr ? 8 : std::stoi(count);
}

INSTANTIATE_TEST_SUITE_P(Seeds, Model, ::testing::Range(0, SeedCount()));

}  // namespace
}  // namespace lance_nd
