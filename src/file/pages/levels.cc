#include "file/pages/levels.h"

#include <ranges>
#include <variant>

#include "base/memory.h"
#include "file/encodings/value_codecs.h"

namespace lance_nd::file {
namespace {

using Kind = Codec::Kind;

// Calls `visit(level, count)` for each run of one stream, in pieces that an 8-bit length can hold.
template <typename Visit>
void ForEachShortRun(std::span<const Run> runs, LevelStream stream, const Visit& visit) {
  for (size_t next = 0; next < runs.size();) {
    const uint16_t level = runs[next].*stream;
    int64_t count = 0;
    while (next < runs.size() && runs[next].*stream == level) count += runs[next++].count;
    for (; count > 0; count -= UINT8_MAX) {
      visit(level, static_cast<uint8_t>(std::min<int64_t>(count, UINT8_MAX)));
    }
  }
}

void EncodePlain(Kind kind, std::span<const Run> runs, LevelStream stream, Bytes& out) {
  if (kind == Kind::kFlat) {
    for (const Run& run : runs) {
      for (uint32_t i = 0; i < run.count; ++i) out.Put(run.*stream);
    }
    return;
  }
  const size_t start = out.size();
  out.Put<uint64_t>(0);
  ForEachShortRun(runs, stream, [&](uint16_t level, uint8_t) { out.Put(level); });
  Save<uint64_t>(out.data() + start, out.size() - start - 8);
  ForEachShortRun(runs, stream, [&](uint16_t, uint8_t count) { out.Put(count); });
}

struct Repeat {
  uint16_t level;
  int64_t count;
};

// The streams below give the next equal levels, but no more than `most`. A stream that has ended
// gives none.
struct ZeroLevels {
  static Repeat Next(int64_t most) { return {0, most}; }
};

struct PlainLevels {
  const uint16_t* next;

  Repeat Next(int64_t most) {
    const uint16_t level = *next;
    int64_t count = 1;
    while (count < most && next[count] == level) ++count;
    next += count;
    return {level, count};
  }
};

// The usual codec stays in runs, and is never expanded.
struct RunLengthLevels {
  const uint8_t* levels;
  ByteSpan lengths;
  Repeat left{0, 0};

  Repeat Next(int64_t most) {
    // A length ends at 255, so a long run comes in many pieces.
    for (; !lengths.empty() && (left.count == 0 || Load<uint16_t>(levels) == left.level);
         levels += 2, lengths = lengths.subspan(1)) {
      left = {Load<uint16_t>(levels), left.count + lengths.front()};
    }
    const int64_t count = std::min(left.count, most);
    left.count -= count;
    return {left.level, count};
  }
};

using Levels = std::variant<ZeroLevels, PlainLevels, RunLengthLevels>;

Status LevelsCutShort() { return Corrupt("levels are cut short"); }
Status LevelOutOfRange() { return Corrupt("a level is out of range"); }

// The result points into `input` or `storage`.
Result<Levels> OpenLevels(const Codec& codec, ByteSpan input, int64_t count, Values& storage) {
  if (!codec) return ZeroLevels();
  if (codec.kind != Kind::kRunLength || codec.bits != 16 || codec.inner_bits != 8) {
    ARROW_RETURN_NOT_OK(DecodeValues(codec, Framing::kBlock, {input}, count, storage));
    return PlainLevels{storage.data().as<uint16_t>()};
  }
  if (codec.is_compressed()) {
    ARROW_RETURN_NOT_OK(
        Decompress(codec.scheme, input, MostEncodedBytes(count, 2), storage.data()));
    input = storage.data().span();
  }
  const uint64_t runs = input.size() < 8 ? 0 : Load<uint64_t>(input.data()) / 2;
  if (input.size() < 8 || runs > (input.size() - 8) / 3) return LevelsCutShort();
  return RunLengthLevels{input.data() + 8, input.subspan(8 + 2 * runs, runs)};
}

}  // namespace

std::vector<LayerKind> NullableLayers(const LeafShape& shape) {
  std::vector<LayerKind> layers;
  layers.reserve(shape.layers.size());
  for (const LeafShape::Layer& layer : shape.layers | std::views::reverse) {
    layers.push_back(layer.is_list ? LayerKind::kNullAndEmptyList : LayerKind::kNullableItem);
  }
  return layers;
}

Codec ChooseLevelCodec(std::span<const Run> runs, LevelStream stream, size_t pieces,
                       Scheme scheme) {
  // Below this, the frame of a general compression takes what it saves.
  constexpr size_t kWorthCompressing = 96;
  size_t run_bytes = 0;
  size_t flat_bytes = 0;
  ForEachShortRun(runs, stream, [&](uint16_t, uint8_t count) {
    run_bytes += 3;
    flat_bytes += 2 * size_t{count};
  });
  Codec codec{run_bytes + 8 * pieces < flat_bytes ? Kind::kRunLength : Kind::kFlat, 16};
  if (std::min(run_bytes, flat_bytes) > kWorthCompressing * pieces) codec.scheme = scheme;
  return codec;
}

void EncodeLevels(const Codec& codec, std::span<const Run> runs, LevelStream stream,
                  bool is_of_many, Bytes& out) {
  if (!codec.is_compressed()) return EncodePlain(codec.kind, runs, stream, out);
  Bytes plain;
  EncodePlain(codec.kind, runs, stream, plain);
  // Below level 0, zstd makes no Huffman table. That of a short piece saves some 50 bytes, and
  // takes most of the time of reading it.
  constexpr size_t kShort = 1024;
  const int level = is_of_many && plain.size() < kShort ? -1 : 1;
  Compress(codec.scheme, level, plain.span(), {}, out);
}

Result<LevelDecoder> LevelDecoder::Make(const LeafShape& shape,
                                        const std::vector<LayerKind>& layers) {
  const auto misfit = [] { return Corrupt("a page's layers do not fit the type of its column"); };
  if (layers.size() != shape.layers.size()) return misfit();
  LevelDecoder decoder;
  decoder.max_rep_ = shape.max_rep;
  decoder.our_def_.reserve(2 * layers.size());
  decoder.our_def_.push_back(0);
  for (size_t i = 0, rep = 0; i < layers.size(); ++i) {
    const LeafShape::Layer& ours = shape.layers[layers.size() - 1 - i];
    if (ours.is_list) decoder.def_outside_.at(rep++) = ours.null_def;
    const LayerKind kind = layers[i];
    const bool is_item = kind == LayerKind::kAllValidItem || kind == LayerKind::kNullableItem;
    if (is_item == ours.is_list) return misfit();
    if (kind == LayerKind::kNullableItem || kind == LayerKind::kNullableList ||
        kind == LayerKind::kNullAndEmptyList) {
      decoder.our_def_.push_back(ours.null_def);
    }
    if (kind == LayerKind::kEmptyableList || kind == LayerKind::kNullAndEmptyList) {
      decoder.our_def_.push_back(ours.null_def + 1);
    }
  }
  return decoder;
}

template <typename Reps>
Status LevelDecoder::AppendAll(Reps& reps, uint16_t def, int64_t count,
                               std::vector<Run>& out) const {
  // A copy stays in registers.
  Reps own = reps;
  while (count > 0) {
    constexpr int64_t kRunsAtOnce = 128, kWorthABuffer = 8;
    const auto [first_rep, first_times] = own.Next(count);
    if (first_times == 0) return LevelsCutShort();
    count -= first_times;
    if (out.capacity() - out.size() <= kRunsAtOnce)
      RequireMemory(4.0 * sizeof(Run) * static_cast<double>(out.size()));
    ARROW_RETURN_NOT_OK(Append(first_rep, def, first_times, out));
    if (def != 0 || count < kWorthABuffer || count > UINT32_MAX) continue;
    // A value after a value is the rule, and is sound in any list.
    std::array<Run, kRunsAtOnce> some;
    auto* run = some.begin();
    for (; run != some.end() && count > 0; ++run) {
      const auto [rep, times] = own.Next(count);
      if (times == 0) return LevelsCutShort();
      if (rep > max_rep_) return LevelOutOfRange();
      count -= times;
      *run = {rep, 0, static_cast<uint32_t>(times)};
    }
    out.insert(out.end(), some.begin(), run);
  }
  reps = own;
  return Status::OK();
}

Status LevelDecoder::Decode(const Codec& rep_codec, ByteSpan rep, const Codec& def_codec,
                            ByteSpan def, int64_t count, std::vector<Run>& out) const {
  Values rep_storage(2);
  Values def_storage(2);
  ARROW_ASSIGN_OR_RAISE(Levels all_reps, OpenLevels(rep_codec, rep, count, rep_storage));
  ARROW_ASSIGN_OR_RAISE(Levels all_defs, OpenLevels(def_codec, def, count, def_storage));
  const auto join = [&](auto& reps, auto& defs) -> Status {
    while (count > 0) {
      const auto [level, times] = defs.Next(count);
      if (times == 0) return LevelsCutShort();
      ARROW_RETURN_NOT_OK(AppendAll(reps, level, times, out));
      count -= times;
    }
    return Status::OK();
  };
  return std::visit(join, all_reps, all_defs);
}

Status LevelDecoder::Append(uint32_t rep, uint32_t def, int64_t count,
                            std::vector<Run>& out) const {
  if (rep > max_rep_ || def >= our_def_.size()) return LevelOutOfRange();
  if (rep < max_rep_ && count > 0) {
    const uint16_t before = out.empty() ? 0 : out.back().def;
    if (std::max(before, our_def_[def]) >= def_outside_[rep]) {
      return Corrupt("a level goes on with a list that is null or empty");
    }
  }
  AppendRun(out, static_cast<uint16_t>(rep), our_def_[def], count);
  return Status::OK();
}

}  // namespace lance_nd::file
