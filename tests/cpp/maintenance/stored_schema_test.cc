#include "lance_nd/maintenance.h"
#include "lance_nd/query.h"
#include "read/table.h"
#include "rows.h"
#include "table/versions/history.h"

namespace lance_nd {
namespace {

class StoredSchema : public ::testing::Test {
 protected:
  static Dataset RowWith(int id, const std::string& name) {
    return Row(id, {{name, {"x"}, {3}, Noise(3, id)}});
  }

  static const table::SharedSchema& SchemaOf(const Table& table) {
    return TableAccess::SnapshotOf(table)->manifest().schema;
  }

  Table Append(const Dataset& row) const {
    Writer writer = Must(Writer::Open(uri_, {.mode = WriteMode::kAppend}));
    EXPECT_TRUE(writer.Write(row).ok());
    return Must(writer.Finish());
  }

  // The next version has a sound checksum, whatever its schema is.
  Result<Table> OpenWith(table::SharedSchema schema) const {
    store::Store& store = read::SnapshotOf(first_)->store();
    table::Manifest next = read::SnapshotOf(first_)->manifest();
    next.schema = std::move(schema);
    const std::string name = Must(table::History::List(store)).ManifestName(++next.version);
    EXPECT_TRUE(Must(store.PutIfAbsent(name, table::SerializeManifest(next).span())));
    return Table::Open(uri_);
  }

  static void ExpectEachUseToFail(Table table, ErrorKind kind, std::string_view text) {
    for (const Status& status :
         {table.schema().status(), Scanner::Open(table, {}).status(), Info(table).status(),
          Query(table, {.select = {"v"}}).status(), Delete(table, "true").status(),
          Compact(table, {}).status(), CleanupOldVersions(table, CleanupOptions()).status()}) {
      EXPECT_EQ(KindOf(status), kind);
      EXPECT_NE(status.message().find(text), std::string::npos) << status.message();
    }
  }

  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
  Table first_ = Write(uri_, {RowWith(0, "v")});
};

TEST_F(StoredSchema, IsNotParsedToOpenOrCountATable) {
  const Table table = Must(Table::Open(uri_));
  EXPECT_EQ(Must(CountRows(table, {})), 1);
  EXPECT_FALSE(table.is_raw());
  EXPECT_TRUE(SchemaOf(table).WithMetadata().fields.empty());
  EXPECT_EQ(table.variables(), std::vector<std::string>{"v"});
  EXPECT_EQ(SchemaOf(table).WithMetadata(), *SchemaOf(first_));
}

TEST_F(StoredSchema, IsWrittenBackAsItCameUntilItChanges) {
  EXPECT_NE(SchemaOf(Append(RowWith(1, "v"))).stored_fields(), nullptr);
  EXPECT_EQ(*SchemaOf(Must(Table::Open(uri_))), *SchemaOf(first_));
  EXPECT_EQ(SchemaOf(Append(RowWith(2, "w"))).stored_fields(), nullptr);
  EXPECT_EQ(Must(Table::Open(uri_)).variables(), (std::vector<std::string>{"v", "w"}));
}

TEST_F(StoredSchema, ThatCannotBeParsedFailsEachUseAndNamesItsVersion) {
  const auto broken = table::SharedSchema::Stored("\x0A\x01\x12", SchemaOf(first_)->metadata);
  ExpectEachUseToFail(Must(OpenWith(broken)), ErrorKind::kCorrupt, "(version 2)");
}

TEST_F(StoredSchema, InAnotherLayoutFailsEachUse) {
  auto schema = std::make_shared<file::Schema>(*SchemaOf(first_));
  std::ranges::find(schema->fields, "v", &file::Field::name)->children.pop_back();
  ExpectEachUseToFail(Must(OpenWith(schema)), ErrorKind::kInvalidTable, "the column 'v'");
}

TEST_F(StoredSchema, OfAnotherFormatDoesNotOpen) {
  auto schema = std::make_shared<file::Schema>(*SchemaOf(first_));
  proto::Set(schema->metadata, "lance_nd:format", "2");
  EXPECT_EQ(KindOf(OpenWith(schema).status()), ErrorKind::kInvalidTable);
}

}  // namespace
}  // namespace lance_nd
