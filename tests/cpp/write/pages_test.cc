#include <arrow/type.h>

#include "read/plan/fragment_columns.h"
#include "read/table.h"
#include "rows.h"

namespace lance_nd {
namespace {

// Each page of numbers has a dictionary and metadata of its own, so small ones cost space and time.
TEST(Pages, ManyAttributesLeaveTheValuesLargeOnes) {
  constexpr int kRows = 2000;
  std::vector<Dataset> rows;
  for (int id = 0; id < kRows; ++id) {
    Variable variable = Vector("v", Noise(50 + id % 3, id));
    for (int number = id % 2; number < 60; ++number) {
      const auto text = fmt::format("attribute {} has one of three texts, the {}", number, id % 3);
      variable.attrs.push_back({fmt::format("a{}", number), arrow::MakeScalar(text)});
    }
    variable.attrs.push_back({"count", arrow::MakeScalar(id / 500)});
    const auto flags = Array(arrow::utf8(), id % 7 == 0 ? "[]" : R"(["1", null, "", "long"])");
    rows.push_back(Row(id, {Vector("flags", flags)}));
    if (id % 100 != 9) rows.back().variables.push_back(std::move(variable));
  }
  const TempDir dir;
  const Table table =
      Write(dir / "t.lance", rows, {.group_variables = true, .group_memory_bytes = 2 << 20});
  EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));

  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  ASSERT_EQ(table.num_fragments(), 1);
  read::FragmentColumns columns(snapshot, snapshot.manifest().fragments[0]);
  EXPECT_EQ(Must(columns.Open({"v", "values"}))->leaves[0].pages.size(), 1);
}

}  // namespace
}  // namespace lance_nd
