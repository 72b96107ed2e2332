#include <arrow/compute/expression.h>

#include "maintenance/fixture.h"

namespace lance_nd {
namespace {

using Deleting = MaintenanceTest;

TEST_F(Deleting, WritesDeletionFilesOnly) {
  AddFragment(4);
  Table table = AddFragment(2);
  std::set<std::string> added = FilesIn(uri_);
  const DeleteResult result = Must(Delete(table, "__global_attrs__.id IN (1, 4, 5)"));
  EXPECT_EQ(result.rows_deleted, 3);
  EXPECT_EQ(result.version, 3);
  EXPECT_EQ(IdsOf(table), (Ids{0, 2, 3}));
  EXPECT_EQ(table.num_fragments(), 1);
  std::multiset<std::string> folders;
  for (const std::string& name : FilesIn(uri_)) {
    if (!added.contains(name)) folders.insert(name.substr(0, name.find('/')));
  }
  EXPECT_EQ(folders, (std::multiset<std::string>{"_deletions", "_transactions", "_versions"}));
  EXPECT_EQ(Must(Delete(table, "__global_attrs__.id < 3")).rows_deleted, 2);
  EXPECT_EQ(Must(Delete(table, "true")).rows_deleted, 1);
  EXPECT_EQ(IdsOf(Append(uri_, {Row(9)})), Ids{9});
}

TEST_F(Deleting, KeepsRowsForWhichThePredicateIsNull) {
  const auto with_units = [](int64_t id, const char* units) {
    return Row(id, {Vector("v", Noise(1, 1), {{"units", arrow::MakeScalar(units)}})});
  };
  Table table = Write(
      uri_, {with_units(0, "K"), with_units(1, "C"), Row(2), Row(3, {Vector("v", Noise(1, 1))})});
  table = Append(uri_, {Row(4)});
  Must(Delete(table, "NOT (v.attrs.units = 'K')"));
  EXPECT_EQ(IdsOf(table), (Ids{0, 2, 3, 4}));
}

TEST_F(Deleting, ChangesNothingWithoutAMatchOrWithABadPredicate) {
  Table table = AddFragment(3);
  const auto before = FilesIn(uri_);
  EXPECT_EQ(Must(Delete(table, "__global_attrs__.id > 7")).version, 1);
  EXPECT_TRUE(Fails(Delete(table, "__global_attrs__.di = 1"), ErrorKind::kInvalidArgument, "di"));
  EXPECT_TRUE(Fails(Delete(table, "v IS"), ErrorKind::kInvalidArgument, "^"));
  EXPECT_EQ(KindOf(Delete(table, "").status()), ErrorKind::kInvalidArgument);
  Table fixed = Must(Checkout(table, 1U));
  EXPECT_TRUE(Fails(Delete(fixed, "true"), ErrorKind::kInvalidArgument, "fixed to version 1"));
  EXPECT_EQ(FilesIn(uri_), before);
}

TEST_F(Deleting, TakesAnArrowExpression) {
  namespace compute = arrow::compute;
  Table table = AddFragment(5);
  const auto id = compute::field_ref(arrow::FieldRef("__global_attrs__", "id"));
  EXPECT_EQ(Must(Delete(table, compute::greater(id, compute::literal(2)))).rows_deleted, 2);
  EXPECT_EQ(IdsOf(table), Sequence(3));
  EXPECT_EQ(KindOf(Delete(table, compute::is_null(compute::field_ref("nope"))).status()),
            ErrorKind::kInvalidArgument);
}

TEST_F(Deleting, TakesAListOfAHundredThousand) {
  Table table = AddFragment(50);
  std::string list = "0";
  for (int id = 2; id < 200'000; id += 2) list += "," + std::to_string(id);
  EXPECT_EQ(Must(Delete(table, "__global_attrs__.id IN (" + list + ")")).rows_deleted, 25);
  EXPECT_EQ(IdsOf(table).front(), 1);
}

}  // namespace
}  // namespace lance_nd
