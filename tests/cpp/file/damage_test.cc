#include <fstream>
#include <random>

#include "file/file_reader.h"
#include "file/file_writer.h"
#include "testing.h"

namespace lance_nd::file {
namespace {

constexpr int64_t kRows = 6;

// Two columns of lists, of which the first has two pages, and a third that the file does not use.
class DamageTest : public ::testing::Test {
 protected:
  void WriteFile(int64_t values_per_row) {
    FileWriter writer(Must(store_->Create("file")), 2, 1 << 20);
    std::mt19937 random(1);
    std::vector<FileWriter::Column*> columns;
    for (int column = 0; column < 3; ++column) {
      columns.push_back(Must(writer.AddColumn(path_)));
      for (int64_t row = 0; row < kRows; ++row) {
        LeafData& data = columns.back()->pending();
        data.AppendRows(shape_, 0, 1);
        AppendRun(data.runs, 0, 0, values_per_row - 1);
        for (int64_t i = 0; i < values_per_row; ++i) data.values.data().Put<uint32_t>(random());
        if (column == 0 && row == 1) Must(writer.Flush(*columns.back()));
      }
    }
    columns.pop_back();
    size_ = Must(writer.Finish({.fields = {field_, field_}}, columns, kRows));
  }

  void Flip(int64_t bit) {
    std::fstream file(dir_ / "file", std::ios::in | std::ios::out | std::ios::binary);
    const int byte = file.seekg(bit / 8).get();
    file.seekp(bit / 8).put(static_cast<char>(byte ^ (1 << bit % 8)));
  }

  Result<std::string> ReadRow(const FileReader& reader, int32_t column, int64_t row) {
    ARROW_ASSIGN_OR_RAISE(const ColumnPages pages, reader.Pages(column, kRows));
    LeafData data(shape_);
    ARROW_RETURN_NOT_OK(reader.ReadRows(pages, shape_, Ranges{{row, row + 1}}, data));
    return std::string(AsText(data.values.data().span()));
  }

  // Each flip must be noticed, rows outside the reported page must read, and none may read wrong.
  void FlipBits(int64_t step) {
    std::vector<std::string> sound;
    sound.reserve(2 * kRows);
    const auto first = Must(FileReader::Open(*store_, "file", size_));
    ASSERT_TRUE(first->is_sealed());
    Must(first->CheckEveryByte([](int32_t, Range, const Status&) { ADD_FAILURE(); }));
    for (int64_t cell = 0; cell < 2 * kRows; ++cell) {
      sound.push_back(Must(ReadRow(*first, cell / kRows, cell % kRows)));
    }
    for (int64_t bit = 0; bit < 8 * size_; bit += step) {
      SCOPED_TRACE(bit);
      Flip(bit);
      if (const auto reader = FileReader::Open(*store_, "file", size_); reader.ok()) {
        ASSERT_TRUE((*reader)->is_sealed());
        Ranges lost;
        const Status rest =
            (*reader)->CheckEveryByte([&](int32_t column, Range rows, const Status&) {
              lost.push_back({column * kRows + rows.begin, column * kRows + rows.end});
            });
        ASSERT_EQ(lost.size(), rest.ok() ? 1 : 0);
        ASSERT_TRUE(rest.ok() || Fails(rest, ErrorKind::kCorrupt, "no row is affected"));
        for (int64_t cell = 0; cell < 2 * kRows; ++cell) {
          const auto row = ReadRow(**reader, cell / kRows, cell % kRows);
          ASSERT_TRUE(row.ok() ? *row == sound[cell] : Contains(lost, cell));
        }
      } else {
        ASSERT_TRUE(Fails(reader, ErrorKind::kCorrupt, "file"));
      }
      Flip(bit);
    }
  }

  TempDir dir_;
  std::shared_ptr<store::Store> store_ = Must(store::OpenStore(dir_.path()));
  Field field_{.name = "a", .id = 0, .type = "list", .children = {{"item", 1, "uint32"}}};
  std::vector<const Field*> path_ = {&field_, field_.children.data()};
  LeafShape shape_ = Must(LeafShape::Of(path_));
  int64_t size_ = 0;
};

TEST_F(DamageTest, EveryFlippedBitIsNoticed) {
  WriteFile(3);
  FlipBits(1);
}

TEST_F(DamageTest, ReadsOfSingleChunksNoticeFlips) {
  WriteFile(10'000);
  FlipBits(19'997);
}

TEST_F(DamageTest, OtherColumnsCanBeSalvagedFromDamagedMetadata) {
  WriteFile(3);
  const std::string sound = Must(ReadRow(*Must(FileReader::Open(*store_, "file")), 0, 4));
  Flip(8 * (size_ - 80));  // The size of the last column's metadata.
  EXPECT_TRUE(Fails(FileReader::Open(*store_, "file"), ErrorKind::kCorrupt, "checksum"));
  const auto reader = Must(FileReader::Open(*store_, "file", size_, 0, SealUse::kIgnore));
  EXPECT_EQ(Must(ReadRow(*reader, 0, 4)), sound);
}

TEST_F(DamageTest, TheSizeMustBeThatOfTheManifest) {
  WriteFile(3);
  EXPECT_TRUE(
      Fails(FileReader::Open(*store_, "file", size_ + 1), ErrorKind::kCorrupt, "should have"));
}

}  // namespace
}  // namespace lance_nd::file
