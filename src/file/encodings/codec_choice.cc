#include "file/encodings/codec_choice.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "file/encodings/kernels.h"
#include "file/encodings/value_codecs.h"

namespace lance_nd::file {
namespace {

using Kind = Codec::Kind;

// Stretches from all over the page, since an array often starts with a margin of fill values.
Values Sample(const Values& values, int64_t stretches) {
  constexpr int64_t kStretchBytes = 4096;
  const int64_t count = values.count();
  const int64_t bytes_each = std::max<int64_t>(1, static_cast<int64_t>(values.memory()) / count);
  const int64_t length = std::clamp<int64_t>(kStretchBytes / bytes_each, 1, kBlockValues);
  Values sample(values.width());
  if (count <= stretches * length) {
    sample.Append(values, {0, count});
    return sample;
  }
  for (int64_t i = 0; i < stretches; ++i) {
    const int64_t start = (count - length) * (2 * i + 1) / (2 * stretches);
    sample.Append(values, {start, start + length});
  }
  return sample;
}

// Many rows differ more among themselves than the parts of one do.
int64_t CountStretches(const Values& values, bool is_long_row) {
  return is_long_row ? 4 : std::clamp<int64_t>(static_cast<int64_t>(values.memory() >> 15), 2, 12);
}

// Whether both the bytes of one plane and their differences are spread as evenly as by chance.
bool IsNoise(const Values& sample, int plane) {
  constexpr int64_t kBytes = 1000;
  if (sample.count() <= kBytes) return false;
  const int64_t stride = (sample.count() - 1) / kBytes * sample.width();
  std::array<uint16_t, 512> seen{};
  int64_t meetings = 0;
  const uint8_t* byte = sample.data().data() + plane;
  for (int64_t i = 0; i < kBytes; ++i, byte += stride) {
    meetings += seen[*byte]++;
    meetings += seen[256 + static_cast<uint8_t>(byte[sample.width()] - *byte)]++;
  }
  constexpr int64_t kByChance = kBytes * kBytes / 256;
  return meetings < kByChance * 11 / 10;
}

// Checksums in hexadecimal. zstd saves only a third of them, and a delete from many rows would
// spend a fifth of its time on that.
bool AreManyChecksums(const Values& values) {
  constexpr int64_t kDigits = 32;
  constexpr int64_t kMany = 1024;
  const ByteSpan text = values.data().span();
  return values.width() == 0 && values.count() >= kMany &&
         std::ssize(text) == kDigits * values.count() &&
         std::ranges::all_of(text, [](int digit) { return std::isxdigit(digit) != 0; });
}

class Trial {
 public:
  Trial(const Values& values, int level, bool is_long_row)
      : sample_(Sample(values, CountStretches(values, is_long_row))),
        count_(values.count()),
        level_(level),
        is_long_row_(is_long_row) {}

  int CountNoisePlanes() const {
    int planes = 0;
    while (planes + 1 < sample_.width() && IsNoise(sample_, planes)) ++planes;
    return planes;
  }

  const CodecChoice& best() const { return best_; }

  // Returns the sizes of the sample's buffers.
  std::array<size_t, 2> Measure(const Codec& codec) {
    scratch_.Truncate(0);
    return EncodeValues(codec, level_, Framing::kChunk, sample_, {0, sample_.count()}, scratch_);
  }

  double RunsPerValue() {
    return PerValue(Measure({Kind::kRunLength, 8 * sample_.width()})[1]) /
           static_cast<double>(count_);
  }

  void Try(const Codec& codec, double discount = 1) {
    const auto sizes = Measure(codec);
    const double surcharge = !codec.is_compressed() ? 1 : is_long_row_ ? 1.15 : 1.05;
    Offer(codec, PerValue(sizes[0] + sizes[1]) * surcharge * discount);
  }

  void TryBitPacking() {
    // Each block is a chunk of its own, with a header, levels and index entries.
    constexpr size_t kChunkOverhead = 80;
    const int bits = BitsNeeded(sample_.data().data(), sample_.width(), sample_.count());
    const size_t blocks = RoundUp(count_, kBlockValues) / kBlockValues;
    Offer({Kind::kInlineBitPacking, 8 * sample_.width()},
          static_cast<double>(blocks * (PackedBlockBytes(bits) + kChunkOverhead)));
  }

 private:
  double PerValue(size_t in_sample) const {
    return static_cast<double>(in_sample) * static_cast<double>(count_) /
           static_cast<double>(sample_.count());
  }

  void Offer(const Codec& codec, double cost) {
    if (cost < best_.cost) best_ = {codec, cost};
  }

  Values sample_;
  int64_t count_;
  int level_;
  bool is_long_row_;
  Bytes scratch_;
  CodecChoice best_{.cost = INFINITY};
};

}  // namespace

int CompressionLevel(const EncodingOptions& options, bool is_long_row) {
  return options.compression_level.value_or(is_long_row ? 1 : 3);
}

Texture::Repeats FindRepeats(Codec codec, int level, const Values& values, int64_t chunk_values) {
  using enum Texture::Repeats;
  const int64_t count = values.count(), length = std::min(count, chunk_values);
  const int64_t trials = count >= 32 * length ? 2 : 1;
  const auto size_with = [&](Texture::Repeats repeats) {
    codec.texture.repeats = repeats;
    Bytes out;
    for (int64_t trial = 1; trial <= trials; ++trial) {
      const int64_t start = (count - length) * trial / (trials + 1);
      EncodeValues(codec, level, Framing::kChunk, values, {start, start + length}, out);
    }
    return static_cast<double>(out.size());
  };
  constexpr double kWorthTheTime = 1.05;
  return size_with(kPieces) * kWorthTheTime < size_with(kRuns) ? kPieces : kRuns;
}

CodecChoice ChooseCodec(const Values& values, const Codec& plain, const EncodingOptions& options,
                        const Character& character) {
  const auto [is_long_row, may_repeat, may_widen] = character;
  constexpr size_t kWorthTrying = 64;
  if (options.compression == Scheme::kNone || values.memory() < kWorthTrying ||
      (!options.compression && AreManyChecksums(values))) {
    return {plain, static_cast<double>(values.memory())};
  }
  Trial trial(values, CompressionLevel(options, is_long_row), is_long_row);
  const bool is_word = plain.kind == Kind::kFlat && plain.bits >= 8 && plain.bits <= 64 &&
                       std::has_single_bit(static_cast<unsigned>(plain.bits));
  const Codec run_length{Kind::kRunLength, plain.bits};
  if (is_word && options.rle_threshold && trial.RunsPerValue() < *options.rle_threshold) {
    trial.Try(run_length);
    return trial.best();
  }
  // Lance splits only wide values into bytes. The zeros that widening adds cost nothing then.
  const int split_bits = may_widen && plain.bits == 16 ? 32 : plain.bits;
  const bool can_split = is_word && split_bits >= 32;
  const bool may_split = can_split && options.byte_stream_split != false;
  // The low bytes of unrounded measurements: nothing but a split can shrink such values.
  const int noise_planes = may_split && !may_repeat ? trial.CountNoisePlanes() : 0;
  if (!options.compression) {
    trial.Try(plain);
    if (is_word) trial.TryBitPacking();
    if (is_word && !options.rle_threshold && noise_planes == 0) trial.Try(run_length);
  }
  if (trial.best().cost < kWorthTrying) return trial.best();
  const Scheme scheme = options.compression.value_or(Scheme::kZstd);
  if (!can_split || (options.byte_stream_split != true && noise_planes == 0)) {
    trial.Try({plain.kind, plain.bits, scheme});
  }
  if (!may_split) return trial.best();
  Codec split{.kind = Kind::kByteStreamSplit,
              .bits = split_bits,
              .scheme = scheme,
              .texture = {split_bits / 8, noise_planes}};
  trial.Try(split);
  // Where most of the bytes are noise, zstd gains little over LZ4, which reads far faster.
  if (is_long_row && noise_planes > 0 && !options.compression) {
    split.scheme = Scheme::kLz4;
    trial.Try(split, 0.95);
  }
  return trial.best();
}

}  // namespace lance_nd::file
