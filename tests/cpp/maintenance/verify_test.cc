#include "lance_nd/verify.h"

#include "maintenance/fixture.h"
#include "read/table.h"

namespace lance_nd {
namespace {

using Names = std::vector<std::string>;

class Verifying : public MaintenanceTest {
 protected:
  Table AddFiles(int64_t count, int64_t values) {
    std::vector<Dataset> rows(count);
    std::ranges::generate(rows, [&] {
      const int64_t id = next_id_++;
      return FileRow(id, {Vector("v", Noise(values, id)),
                          Vector("flag", Array(arrow::utf8(), R"(["a", null, "b"])"))});
    });
    const auto mode = next_id_ == count ? WriteMode::kCreate : WriteMode::kAppend;
    return Write(uri_, rows, {.mode = mode, .stats = true});
  }

  void Flip(const std::string& name, int64_t bit) const {
    std::fstream file(uri_ + "/" + name, std::ios::in | std::ios::out | std::ios::binary);
    const auto byte = static_cast<char>(file.seekg(bit / 8).get() ^ (1 << (bit % 8)));
    file.seekp(bit / 8).put(byte);
  }

  int64_t BitsIn(const std::string& name) const {
    return 8 * static_cast<int64_t>(std::filesystem::file_size(uri_ + "/" + name));
  }

  std::string DataFile(size_t fragment) {
    return read::SnapshotOf(Rival())->manifest().fragments[fragment].files[0].name();
  }

  Problem OnlyProblem(const VerifyOptions& options = {}) {
    const VerifyResult result = Must(Verify(uri_, options));
    EXPECT_EQ(result.problems.size(), 1);
    return result.problems.at(0);
  }
};

TEST_F(Verifying, CatchesAThousandFlipsInEachKindOfFile) {
  AddFiles(4, 300);
  Table table = AddFiles(1, 20);
  Must(Delete(table, "__global_attrs__.id = 1"));
  Must(CleanupOldVersions(table, std::chrono::seconds(0)));
  ASSERT_TRUE(Must(Verify(uri_)).ok());
  ASSERT_EQ(FilesIn(uri_).size(), 5);
  std::mt19937 random(1);
  for (const std::string& name : FilesIn(uri_)) {
    for (int flip = 0; flip < 1000; ++flip) {
      // The footer is small, but each of its bits means something else.
      const int64_t bit =
          BitsIn(name) - 1 - (flip < 320 ? flip : static_cast<int64_t>(random() % BitsIn(name)));
      Flip(name, bit);
      ASSERT_EQ(OnlyProblem().file, name) << bit;
      Flip(name, bit);
    }
  }
}

TEST_F(Verifying, NamesTheSourcesAndDropsJustTheDamagedRows) {
  AddFiles(2, 100);
  AddFiles(5, 100'000);
  AddFiles(1, 100);
  const std::string damaged = DataFile(1);
  Flip(damaged, BitsIn(damaged) / 2);
  const VerifyResult found = Must(Verify(uri_));
  EXPECT_EQ(found.newest_sound_version, 1);
  const Problem problem = OnlyProblem();
  EXPECT_EQ(problem.file, damaged);
  EXPECT_EQ(problem.versions, (std::vector<uint64_t>{2, 3}));
  ASSERT_EQ(problem.source_files.size(), 1);

  const VerifyResult repaired = Must(Verify(uri_, {.drop_damaged = true}));
  EXPECT_EQ(std::tuple(repaired.repaired, repaired.version, repaired.rows_dropped),
            std::tuple(true, uint64_t{4}, int64_t{1}));
  Ids left = Sequence(8);
  std::erase(left, std::stoi(problem.source_files[0].substr(4)));
  EXPECT_EQ(IdsOf(Rival()), left);
  EXPECT_TRUE(Must(Verify(uri_)).ok());
  EXPECT_EQ(OnlyProblem({.all_versions = true}).file, damaged);
}

TEST_F(Verifying, NamesTheSourcesOfAFileWhoseMetadataIsDamaged) {
  AddFiles(2, 100);
  Flip(DataFile(0), BitsIn(DataFile(0)) - 8 * 100);
  EXPECT_EQ(OnlyProblem().source_files, (Names{"/in/0.nc", "/in/1.nc"}));
}

TEST_F(Verifying, AMissingFileCostsItsFragment) {
  AddFiles(2, 10);
  Table table = AddFiles(3, 10);
  std::filesystem::remove(uri_ + "/" + DataFile(0));
  EXPECT_EQ(OnlyProblem().rows, 2);
  EXPECT_EQ(Must(Verify(table, {.drop_damaged = true})).newest_sound_version, std::nullopt);
  EXPECT_EQ(IdsOf(table), (Ids{2, 3, 4}));
}

TEST_F(Verifying, ARestoreGetsPastADamagedLatestManifest) {
  AddFiles(2, 10);
  AddFiles(1, 10);
  Flip("_versions/18446744073709551613.manifest", 200);
  EXPECT_EQ(KindOf(Table::Open(uri_).status()), ErrorKind::kCorrupt);
  EXPECT_EQ(Must(Verify(uri_)).newest_sound_version, 1);
  Table table = Must(Table::Open(uri_, 1U));
  EXPECT_EQ(Must(Restore(table, 1)).version, 3);
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
  EXPECT_EQ(Must(Verify(uri_)).newest_sound_version, 3);
  Must(CleanupOldVersions(table, std::chrono::seconds(0)));
  EXPECT_TRUE(Must(Verify(uri_, {.all_versions = true})).ok());
}

TEST_F(Verifying, ChecksTags) {
  Must(CreateTag(AddFiles(1, 1), "v1"));
  AddFiles(1, 1);
  const std::string name = "_refs/tags/v1.json";
  std::string tag = ContentOf(uri_ + "/" + name);
  std::ofstream(uri_ + "/" + name) << tag.replace(tag.find("\"version\":1"), 11, "\"version\":2");
  EXPECT_EQ(OnlyProblem().file, name);
  EXPECT_TRUE(Fails(Table::Open(uri_, "v1"), ErrorKind::kCorrupt, "checksum"));
}

// Files whose bytes are as they were written, under a manifest that says something else of them.
class VerifyingSense : public Verifying {
 protected:
  // Lets two leaves read each other's column.
  void Swap(const file::Field& first, const file::Field& second) {
    EditFirstFragment([&](table::Fragment& fragment) {
      std::vector<int32_t>& ids = fragment.files[0].fields;
      std::iter_swap(std::ranges::find(ids, first.id), std::ranges::find(ids, second.id));
    });
  }
};

TEST_F(VerifyingSense, FindsWrongRowCounts) {
  AddFiles(3, 5);
  EditFirstFragment([](table::Fragment& fragment) { ++fragment.physical_rows; });
  EXPECT_EQ(OnlyProblem().rows, 4);
}

TEST_F(VerifyingSense, FindsWrongStatsAndShapesRowByRow) {
  const auto row = [](int64_t id, const std::string& a, const std::string& b) {
    return FileRow(id,
                   {Vector("a", Array(arrow::int8(), a)), Vector("b", Array(arrow::int8(), b))});
  };
  const Table table = Write(
      uri_, {row(0, "[1, 2]", "[2, 1]"), row(1, "[1, 2]", "[1, 3]"), row(2, "[1, 2]", "[1, 2, 2]")},
      {.stats = true});
  const auto values_of = [&](const char* name) -> const file::Field& {
    return read::SnapshotOf(table)->FindColumn(name)->children[0].children[0];
  };
  Swap(values_of("a"), values_of("b"));
  EXPECT_EQ(OnlyProblem().source_files, (Names{"/in/1.nc", "/in/2.nc"}));
}

}  // namespace
}  // namespace lance_nd
