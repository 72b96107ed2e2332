// What every store must do. It runs on memory and local disk, or else on the bucket that
// LANCE_ND_TEST_URI names, with the KEY=VALUE lines of LANCE_ND_TEST_OPTIONS.

#include <algorithm>
#include <atomic>
#include <future>
#include <random>
#include <sstream>
#include <thread>

#include <gmock/gmock.h>

#include "base/random.h"
#include "store/remote.h"
#include "testing.h"

namespace lance_nd::store {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using ::testing::UnorderedElementsAreArray;
using Names = std::vector<std::string>;

Names Kinds() {
  return std::getenv("LANCE_ND_TEST_URI") != nullptr ? Names{"bucket"} : Names{"memory", "local"};
}

StorageOptions BucketOptions() {
  const char* text = std::getenv("LANCE_ND_TEST_OPTIONS");
  std::istringstream lines(text == nullptr ? "" : text);
  StorageOptions options;
  for (std::string key, value; std::getline(lines, key, '=') && std::getline(lines, value);) {
    options[key] = value;
  }
  return options;
}

std::string Noise(size_t size) {
  std::string bytes(RoundUp(size, 8), '\0');
  auto* words = reinterpret_cast<uint64_t*>(bytes.data());
  for (size_t i = 0; i < bytes.size() / 8; ++i) words[i] = (i + size) * 0x9e3779b97f4a7c15;
  bytes.resize(size);
  return bytes;
}

void OnThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::future<void>> threads(count);
  for (int i = 0; i < count; ++i) threads[i] = std::async(std::launch::async, body, i);
  for (auto& thread : threads) thread.get();
}

Names NamesOf(const std::vector<ListedFile>& files) {
  Names names;
  for (const ListedFile& file : files) names.push_back(file.name);
  return names;
}

class Contract : public ::testing::TestWithParam<std::string> {
 protected:
  std::string NewUri() const {
    if (GetParam() == "local") return folder_ / "table";
    const char* root = GetParam() == "memory" ? "memory://test" : std::getenv("LANCE_ND_TEST_URI");
    return fmt::format("{}/{}", root, RandomUuid());
  }

  std::shared_ptr<Store> Reopen(std::string_view suffix = "") const {
    return Must(OpenStore(uri_ + std::string(suffix), BucketOptions()));
  }

  void Write(const std::string& name, std::string_view content) const {
    const auto file = Must(store_->Create(name));
    Must(file->Append(AsBytes(content)));
    Must(file->Finish());
  }

  std::string Read(const std::string& name) const {
    return std::string(AsText(Must(ReadFile(*store_, name)).span()));
  }

  TempDir folder_;
  std::string uri_ = NewUri();
  std::shared_ptr<Store> store_ = Reopen();
};

TEST_P(Contract, AnotherObjectSeesWhatWasWritten) {
  Write("data/a", "hello");
  EXPECT_EQ(store_->uri(), uri_);
  EXPECT_EQ(store_->is_remote(), GetParam() == "bucket");
  store_ = Reopen("/");
  EXPECT_EQ(Read("data/a"), "hello");
  EXPECT_EQ(Must(store_->Open("data/a"))->size(), 5);
  EXPECT_THAT(Must(Reopen("-neighbour")->List("")), IsEmpty());
}

TEST_P(Contract, ReadsRangesAndTails) {
  Write("a", "0123456789");
  for (const int64_t expected_size : {0, 10}) {
    const auto file = Must(store_->Open("a", expected_size));
    EXPECT_EQ(AsText(Must(file->Read({0, 1})).span()), "0");
    EXPECT_EQ(AsText(Must(file->Read({3, 10})).span()), "3456789");
    EXPECT_TRUE(Must(file->Read({10, 10})).empty());
    EXPECT_TRUE(Fails(file->Read({3, 11}), ErrorKind::kCorrupt, "has 10 bytes"));
    EXPECT_TRUE(Fails(file->Read({-1, 2}), ErrorKind::kCorrupt, "has 10 bytes"));
  }
  for (const int64_t size : {0, 1, 4, 7, 10, 11, 100000}) {
    EXPECT_EQ(AsText(Must(store_->ReadTail("a", size)).span()),
              std::string("0123456789").substr(10 - std::min<int64_t>(size, 10)));
  }
}

TEST_P(Contract, AFileShorterThanExpectedIsCorrupt) {
  Write("a", "0123456789");
  const auto file = Must(store_->Open("a", 20));
  EXPECT_TRUE(Fails(file->Read({5, 20}), ErrorKind::kCorrupt, "bytes, but should"));
  EXPECT_TRUE(Fails(file->Read({15, 20}), ErrorKind::kCorrupt, "bytes, but should"));
}

TEST_P(Contract, KeepsEmptyFiles) {
  Write("a", "");
  EXPECT_EQ(Read("a"), "");
  EXPECT_TRUE(Must(store_->ReadTail("a", 8)).empty());
  EXPECT_EQ(Must(store_->Stat("a")).value().size, 0);
}

TEST_P(Contract, SaysWhatIsMissing) {
  EXPECT_FALSE(Must(store_->Stat("a")));
  EXPECT_TRUE(IsNotFound(ReadFile(*store_, "a").status()));
  EXPECT_TRUE(IsNotFound(store_->ReadTail("a", 8).status()));
  EXPECT_TRUE(IsNotFound(store_->Open("a").status()));
  const auto file = store_->Open("a", 10);
  EXPECT_TRUE(IsNotFound(file.ok() ? (*file)->Read({0, 1}).status() : file.status()));
  EXPECT_THAT(Must(store_->List("")), IsEmpty());
  EXPECT_THAT(Must(store_->ListFirst("data", 3)), IsEmpty());
  EXPECT_THAT(Must(store_->ListFiles("data")), IsEmpty());
  Must(store_->Remove({}));
  Must(store_->Remove({"a"}));
  Must(store_->Remove({"a", "data/b"}));
}

TEST_P(Contract, ReadsManyRangesInAnyOrder) {
  const std::string content = Noise(3 << 20);
  Write("a", content);
  std::mt19937 random(1);
  std::vector<Range> ranges = {{5, 5}, {0, 100}, {0, 100}, {10, 20}, {(3 << 20) - 1, 3 << 20}};
  for (int i = 0; i < 12; ++i) {
    const int64_t begin = random() % (content.size() - 5000);
    ranges.push_back({begin, begin + static_cast<int64_t>(random() % 5000)});
  }
  const auto file = Must(store_->Open("a", 3 << 20));
  OnThreads(4, [&](int) {
    const auto parts = Must(file->ReadMany(ranges));
    ASSERT_EQ(parts.size(), ranges.size());
    for (size_t i = 0; i < ranges.size(); ++i) {
      EXPECT_TRUE(AsText(parts[i].span()) == content.substr(ranges[i].begin, ranges[i].size()));
    }
  });
  EXPECT_THAT(Must(file->ReadMany({})), IsEmpty());
}

TEST_P(Contract, StreamsLargeFiles) {
  // Two parts exactly, and two with a rest.
  for (const int64_t size : {16 << 20, (17 << 20) + 3}) {
    const std::string content = Noise(size);
    const std::string name = fmt::format("data/a +{}", size);
    const auto file = Must(store_->Create(name));
    for (size_t done = 0; done < content.size(); done += 3'000'001) {
      Must(file->Append(AsBytes(std::string_view(content).substr(done, 3'000'001))));
    }
    Must(file->Finish());
    const auto input = Must(store_->Open(name));
    ASSERT_EQ(input->size(), size);
    EXPECT_TRUE(AsText(Must(input->Read({1, size})).span()) == std::string_view(content).substr(1));
    Must(store_->Remove({name}));
  }
}

TEST_P(Contract, ADroppedFileLeavesNothing) {
  for (const size_t size : {10, 9 << 20}) {
    Must(Must(store_->Create("a"))->Append(AsBytes(Noise(size))));
    EXPECT_THAT(Must(store_->List("")), IsEmpty());
  }
}

TEST_P(Contract, PutIfAbsentKeepsTheFirst) {
  EXPECT_TRUE(Must(store_->PutIfAbsent("v/1", AsBytes("first"))));
  EXPECT_FALSE(Must(store_->PutIfAbsent("v/1", AsBytes("second"))));
  EXPECT_FALSE(Must(Reopen()->PutIfAbsent("v/1", AsBytes("first"))));
  EXPECT_EQ(Read("v/1"), "first");
  store_ = Reopen();
  Write("v/2", "plain");
  EXPECT_FALSE(Must(store_->PutIfAbsent("v/2", AsBytes("other"))));
  EXPECT_EQ(Read("v/2"), "plain");
  EXPECT_THAT(Must(store_->List("v")), UnorderedElementsAre("1", "2"));
  Must(store_->Remove({"v/1"}));
  EXPECT_TRUE(Must(store_->PutIfAbsent("v/1", {})));
}

TEST_P(Contract, OneOfRacingPutsWins) {
  constexpr int kRounds = 10;
  std::vector<std::atomic<int>> wins(kRounds);
  OnThreads(6, [&](int writer) {
    const auto store = writer < 3 ? store_ : Reopen();
    const std::string content = std::to_string(writer);
    for (int round = 0; round < kRounds; ++round) {
      const std::string name = fmt::format("v/{}", round);
      const bool won = Must(store->PutIfAbsent(name, AsBytes(content)));
      wins[round] += won ? 1 : 0;
      EXPECT_EQ(Read(name) == content, won);
    }
  });
  for (const auto& count : wins) EXPECT_EQ(count, 1);
  EXPECT_EQ(Must(store_->List("v")).size(), kRounds);
}

TEST_P(Contract, TouchMakesAndRenews) {
  OnThreads(store_->is_remote() ? 2 : 8, [&](int) { Must(store_->Touch("_nd/a.lease")); });
  const FileInfo first = Must(store_->Stat("_nd/a.lease")).value();
  EXPECT_EQ(first.size, 0);
  EXPECT_LT(std::chrono::abs(first.modified - std::chrono::system_clock::now()), 10min);
  // Some servers count in seconds.
  std::this_thread::sleep_for(store_->is_remote() ? 1100ms : 20ms);
  Must(store_->Touch("_nd/a.lease"));
  const TimePoint renewed = Must(store_->Stat("_nd/a.lease")).value().modified;
  EXPECT_GT(renewed, first.modified);
  EXPECT_LT(std::chrono::abs(Must(store_->ListFiles("_nd")).at(0).modified - renewed), 1s);
}

TEST_P(Contract, ListsFilesAndFolders) {
  for (const char* name : {"top", "data/a", "data/deep/er/b", "data2/c"}) Write(name, name);
  EXPECT_THAT(Must(store_->List("")), UnorderedElementsAre("top", "data", "data2"));
  EXPECT_THAT(Must(store_->List("data")), UnorderedElementsAre("a", "deep"));
  EXPECT_THAT(Must(store_->ListFirst("", 5)), ElementsAre("data", "data2", "top"));
  EXPECT_THAT(Must(store_->List("top")), IsEmpty());
  EXPECT_FALSE(Must(store_->Stat("data")));
  const auto files = Must(store_->ListFiles("data"));
  ASSERT_THAT(NamesOf(files), ElementsAre("a"));
  EXPECT_EQ(files[0].size, 6);
  if (!IsRemoteUri(uri_)) return;
  const auto remote = Must(OpenRemoteStore(uri_, BucketOptions()));
  EXPECT_THAT(NamesOf(Must(remote->ListTree(""))),
              ElementsAre("data/a", "data/deep/er/b", "data2/c", "top"));
  EXPECT_EQ(Must(remote->ListTree("data/deep")).at(0).size, 14);
}

TEST_P(Contract, ListsAndRemovesMoreThanAPage) {
  Names names;
  Names paths;
  for (int i = 0; i < 1040; ++i) {
    names.push_back(fmt::format("{:04}", i));
    paths.push_back("many/" + names.back());
  }
  OnThreads(16, [&](int thread) {
    for (size_t i = thread; i < paths.size(); i += 16) Must(store_->Touch(paths[i]));
  });
  for (Names listed : {Must(store_->List("many")), NamesOf(Must(store_->ListFiles("many")))}) {
    std::ranges::sort(listed);
    EXPECT_EQ(listed, names);
  }
  for (const size_t count : {1, 3, 1010}) {
    const Names first = Must(store_->ListFirst("many", count));
    ASSERT_GE(first.size(), count);
    EXPECT_TRUE(std::equal(first.begin(), first.end(), names.begin()));
  }
  paths.pop_back();
  Must(store_->Remove(paths));
  EXPECT_THAT(Must(store_->List("many")), ElementsAre("1039"));
}

TEST_P(Contract, OddNamesStayAsTheyAre) {
  const Names names = {"a b", "a+b",  "a%20b", "100%", "a#b",        "a?b=c",
                       "a&b", "<a>'", "\"a\"", "a;b,", "größe-温度", "~a*(b)!"};
  const std::string folder = "f +%&é";
  Names paths;
  for (const std::string& name : names) {
    paths.push_back(fmt::format("{}/{}", folder, name));
    EXPECT_TRUE(Must(store_->PutIfAbsent(paths.back(), AsBytes(name)))) << name;
  }
  for (size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(Read(paths[i]), names[i]);
    EXPECT_EQ(Must(store_->Stat(paths[i])).value().size, names[i].size());
  }
  EXPECT_THAT(Must(store_->List("")), ElementsAre(folder));
  EXPECT_THAT(Must(store_->List(folder)), UnorderedElementsAreArray(names));
  Must(store_->Remove(paths));
  EXPECT_THAT(Must(store_->List(folder)), IsEmpty());
}

TEST_P(Contract, RefusesNamesThatLeadOutside) {
  for (const std::string name : {"../a", "/a", "a//b", "a/."}) {
    for (const Status& status :
         {store_->Open(name, 1).status(), store_->ReadTail(name, 1).status(),
          store_->Create(name).status(), store_->PutIfAbsent(name, {}).status(),
          store_->Touch(name), store_->List(name).status(), store_->Stat(name).status(),
          store_->Remove({name})}) {
      EXPECT_TRUE(Fails(status, ErrorKind::kCorrupt, "leads outside")) << name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, Contract, ::testing::ValuesIn(Kinds()),
                         [](const auto& kind) { return kind.param; });

}  // namespace
}  // namespace lance_nd::store
