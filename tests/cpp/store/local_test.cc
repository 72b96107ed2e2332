#include <filesystem>

#include "store/store.h"
#include "testing.h"

namespace lance_nd::store {
namespace {

TEST(LocalStore, LeasesLeaveTheTimeOfTheRootAlone) {
  const TempDir folder;
  const auto store = Must(OpenStore(folder.path()));
  std::filesystem::create_directory(folder / "_nd");
  const auto before = std::filesystem::last_write_time(folder.path()) - std::chrono::hours(1);
  std::filesystem::last_write_time(folder.path(), before);
  for (const char* name : {"_nd/a.lease", "_nd/a.lease", "_nd/leases/b.lease"}) {
    Must(store->Touch(name));
  }
  Must(store->Remove({"_nd/a.lease"}));
  EXPECT_TRUE(std::filesystem::last_write_time(folder.path()) == before);
}

TEST(LocalStore, ListsLinksToFilesAsFiles) {
  const TempDir folder;
  const auto store = Must(OpenStore(folder.path()));
  Must(store->PutIfAbsent("real/a", AsBytes("abc")));
  std::filesystem::create_symlink("real/a", folder / "link");
  std::filesystem::create_symlink("nowhere", folder / "broken");
  const auto files = Must(store->ListFiles(""));
  ASSERT_EQ(files.size(), 1);
  EXPECT_EQ(files[0].name, "link");
  EXPECT_EQ(files[0].size, 3);
}

}  // namespace
}  // namespace lance_nd::store
