#include <random>

#include "file/file_reader.h"
#include "file/file_writer.h"
#include "testing.h"

namespace lance_nd::file {
namespace {

constexpr int64_t kCursorRows = 600;

// A column of three pages, whose rows are null, short, or longer than a chunk. The parameter is how
// many different values they have, which decides whether a page has a dictionary.
class CursorTest : public ::testing::TestWithParam<uint32_t> {
 protected:
  void AppendRow(int64_t row, LeafData& data) const {
    std::mt19937 random(row);
    if (random() % 5 == 0) return data.AppendRows(shape_, shape_.absent_def(), 1);
    const uint32_t length = 1 + random() % (row % 50 == 0 ? 50'000 : 400);
    for (uint32_t i = 0; i < length; ++i) {
      const bool is_null = row % 3 == 0 && random() % 10 == 0;
      AppendRun(data.runs, i == 0 ? 1 : 0, is_null ? 1 : 0, 1);
      if (!is_null) data.values.data().Put<uint32_t>(random() % GetParam() * 2'654'435'761U);
    }
    ++data.rows;
  }

  void SetUp() override {
    FileWriter writer(Must(store_->Create("file")), 2, 1 << 26);
    FileWriter::Column* column = Must(writer.AddColumn(path_));
    for (int64_t row = 0; row < kCursorRows; ++row) {
      AppendRow(row, column->pending());
      if (row == 200 || row == 400) Must(writer.Flush(*column));
    }
    const std::vector columns = {column};
    Must(writer.Finish({.fields = {field_}}, columns, kCursorRows));
    reader_ = Must(FileReader::Open(*store_, "file"));
    pages_ = Must(reader_->Pages(0, kCursorRows));
  }

  void ExpectRows(const Ranges& rows, PageCursor& cursor) const {
    LeafData expected(shape_);
    for (const Range& range : rows) {
      for (int64_t row = range.begin; row < range.end; ++row) AppendRow(row, expected);
    }
    LeafData found(shape_);
    Must(reader_->ReadRows(pages_, shape_, rows, found, nullptr, &cursor));
    EXPECT_EQ(found.rows, expected.rows);
    EXPECT_TRUE(found.runs == expected.runs);
    EXPECT_TRUE(AsText(found.values.data().span()) == AsText(expected.values.data().span()));
  }

  TempDir dir_;
  std::shared_ptr<store::Store> store_ = Must(store::OpenStore(dir_.path()));
  Field field_{.name = "a", .id = 0, .type = "list", .children = {{"item", 1, "uint32"}}};
  std::vector<const Field*> path_ = {&field_, field_.children.data()};
  LeafShape shape_ = Must(LeafShape::Of(path_));
  std::shared_ptr<const FileReader> reader_;
  ColumnPages pages_;
};

TEST_P(CursorTest, ReadsGoOnSkipAndGoBack) {
  std::mt19937 random(1);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
  PageCursor cursor;
  for (int64_t next = 0; next < kCursorRows - 20;) {
    SCOPED_TRACE(next);
    Ranges rows;
    Extend(rows, {next, next + 1 + below(5)});
    const int64_t second = rows[0].end + below(3);
    Extend(rows, {second, second + below(5)});
    ExpectRows(rows, cursor);
    next = std::max<int64_t>(rows.back().end + (below(2) == 0 ? 0 : below(11) - 6), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Values, CursorTest, ::testing::Values(1, 1000, UINT32_MAX));

}  // namespace
}  // namespace lance_nd::file
