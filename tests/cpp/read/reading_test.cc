#include <cmath>
#include <fstream>

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/tasks.h"
#include "hooked_store.h"
#include "lance_nd/query.h"
#include "lance_nd/stack.h"
#include "read/table.h"
#include "rows.h"

namespace lance_nd {
namespace {

class Reading : public ::testing::Test {
 protected:
  Table OpenCounting() {
    store_ = std::make_shared<HookedStore>(uri_);
    return Must(read::OpenTable({store_}));
  }

  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
  std::shared_ptr<HookedStore> store_;
};

std::shared_ptr<arrow::Array> RoundedField(int64_t count, int seed) {
  std::vector<float> values(count);
  std::mt19937 random(seed);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(std::round(1500 * std::sin(1e-3 * i)) + random() % 64) / 100;
  }
  return arrow::MakeArray(arrow::ArrayData::Make(
      arrow::float32(), count, {nullptr, arrow::Buffer::FromVector(std::move(values))}, 0));
}

TEST_F(Reading, ProjectsFiltersAndLimits) {
  std::vector<Dataset> rows;
  rows.reserve(9);
  for (int id = 0; id < 9; ++id)
    rows.push_back(Row(id, {Vector(id % 2 == 0 ? "even" : "odd", Noise(3, id))}));
  const Table table = Write(uri_, rows, {.target_fragment_bytes = 1});
  const auto found =
      ReadAll(table, {.filter = "__global_attrs__.id > 2", .project = {{"odd"}}, .limit = 3});
  EXPECT_EQ(Describe(found), Describe({rows[3], Row(4), rows[5]}));
  EXPECT_EQ(Describe(ReadAll(table, {.project = std::vector<std::string>(), .limit = 1})),
            Describe(std::vector{Row(0)}));
  EXPECT_TRUE(ReadAll(table, {.limit = 0}).empty());
  EXPECT_EQ(Must(CountRows(table, {.filter = "even IS NULL"})), 4);
  for (const char* name : {"nope", "even.values", "__global_attrs__"}) {
    EXPECT_TRUE(
        Fails(Scanner::Open(table, {.project = {{name}}}), ErrorKind::kInvalidArgument, name));
  }
}

TEST_F(Reading, ArraysAreReadOnlyForRowsThatPass) {
  std::vector<Dataset> rows;
  rows.reserve(20);
  for (int id = 0; id < 20; ++id) rows.push_back(Row(id, {Vector("v", Noise(100000, id))}));
  Write(uri_, rows);
  const Table table = OpenCounting();
  EXPECT_EQ(IdsOf(table, "__global_attrs__.id = 7"), Ids{7});
  EXPECT_LT(store_->bytes_read, 450'000);
  store_->bytes_read = 0;
  EXPECT_EQ(ReadAll(table, {.values = false})[3].variables[0].shape, std::vector<int64_t>{100000});
  EXPECT_LT(store_->bytes_read, 50'000);
}

TEST_F(Reading, SlicesEqualThoseOfTheWholeArray) {
  std::mt19937 random(1);
  const auto nested = arrow::list(arrow::int8());
  const auto repeated = [](const std::shared_ptr<arrow::Array>& part, int times) {
    return Must(arrow::Concatenate(arrow::ArrayVector(times, part)));
  };
  const std::vector<std::function<std::shared_ptr<arrow::Array>(int)>> kinds = {
      [](int count) { return Noise(count, count); },
      [](int count) { return RoundedField(count, count); },
      [&](int count) {
        return repeated(Array(arrow::utf8(), R"(["a", null, "", "bc", "d"])"), count / 5);
      },
      [&](int count) { return Must(arrow::MakeArrayOfNull(arrow::int16(), count)); },
      [&](int count) {
        return repeated(Array(nested, "[[1], [], null, [2, null], [3]]"), count / 5);
      }};
  for (const auto& make : kinds) {
    // Short rows share pages and chunks; long ones have their own.
    std::vector<Dataset> rows;
    for (const int64_t height : {2, 90, 0, 1, 600, 170, 3}) {
      rows.push_back(height == 0 ? Row(0)
                                 : Row(0, {{"v", {"y", "x"}, {height, 200}, make(height * 200)}}));
    }
    const Table table = Write(uri_, rows, {.mode = WriteMode::kOverwrite});
    for (int trial = 0; trial < 40; ++trial) {
      const RowAddress address{0, static_cast<int64_t>(random() % rows.size())};
      if (rows[address.row].variables.empty()) continue;
      const Variable& whole = rows[address.row].variables[0];
      std::vector<Slice> slices;
      for (const int64_t size : whole.shape) {
        const int64_t start = random() % size;
        const int64_t step = 1 + random() % 2 * (random() % 40);
        slices.push_back(
            {start,
             static_cast<int64_t>(random() % std::min<int64_t>(30, (size - 1 - start) / step + 2)),
             step});
      }
      arrow::ArrayVector expected = {whole.values->Slice(0, 0)};
      for (int64_t y = 0; y < slices[0].count; ++y) {
        for (int64_t x = 0; x < slices[1].count; ++x) {
          expected.push_back(whole.values->Slice(
              (slices[0].start + y * slices[0].step) * 200 + slices[1].start + x * slices[1].step,
              1));
        }
      }
      const auto found = Must(ReadSlices(table, {&address, 1}, "v", slices));
      ASSERT_TRUE(found[0]->Equals(Must(arrow::Concatenate(expected))))
          << whole.values->type()->ToString() << " row " << address.row;
    }
  }
}

TEST_F(Reading, AStackGivesNanForNullFloatsAndDeclinesNullIntegers) {
  // More fragments than a stack keeps open, and one whose rows share a page.
  const auto row = [](int id, const std::string& values) {
    return Row(id, {Vector("f", Array(arrow::float64(), values)),
                    Vector("i", Array(arrow::int64(), values))});
  };
  constexpr int kRows = 132;
  std::vector<Dataset> rows;
  rows.reserve(kRows);
  for (int id = 0; id < kRows - 2; ++id) rows.push_back(row(id, fmt::format("[0, {}, 7]", id)));
  Write(uri_, rows, {.target_fragment_bytes = 1});
  const Table table = Append(uri_, {row(130, "[0, 130, null, 9]"), row(131, "[null, 131, 7]")});
  const std::vector<Slice> slices = {{1, 2}};
  std::vector<double> found(2 * kRows);
  const std::span out(reinterpret_cast<uint8_t*>(found.data()), 8 * found.size());

  const auto floats = Must(Stack::Open(table, "f", {}));
  EXPECT_EQ(floats.shapes(), (std::vector<std::vector<int64_t>>{{3}, {4}}));
  ASSERT_TRUE(Must(floats.ReadInto(slices, out, {})));
  for (int id = 0; id < kRows; ++id) {
    EXPECT_EQ(found[2 * id], id);
    EXPECT_TRUE(id == 130 ? std::isnan(found[2 * id + 1]) : found[2 * id + 1] == 7);
  }
  EXPECT_TRUE(
      Fails(floats.ReadInto(slices, out.first(8), {}), ErrorKind::kInvalidArgument, "bytes"));
  EXPECT_FALSE(Must(Must(Stack::Open(table, "i", {})).ReadInto(slices, out, {})));
  EXPECT_FALSE(Must(Stack::Open(Append(uri_, {Row(132)}), "f", {})).is_uniform());
}

TEST_F(Reading, OnePointReadsLittleOfALongArray) {
  constexpr int64_t kSide = 1024;
  for (const auto& values : {Noise(kSide * kSide, 1), RoundedField(kSide * kSide, 1)}) {
    const Dataset row = Row(0, {{"v", {"y", "x"}, {kSide, kSide}, values}});
    Write(uri_, {row, row, row, row}, {.mode = WriteMode::kOverwrite});
    const Table table = OpenCounting();
    const std::vector<RowAddress> all = {{0, 0}, {0, 1}, {0, 2}, {0, 3}};
    const auto points = Must(ReadSlices(table, all, "v", std::vector<Slice>{{700, 1}, {300, 1}}));
    EXPECT_TRUE(points[3]->Equals(values->Slice(700 * kSide + 300, 1)));
    constexpr int64_t kBytesOfValues = 4 * kSide * kSide * sizeof(float);
    EXPECT_LT(store_->bytes_read, kBytesOfValues / 80);
    EXPECT_TRUE(Fails(ReadSlices(table, all, "v", std::vector<Slice>{{1000, 25}, {0, 1}}),
                      ErrorKind::kInvalidArgument, "does not fit the shape (1024, 1024)"));
  }
}

TEST_F(Reading, DamageIsReportedAndNeverReturned) {
  std::vector<Dataset> rows;
  rows.reserve(5);
  for (int id = 0; id < 5; ++id) {
    rows.push_back(Row(id, {Vector("v", id == 2 ? RoundedField(70000, id) : Noise(200, id),
                                   {{"units", arrow::MakeScalar("K")}})}));
  }
  Write(uri_, rows);
  const auto expected = Describe(rows);
  std::mt19937 random(1);
  int reported = 0;
  for (const std::string& name : FilesIn(uri_)) {
    if (name.ends_with(".txn")) continue;
    std::fstream file(uri_ + "/" + name, std::ios::in | std::ios::out | std::ios::binary);
    const auto size = static_cast<int64_t>(std::filesystem::file_size(uri_ + "/" + name));
    for (int trial = 0; trial < 200; ++trial) {
      // Half of the flips go to the metadata at the end.
      const int64_t position =
          size - 1 - random() % (trial % 2 == 0 ? size : std::min<int64_t>(size, 2000));
      const auto flip = [&, bit = 1 << random() % 8] {
        const int byte = file.seekg(position).get();
        file.seekp(position).put(static_cast<char>(byte ^ bit)).flush();
      };
      flip();
      try {
        EXPECT_EQ(Describe(ReadAll(Must(Table::Open(uri_)))), expected)
            << name << " at " << position;
      } catch (const std::runtime_error& error) {
        EXPECT_NE(std::string_view(error.what()).find(name), std::string_view::npos)
            << error.what();
        ++reported;
      }
      flip();
    }
  }
  EXPECT_GT(reported, 300);
}

}  // namespace
}  // namespace lance_nd
