#include <fmt/ranges.h>

#include "maintenance/fixture.h"

namespace lance_nd {
namespace {

using Lines = std::vector<std::string>;

class Diffing : public MaintenanceTest {
 protected:
  Lines Between(uint64_t from, const Table& to, const DiffOptions& options = {.key = "id"}) {
    const DiffResult diff = Must(Diff(Must(Checkout(to, from)), to, options));
    Lines lines;
    lines.reserve(diff.added.size() + diff.removed.size() + diff.changed.size());
    for (const RowKey& key : diff.added) lines.push_back("+" + key->ToString());
    for (const RowKey& key : diff.removed) lines.push_back("-" + key->ToString());
    for (const auto& [key, variables, attributes] : diff.changed) {
      lines.push_back(fmt::format("~{} {};{}", key->ToString(), fmt::join(variables, ","),
                                  fmt::join(attributes, ",")));
    }
    return lines;
  }

  Table Overwrite(const std::vector<Dataset>& rows) {
    return Write(uri_, rows, {.mode = WriteMode::kOverwrite});
  }
};

Variable Floats(const std::string& name, const std::string& values) {
  return Vector(name, Array(arrow::float32(), values));
}

TEST_F(Diffing, NamesWhatChangedInEachRow) {
  const std::vector<Variable> both = {Floats("a", "[1, NaN]"), Floats("b", "[2, null]")};
  Overwrite({Row(0, both), Row(1, both), Row(2, both), Row(3, both), Row(4, both), Row(5, both),
             Row(6, both)});
  std::vector<Dataset> rows = {Row(7),       Row(1, both), Row(2, both), Row(3, {both[1]}),
                               Row(4, both), Row(5, both), Row(6, both)};
  rows[2].variables[1] = Floats("b", "[2, NaN]");
  rows[4].variables[0].attrs.push_back({"units", arrow::MakeScalar("K")});
  rows[5].attrs.push_back({"note", arrow::MakeScalar("x")});
  rows[6].variables[0].dims = {"other"};
  EXPECT_EQ(Between(1, Overwrite(rows)),
            (Lines{"+7", "-0", "~2 b;", "~3 a;", "~4 a;", "~5 ;note", "~6 a;"}));
}

TEST_F(Diffing, CompactingSortingAndWideningChangeNothing) {
  Write(uri_, {Row(1, {Floats("a", "[0.1]"), Vector("n", Array(arrow::int16(), "[-3, null]"))})});
  Table table = Append(uri_, {Row(0, {Floats("a", "[]")}), Row(0, {Floats("a", "[4]")})});
  Must(Widen(table, "a", arrow::float64()));
  Must(Widen(table, "n", arrow::float32()));
  EXPECT_EQ(Between(2, table), Lines{});
  Must(Compact(table, {.sort_by = {"id"}}));
  EXPECT_EQ(Between(2, table), Lines{});
  EXPECT_EQ(Between(2, table, {}), Lines{});
}

TEST_F(Diffing, TellsApartIntegersThatADoubleCannot) {
  Overwrite({Row(0, {Vector("n", Array(arrow::int64(), "[9007199254740992]"))})});
  const Table table =
      Overwrite({Row(0, {Vector("n", Array(arrow::int64(), "[9007199254740993]"))})});
  EXPECT_EQ(Between(1, table), Lines{"~0 n;"});
}

TEST_F(Diffing, RowsWithoutAKeyAreMatchedByContent) {
  Overwrite({Row(0), Row(1), Row(1)});
  const Table table = Overwrite({Row(1), Row(0)});
  EXPECT_EQ(Between(1, table, {}), Lines{"-null"});
  EXPECT_TRUE(Fails(Diff(table, table, {.key = "__global_attrs__.di"}), ErrorKind::kInvalidArgument,
                    "no field di"));
}

TEST_F(Diffing, ReadsNoValueOfRowsThatStayedInPlace) {
  Table table = AddFragment(20, 400'000);
  Must(Delete(table, "__global_attrs__.id = 3"));
  table = AddFragment(1, 400'000);
  store_->bytes_read = 0;
  EXPECT_EQ(Between(1, table), (Lines{"+20", "-3"}));
  EXPECT_LT(store_->bytes_read, 200'000);
}

}  // namespace
}  // namespace lance_nd
