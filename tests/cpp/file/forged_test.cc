#include <arrow/type.h>

#include "base/memory.h"
#include "file/arrow_bridge.h"
#include "file/file_reader.h"
#include "file/file_writer.h"
#include "store/memory_store.h"
#include "testing.h"

namespace lance_nd::file {
namespace {

// Pages whose checksums are right, or missing, and whose content is not.
class ForgedPage : public ::testing::TestWithParam<const char*> {
 protected:
  ~ForgedPage() override { LowerMemoryCeiling(INT64_MAX); }

  // With a value for each level that has one. `rows` is what the page declares.
  void Write(const std::vector<file::Run>& runs, int64_t rows) {
    const std::string_view layout = GetParam();
    proto::Set(field_.metadata, kStructuralEncodingKey, layout);
    LeafData data(shape_);
    for (file::Run run : runs) {
      if (layout == "nulls" && run.def == 0) run.def = 1;
      data.runs.push_back(run);
      for (uint32_t i = 0; run.def == 0 && i < run.count; ++i) data.values.data().Put(i);
      if (run.rep == 1) data.rows += run.count;
    }
    std::vector<EncodedPage> pages;
    Must(EncodePages(Must(PageFormat::Of(path_, 2)), data, pages));
    pages.at(0).rows = rows;
    FileWriter writer(Must(store_->Create("file")), 2, 1 << 20);
    const std::array columns = {Must(writer.AddColumn(path_))};
    Must(writer.AppendPage(*columns[0], rows, 0, [&] { return std::move(pages[0]); }));
    Must(writer.Finish({}, columns, rows));
    reader_ = Must(FileReader::Open(*store_, "file"));
    pages_ = Must(reader_->Pages(0, rows));
  }

  Status ReadFirstRow() {
    LeafData data(shape_);
    ARROW_RETURN_NOT_OK(reader_->ReadRows(pages_, shape_, Ranges{{0, 1}}, data));
    const std::array slots = {LeafSlot{&shape_, &data}};
    return Assemble(arrow::list(arrow::uint32()), 0, 1, slots).status();
  }

  Status ReadElement(int64_t row, int64_t element) {
    LeafData data(shape_);
    return reader_->ReadElements(pages_, shape_, row, Ranges{{element, element + 1}}, data);
  }

  std::shared_ptr<store::Store> store_ = store::MakeMemoryStore([] { return TimePoint(); });
  Field field_{.name = "a", .id = 0, .type = "list", .children = {{"item", 1, "uint32"}}};
  std::vector<const Field*> path_ = {&field_, field_.children.data()};
  LeafShape shape_ = Must(LeafShape::Of(path_));
  std::shared_ptr<const FileReader> reader_;
  ColumnPages pages_;
};

INSTANTIATE_TEST_SUITE_P(Layouts, ForgedPage, ::testing::Values("miniblock", "fullzip", "nulls"));

TEST_P(ForgedPage, ElementsEndWithTheirRow) {
  Write({{1, 0, 1}, {0, 0, 9'999}, {1, 0, 2}, {0, 0, 9'999}}, 3);
  Must(ReadFirstRow());
  Must(ReadElement(0, 9'999));
  Must(ReadElement(1, 0));
  for (const auto& [row, element] : {std::pair(0, 10'000), {0, 19'000}, {1, 1}, {2, 10'000}}) {
    EXPECT_TRUE(Fails(ReadElement(row, element), ErrorKind::kCorrupt, "cut short"));
  }
}

TEST_P(ForgedPage, ItMustStartWithARow) {
  Write({{0, 0, 2}, {1, 0, 1}}, 1);
  EXPECT_TRUE(Fails(ReadFirstRow(), ErrorKind::kCorrupt, "does not fit"));
}

TEST_P(ForgedPage, ItMustNotHaveMoreRowsThanItDeclares) {
  Write({{1, 0, 3}}, 2);
  EXPECT_TRUE(Fails(ReadFirstRow(), ErrorKind::kCorrupt, "page does not"));
}

TEST_P(ForgedPage, ANullListHasNoItems) {
  Write({{1, shape_.absent_def(), 1}, {0, 0, 2}}, 1);
  EXPECT_TRUE(Fails(ReadFirstRow(), ErrorKind::kCorrupt, "null or empty"));
}

TEST_P(ForgedPage, ARowThatMemoryCannotHoldIsAnError) {
  Write({{1, 0, 1}, {0, 1, 5 << 20}}, 1);
  LowerMemoryCeiling(16 << 20);
  EXPECT_TRUE(Fails(ReadFirstRow(), ErrorKind::kOther, "this process can have 16.0 MiB"));
}

TEST(ForgedText, EachValueMustBeUtf8) {
  const Field field{.name = "a", .type = "string"};
  const LeafShape shape = Must(LeafShape::Of(std::array{&field}));
  const auto assemble = [&](std::string_view first, std::string_view second, const auto& type) {
    LeafData data(shape);
    data.AppendRows(shape, 0, 2);
    data.values.Append(AsBytes(first));
    data.values.Append(AsBytes(second));
    return Assemble(type, 0, 2, std::array{LeafSlot{&shape, &data}});
  };
  Must(assemble("é", "a", arrow::utf8()));
  Must(assemble("\xC3", "\xA9", arrow::binary()));
  EXPECT_TRUE(Fails(assemble("\xC3", "\xA9", arrow::utf8()), ErrorKind::kCorrupt, "not UTF-8"));
}

struct ListedField {
  int32_t id;
  int32_t parent;
  std::string name = "a";
};

Result<std::vector<Field>> ParseListed(const std::vector<ListedField>& fields) {
  std::vector<std::string> messages;
  for (const auto& [id, parent, name] : fields) {
    proto::Writer message(messages.emplace_back());
    message.add_string(2, name);
    message.add_int32(3, id);
    message.add_int32(4, parent);
  }
  return ParseFields({messages.begin(), messages.end()});
}

TEST(ForgedSchema, ManyFieldsMayComeLevelByLevel) {
  constexpr int32_t kColumns = 100'000;
  std::vector<ListedField> listed;
  listed.reserve(size_t{3} * kColumns);
  for (int32_t id = 0; id < 3 * kColumns; ++id) listed.push_back({id, std::max(id - kColumns, -1)});
  const std::vector<Field> fields = Must(ParseListed(listed));
  ASSERT_EQ(fields.size(), kColumns);
  for (const Field& field : fields) {
    ASSERT_EQ(field.children.at(0).children.at(0).id, field.id + 2 * kColumns);
  }
}

TEST(ForgedSchema, IdsAndNamesMustMakeSense) {
  EXPECT_TRUE(Fails(ParseListed({{0, 0}}), ErrorKind::kCorrupt, "no parent"));
  EXPECT_TRUE(Fails(ParseListed({{0, -1}, {0, 0}}), ErrorKind::kCorrupt, "two fields"));
  EXPECT_TRUE(Fails(ParseListed({{0, -1}, {0, 0}, {1, -1}, {2, 0}}), ErrorKind::kCorrupt, ""));
  EXPECT_TRUE(Fails(ParseListed({{-1, -1}}), ErrorKind::kCorrupt, "negative id"));
  EXPECT_TRUE(Fails(ParseListed({{0, -1, "\xFF"}}), ErrorKind::kCorrupt, "not UTF-8"));
}

}  // namespace
}  // namespace lance_nd::file
