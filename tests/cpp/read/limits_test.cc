#include "base/limits.h"

#include <arrow/type.h>

#include "model/columns.h"
#include "read/table.h"
#include "rows.h"
#include "table/commit/commit.h"
#include "table/row_weights.h"

namespace lance_nd {
namespace {

using table::Manifest;

class Limits : public ::testing::Test {
 protected:
  // Commits a changed copy of the manifest, as any operation does.
  Status CommitChanged(const std::function<void(Manifest&, file::Schema&)>& change) {
    const table::Environment& environment = read::SnapshotOf(table_)->environment();
    table::NewFiles files(environment);
    const auto propose =
        [&](const table::SnapshotPointer& latest) -> Result<std::optional<table::Proposal>> {
      Manifest next = latest->manifest();
      const auto schema = std::make_shared<file::Schema>(*next.schema);
      next.schema = schema;
      change(next, *schema);
      return table::Proposal{next, table::Transaction::Merge(next)};
    };
    return table::Commit(files, {}, propose).status();
  }

  Result<Manifest> Reparsed(const std::function<void(Manifest&)>& change) const {
    Manifest manifest = read::SnapshotOf(table_)->manifest();
    change(manifest);
    return table::ParseManifest(table::SerializeManifest(manifest).span());
  }

  TempDir dir_;
  Table table_ = Write(dir_ / "t", {Row(0, {Vector("v", Noise(3, 0))})});
};

TEST_F(Limits, NoCommitWritesWhatReadersRefuse) {
  const auto files = FilesIn(dir_ / "t");
  const auto many_rows = [](Manifest& next, file::Schema&) {
    next.fragments[0].physical_rows = limits::kFragmentRows + 1;
  };
  EXPECT_TRUE(Fails(CommitChanged(many_rows), ErrorKind::kInvalidArgument, "16777217 rows"));
  const auto deep = [](Manifest&, file::Schema& schema) {
    file::Field* field = &schema.fields.emplace_back();
    for (int depth = 0; depth < limits::kNesting; ++depth) field = &field->children.emplace_back();
  };
  EXPECT_TRUE(Fails(CommitChanged(deep), ErrorKind::kInvalidArgument, "32 levels deep"));
  const auto wide = [](Manifest&, file::Schema& schema) {
    schema.fields.resize(limits::kFields + 1);
  };
  EXPECT_TRUE(Fails(CommitChanged(wide), ErrorKind::kInvalidArgument, "limit is 2000000"));
  EXPECT_EQ(FilesIn(dir_ / "t"), files);
}

TEST_F(Limits, AManifestEndsAt2GiB) {
  const Manifest& manifest = read::SnapshotOf(table_)->manifest();
  Must(CheckLimits(manifest, (size_t{1} << 31) - 1));
  EXPECT_TRUE(Fails(CheckLimits(manifest, size_t{1} << 31), ErrorKind::kInvalidArgument, "2 GiB"));
}

TEST_F(Limits, TheFragmentsOfAManifestMustMakeSenseTogether) {
  const auto twice = [](Manifest& next) { next.fragments.push_back(next.fragments[0]); };
  EXPECT_TRUE(Fails(Reparsed(twice), ErrorKind::kCorrupt, "two fragments have the id 0"));
  const auto vast = [](Manifest& next) { next.fragments[0].files[0].size = INT64_MAX; };
  EXPECT_TRUE(Fails(Reparsed(vast), ErrorKind::kCorrupt, "impossible size"));
  EXPECT_EQ(Must(Reparsed([](Manifest& next) { next.fragments[0].id = 7; })).NewFragmentId(), 8);
  const auto last_id = [](Manifest& next) { next.fragments[0].id = UINT64_MAX; };
  EXPECT_TRUE(Fails(Reparsed(last_id), ErrorKind::kCorrupt, "impossible id"));
  Manifest spent = Must(Reparsed([](Manifest& next) { next.max_fragment_id = UINT64_MAX; }));
  spent.NewFragmentId();
  EXPECT_TRUE(Fails(CheckLimits(spent, 0), ErrorKind::kInvalidArgument, "no fragment ids"));
}

TEST_F(Limits, AVariableThatLostItsSizesDoesNotPassForAbsent) {
  Must(CommitChanged([](Manifest&, file::Schema& schema) {
    model::FindChild(schema.fields[0], model::kDimSizes)->children[0].id = 99;
  }));
  Must(table_.Refresh());
  EXPECT_TRUE(Fails(Must(Scanner::Open(table_)).Next(), ErrorKind::kCorrupt, "lack their dim"));
}

TEST_F(Limits, WideningLeavesAFragmentThatHasNoColumnLeftItsFile) {
  Append(dir_ / "t", {Row(1, {Vector("v", Noise(3, 1))})});
  Must(CommitChanged([](Manifest& next, file::Schema&) {
    for (int32_t& id : next.fragments[0].files[0].fields) id += 100;
  }));
  Must(table_.Refresh());
  Must(Widen(table_, "v", arrow::float64()));
  EXPECT_EQ(ReadAll(Must(Table::Open(dir_ / "t"))).size(), 2);
}

TEST_F(Limits, APlainTypeWithMembersIsDamage) {
  const file::Field text{"text", 1, "string", true, {}, {{"member", 2, "struct"}}};
  const file::Field column{"column", 0, "struct", true, {}, {text}};
  EXPECT_TRUE(Fails(file::ToArrow(column), ErrorKind::kCorrupt, "'string' has no members"));
}

TEST_F(Limits, NoStatsAreWrittenToAColumnOfAnotherType) {
  Must(CommitChanged([](Manifest&, file::Schema& schema) {
    schema.fields.push_back(
        {"__stats__:v", 90, "struct", true, {}, {{"min", 91, "double"}, {"max", 92, "double"}}});
  }));
  Writer writer = Must(Writer::Open(dir_ / "t", {.mode = WriteMode::kAppend}));
  Must(writer.Write(Row(1, {Vector("v", Noise(3, 1))})));
  const Table table = Must(writer.Finish());
  const file::Field* stats = read::SnapshotOf(table)->FindColumn("__stats__:v");
  EXPECT_TRUE(stats == nullptr || stats->children[0].type == "float");
}

TEST_F(Limits, TheMemoryColumnMustBeOfItsType) {
  Must(CommitChanged([](Manifest&, file::Schema& schema) {
    std::ranges::find(schema.fields, model::kMemoryColumn, &file::Field::name)->type = "struct";
  }));
  Must(table_.Refresh());
  EXPECT_TRUE(
      Fails(table_.schema().status(), ErrorKind::kInvalidTable, "'__stats__memory' is not of"));
}

TEST_F(Limits, AWriterRefusesATypeOfAnyDepthAndGoesOn) {
  Writer writer = Must(Writer::Open(table_, {.mode = WriteMode::kAppend}));
  auto type = arrow::int8();
  for (int depth = 0; depth < 200; ++depth) type = arrow::list(type);
  const Variable deep = Vector("deep", Must(arrow::MakeEmptyArray(type)));
  EXPECT_TRUE(
      Fails(writer.Write(Row(1, {deep})), ErrorKind::kInvalidArgument, "nests more than 30"));
  Must(writer.Write(Row(2)));
  EXPECT_EQ(IdsOf(Must(writer.Finish())), (Ids{0, 2}));
}

TEST(RowWeights, BatchesEndAtEitherLimitAndAHeavyRowStandsAlone) {
  table::RowWeights weights(int64_t{1} << 40);
  weights.Add({0, 10}, 300);
  weights.Add({5, 6}, 1000);
  const std::vector<Ranges> expected = {{{0, 4}},          {{4, 5}},   {{5, 6}},
                                        {{6, 7}, {8, 13}}, {{13, 19}}, {{19, 20}}};
  EXPECT_EQ(weights.Batches(Ranges{{0, 7}, {8, 20}}, 6, 100), expected);
}

}  // namespace
}  // namespace lance_nd
