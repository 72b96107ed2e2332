#include "store/remote.h"

#include "store/cloud/object_output.h"
#include "store/memory_store.h"
#include "testing.h"

namespace lance_nd::store {
namespace {

TEST(RemoteUri, IsToldFromAPath) {
  for (const char* uri : {"s3://b", "gs://b/t", "az://b/t", "memory://b"}) {
    EXPECT_TRUE(IsRemoteUri(uri)) << uri;
  }
  for (const char* path : {"", "s3", "./s3://b", "file:///t"}) EXPECT_FALSE(IsRemoteUri(path));
}

TEST(RemoteUri, IsParsedAndFormatted) {
  const RemoteUri uri = Must(ParseRemoteUri("s3://my.bucket/a b+c/100%/%3F%23%41é/"));
  EXPECT_EQ(uri.scheme, "s3");
  EXPECT_EQ(uri.bucket, "my.bucket");
  EXPECT_EQ(uri.path, "a b+c/100%/?#Aé");
  EXPECT_EQ(FormatRemoteUri(uri), "s3://my.bucket/a b+c/100%25/%3F%23Aé");
  EXPECT_EQ(FormatRemoteUri(Must(ParseRemoteUri("gs://b/"))), "gs://b");
}

TEST(RemoteUri, IsRefusedWithoutItsSecret) {
  for (const char* uri : {"s3://id:SECRET@b/t", "s3://id:SECRET/x@b/t", "az://b/t?sig=SECRET",
                          "https://host/t?sig=SECRET", "s3://", "s3:///t", "s3://../t",
                          "s3://b/a//t", "s3://b/%2E%2E/t", "s3://b/a%00"}) {
    const Status status = OpenStore(uri).status();
    EXPECT_TRUE(Fails(status, ErrorKind::kInvalidArgument, "://")) << uri;
    EXPECT_EQ(status.message().find("SECRET"), std::string::npos);
  }
}

TEST(Upload, PartsGrowToHoldTheLargestObjectWithinEveryLimit) {
  size_t total = 0;
  for (size_t index = 0; index < 10'000; ++index) {
    ASSERT_GE(PartSize(index), size_t{5} << 20);
    ASSERT_LE(PartSize(index), size_t{4000} << 20);
    ASSERT_EQ(PartSize(index) % (256 << 10), 0);
    total += PartSize(index);
  }
  EXPECT_GT(total, size_t{5} << 40);
}

TEST(MemoryStore, TakesItsTimesFromTheGivenClock) {
  TimePoint now(std::chrono::hours(5));
  const auto store = MakeMemoryStore([&] { return now; });
  Must(store->PutIfAbsent("a", AsBytes("x")));
  now += std::chrono::hours(1);
  Must(store->Touch("b"));
  const auto files = Must(store->ListFiles(""));
  EXPECT_EQ(files.at(0).modified, now - std::chrono::hours(1));
  EXPECT_EQ(files.at(1).modified, now);
}

}  // namespace
}  // namespace lance_nd::store
