#include "file/encodings/kernels.h"

#include <array>
#include <cstring>
#include <random>
#include <vector>

#include <gtest/gtest.h>
#include <hwy/highway.h>

namespace lance_nd::file {
namespace {

using Buffer = std::vector<uint8_t>;

Buffer RandomValues(int width, int bits, size_t count) {
  std::mt19937_64 random(bits);
  Buffer values(count * width);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t value = bits == 0 ? 0 : (random() | uint64_t{i == 0} << 63) >> (64 - bits);
    std::memcpy(&values[i * width], &value, width);
  }
  return values;
}

// The FastLanes layout, bit by bit.
Buffer PackSlowly(const Buffer& values, int width, int bits) {
  constexpr std::array<int, 8> kOrder = {0, 4, 2, 6, 1, 5, 3, 7};
  const int word_bits = 8 * width;
  const int lanes = kBlockValues / word_bits;
  Buffer packed(PackedBlockBytes(bits));
  for (int lane = 0; lane < lanes; ++lane) {
    for (int position = 0; position < word_bits * bits; ++position) {
      const int row = position / bits;
      const int from =
          (128 * (row % 8) + 16 * kOrder[row / 8] + lane) * word_bits + position % bits;
      const int to = (position / word_bits * lanes + lane) * word_bits + position % word_bits;
      packed[to / 8] |= ((values[from / 8] >> (from % 8)) & 1) << (to % 8);
    }
  }
  return packed;
}

// Runs the check once with each instruction set that this processor has.
template <typename Check>
void OnEachTarget(const Check& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const int width : {1, 2, 4, 8}) check(width);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Kernels, PackEveryWidthAsFastLanesDoes) {
  OnEachTarget([](int width) {
    for (int bits = 0; bits <= 8 * width; ++bits) {
      const Buffer values = RandomValues(width, bits, kBlockValues);
      ASSERT_EQ(BitsNeeded(values.data(), width, kBlockValues), bits);
      Buffer packed(PackedBlockBytes(bits));
      PackBlock(values.data(), width, bits, packed.data());
      ASSERT_EQ(packed, PackSlowly(values, width, bits))
          << width << " bytes to " << bits << " bits";
      Buffer unpacked(values.size(), 0xFF);
      UnpackBlock(packed.data(), width, bits, unpacked.data());
      ASSERT_EQ(unpacked, values) << width << " bytes from " << bits << " bits";
    }
  });
}

TEST(Kernels, SplitAndJoinBytes) {
  OnEachTarget([](int width) {
    for (const size_t count : {1, 31, 64, 1001}) {
      const Buffer values = RandomValues(width, 8 * width, count);
      Buffer planes(values.size());
      SplitBytes(values.data(), width, count, planes.data());
      for (size_t i = 0; i < values.size(); ++i) {
        ASSERT_EQ(planes[i % width * count + i / width], values[i]);
      }
      Buffer joined(values.size());
      JoinBytes(planes.data(), width, count, joined.data());
      ASSERT_EQ(joined, values);
    }
  });
}

TEST(Kernels, TheLargestIsFoundWhereverItIs) {
  OnEachTarget([](int width) {
    constexpr size_t kCount = 333;
    for (size_t place = 0; place < kCount; ++place) {
      Buffer values(kCount * width, 0);
      values[(place + 1) * width - 1] = 0x80;
      ASSERT_EQ(Largest(values.data(), width, kCount), uint64_t{1} << (8 * width - 1));
      ASSERT_EQ(Largest(values.data(), width, place), 0);
    }
  });
}

TEST(Kernels, CountUpAndNarrow) {
  OnEachTarget([](int step) {
    for (const size_t count : {0, 1, 8, 31, 1001}) {
      std::vector<int64_t> numbers(count);
      CountUp(70'000, step, numbers);
      std::vector<int32_t> narrow(count);
      NarrowAll(numbers, narrow.data());
      std::vector<int32_t> counted(count);
      CountUp(70'000, step, counted);
      ASSERT_EQ(counted, narrow);
      for (size_t i = 0; i < count; ++i) {
        ASSERT_EQ(numbers[i], 70'000 + i * step);
        ASSERT_EQ(narrow[i], numbers[i]);
      }
    }
  });
}

TEST(Kernels, LookUpBytesInShortAndLongTables) {
  OnEachTarget([](int bits) {
    const Buffer table = RandomValues(1, 8, size_t{1} << bits);
    const Buffer indices = RandomValues(1, bits, 203);
    Buffer found(indices.size());
    LookUpBytes(table, indices, found.data());
    for (size_t i = 0; i < indices.size(); ++i) ASSERT_EQ(found[i], table[indices[i]]);
  });
}

}  // namespace
}  // namespace lance_nd::file
