#include <random>
#include <string>
#include <vector>

#include <arrow/memory_pool.h>
#include <gtest/gtest.h>

#include "file/encodings/value_codecs.h"
#include "file/leaf.h"

namespace lance_nd::file {
namespace {

/// Values, and the texts that they must hold.
struct Texts {
  Values values;
  std::vector<std::string> expected;
};

void AppendSome(std::mt19937& random, const Texts& source, Texts& out) {
  const std::string text = std::string("abc").substr(0, random() % 4 == 0 ? random() % 4 : 1);
  const auto count = static_cast<int64_t>(random() % 40);
  const auto below = [&](size_t end) { return static_cast<int64_t>(random() % end); };
  if (const auto way = source.expected.empty() ? 0 : random() % 3; way == 0) {
    out.values.AppendRepeated(AsBytes(text), count);
    out.expected.insert(out.expected.end(), count, text);
  } else if (way == 1) {
    const int64_t end = below(source.expected.size() + 1);
    const int64_t begin = below(end + 1);
    out.values.Append(source.values, {begin, end});
    out.expected.insert(out.expected.end(), source.expected.begin() + begin,
                        source.expected.begin() + end);
  } else {
    std::vector<uint8_t> indices(count);
    for (uint8_t& index : indices) {
      index = static_cast<uint8_t>(below(source.expected.size()));
      out.expected.push_back(source.expected[index]);
    }
    out.values.AppendPicked<uint8_t>(source.values, indices);
  }
}

template <typename Offset>
void ExpectEnds(const Texts& texts, Range range) {
  std::vector<Offset> ends(range.size());
  texts.values.CopyEnds(range, ends.data());
  for (int64_t i = 0, end = 0; i < range.end; ++i) {
    end += std::ssize(texts.expected[i]);
    if (i >= range.begin) {
      ASSERT_EQ(ends[i - range.begin], end);
    }
  }
}

TEST(Values, FlagsAndLongerTextsMixInAnyOrder) {
  Texts source;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    Texts texts;
    texts.values.Reserve(static_cast<int64_t>(random() % 50));
    for (unsigned step = 0; step <= seed % 4; ++step) AppendSome(random, source, texts);
    const int64_t count = std::ssize(texts.expected);
    ASSERT_EQ(texts.values.count(), count) << seed;
    for (int64_t i = 0; i < count; ++i)
      ASSERT_EQ(AsText(texts.values[i]), texts.expected[i]) << seed;
    const Range tail{static_cast<int64_t>(random() % (count + 1)), count};
    ExpectEnds<int32_t>(texts, tail);
    ExpectEnds<int64_t>(texts, {0, tail.begin});
    source = std::move(texts);
  }
}

TEST(Values, FlagsTakeOneByteEach) {
  constexpr int64_t kCount = 1 << 20;
  const int64_t before = arrow::default_memory_pool()->bytes_allocated();
  Values flags;
  flags.Reserve(kCount);
  flags.AppendRepeated(AsBytes("1"), kCount);
  EXPECT_EQ(arrow::default_memory_pool()->bytes_allocated() - before, kCount);
}

TEST(Values, WidenedIndicesMustFitTheirNarrowForm) {
  const Codec split{Codec::Kind::kByteStreamSplit, 32};
  std::vector<uint8_t> planes = {1, 2, 3, 4, 0, 0, 0, 0};
  Values indices(2);
  ASSERT_TRUE(DecodeValues(split, Framing::kChunk, {planes}, 2, indices).ok());
  EXPECT_EQ(Load<uint16_t>(indices[0].data()), 0x0301);
  EXPECT_EQ(Load<uint16_t>(indices[1].data()), 0x0402);
  for (size_t byte = 4; byte < planes.size(); ++byte) {
    planes[byte] = 1;
    EXPECT_FALSE(DecodeValues(split, Framing::kChunk, {planes}, 2, indices).ok()) << byte;
    planes[byte] = 0;
  }
}

}  // namespace
}  // namespace lance_nd::file
