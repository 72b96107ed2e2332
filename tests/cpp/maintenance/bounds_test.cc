#include "lance_nd/copy.h"
#include "lance_nd/edit.h"
#include "maintenance/fixture.h"

namespace lance_nd {
namespace {

// What a sort leaves in the manifest, so that a filter opens few fragments.
class SortedBounds : public MaintenanceTest {
 protected:
  static constexpr int64_t kRows = 40;

  static Dataset Day(int64_t id, const std::string& units = "m") {
    const auto days = arrow::timestamp(arrow::TimeUnit::SECOND);
    Dataset row = Row(
        id, {Vector("time", Array(days, fmt::format("[{}, {}]", 86'400 * id, 86'400 * id + 3'600))),
             Vector("depth", Array(arrow::float32(), fmt::format("[{}.1]", id)),
                    {{"units", arrow::MakeScalar(units)}})});
    row.attrs.push_back({"owner", arrow::MakeScalar(fmt::format("owner-{:02}", id))});
    return row;
  }

  /// A fragment for each row.
  Table SortedBy(std::vector<std::string> keys) {
    std::vector<Dataset> rows;
    for (int64_t id = kRows; id-- > 0;) rows.push_back(Day(id));
    Table table = Write(uri_, rows, {.stats = true, .column_defaults = {.compression = "none"}});
    Must(Compact(table, {.target_fragment_bytes = 1, .order_by = std::move(keys)}));
    EXPECT_EQ(table.num_fragments(), kRows);
    return table;
  }

  template <typename Action>
  int64_t FilesOpenedBy(const Action& action) {
    Table table = Open();
    std::set<std::string> opened;
    store_->hook = [&](std::string_view call, const std::string& name) {
      if (call == "Open" && name.starts_with("data/")) opened.insert(name);
      return Status::OK();
    };
    action(table);
    store_->hook = nullptr;
    return std::ssize(opened);
  }

  int64_t FilesOpenedToFind(const std::string& filter, const Ids& ids) {
    return FilesOpenedBy(
        [&](const Table& table) { EXPECT_EQ(IdsOf(table, filter), ids) << filter; });
  }

  bool AnyFileHolds(const std::string& folder, std::string_view text) {
    return std::ranges::any_of(FilesIn(folder), [&](const std::string& name) {
      return ContentOf(folder + "/" + name).find(text) != std::string::npos;
    });
  }
};

TEST_F(SortedBounds, AFilterOpensOnlyTheFragmentsThatCanMatch) {
  SortedBy({"id", "owner", "time", "depth.max"});
  const std::vector<std::pair<std::string, Ids>> cases = {
      {"id = 7", {7}},
      {"38 < __global_attrs__.id", {39}},
      {"id IN (3, 30, 99)", {3, 30}},
      {"id BETWEEN 4 AND 5 AND id % 2 < 2", {4, 5}},
      {"id < 0", {}},
      {"owner = 'owner-11  '", {11}},
      {"nd_any(time >= '1970-01-03' AND time < '1970-01-05')", {2, 3}},
      {"nd_max(time) < '1970-01-02'", {0}},
      {"nd_any(time = '1970-02')", {31, 32, 33, 34, 35, 36, 37, 38, 39}},
      {"owner LIKE 'o%' AND nd_any(depth = 25.1)", {25}},
      {"nd_any(depth > 9) AND nd_any(time < '1970-01-12')", {9, 10}}};
  for (const auto& [filter, ids] : cases)
    EXPECT_EQ(FilesOpenedToFind(filter, ids), std::ssize(ids)) << filter;
  EXPECT_EQ(FilesOpenedToFind("id = 7 OR nd_any(depth > 39)", {7, 39}), kRows);
}

TEST_F(SortedBounds, ADeleteOpensAll) {
  SortedBy({"id"});
  EXPECT_EQ(FilesOpenedBy([](Table& table) { Must(Delete(table, "id = 7")); }), kRows);
}

TEST_F(SortedBounds, NewRowsAreOpenedUntilTheNextCompaction) {
  SortedBy({"id"});
  Table table = Append(uri_, {Day(7), Day(50)});
  EXPECT_EQ(FilesOpenedToFind("id = 7", {7, 7}), 1 + table.num_fragments() - kRows);
  Must(Compact(table));
  EXPECT_EQ(FilesOpenedToFind("id = 50", {50}), 1);
  Must(Compact(table, {.forget_order = true}));
  EXPECT_EQ(FilesOpenedToFind("id = 50", {50}), table.num_fragments());
}

TEST_F(SortedBounds, UnitsThatDifferAreRefusedThoughTheirRowsCannotMatch) {
  SortedBy({"depth"});
  Table table = Append(uri_, {Day(50, "km")});
  for (int compactions = 0; compactions < 2; ++compactions) {
    EXPECT_TRUE(Fails(CountRows(table, {.filter = "nd_any(depth > 45)"}),
                      ErrorKind::kInvalidArgument, "km"));
    Append(uri_, {Day(0)});
    Must(Compact(table));
  }
}

TEST_F(SortedBounds, TheyOutliveARenameAndOtherUpdatesButNotTheirValues) {
  Table table = SortedBy({"id", "depth"});
  Must(Rename(table, "depth", "z"));
  EXPECT_EQ(FilesOpenedToFind("nd_any(z > 39)", {39}), 1);
  Must(Update(table, {"owner = 'all'"}));
  EXPECT_LE(FilesOpenedToFind("id = 3", {3}), 2);
  Must(Update(table, {"z = 100"}, {.filter = "id = 5"}));
  EXPECT_EQ(IdsOf(table, "nd_any(z > 39)"), (Ids{5, 39}));
}

TEST_F(SortedBounds, APurgeLeavesNone) {
  Table table = SortedBy({"owner"});
  Must(Compact(table, {.target_fragment_bytes = 1 << 20}));
  ASSERT_TRUE(AnyFileHolds(uri_ + "/_versions", "owner-39"));
  Must(Purge(table, "id = 39"));
  EXPECT_FALSE(AnyFileHolds(uri_, "owner-39"));
}

TEST_F(SortedBounds, ACopyOfOneVersionHasNoneOfWhatWasDropped) {
  Table table = SortedBy({"id"});
  Must(Update(table, {"__global_attrs__.code = 'secret-' || owner"}));
  Must(Compact(table, {.order_by = {"code"}}));
  ASSERT_TRUE(AnyFileHolds(uri_ + "/_versions", "secret-owner-39"));
  Must(Drop(table, {"code"}));
  Must(Copy(table, dir_ / "copy.lance", {.at = table.version()}));
  EXPECT_FALSE(AnyFileHolds(dir_ / "copy.lance", "secret-owner"));
}

}  // namespace
}  // namespace lance_nd
