#include "file/pages/levels.h"

#include <ranges>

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

void EncodeLevels(const Codec& codec, std::span<const Run> runs, LevelStream stream, Bytes& out) {
  if (!codec.is_compressed()) return EncodePlain(codec.kind, runs, stream, out);
  Bytes plain;
  EncodePlain(codec.kind, runs, stream, plain);
  Compress(codec.scheme, 1, plain.span(), {}, out);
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

Status LevelDecoder::DecodeStream(const Codec& codec, ByteSpan input, int64_t count,
                                  std::vector<Repeat>& out) {
  out.clear();
  const auto push = [&](uint16_t level, int64_t times) {
    if (out.size() == out.capacity())
      RequireMemory(4.0 * sizeof(Repeat) * static_cast<double>(out.size()));
    Repeat& repeat = out.emplace_back();
    repeat.level = level;
    repeat.count = times;
  };
  if (!codec) {
    push(0, count);
    return Status::OK();
  }
  if (codec.kind != Kind::kRunLength || codec.bits != 16 || codec.inner_bits != 8) {
    Values levels(2);
    ARROW_RETURN_NOT_OK(DecodeValues(codec, Framing::kBlock, {input}, count, levels));
    const uint16_t* all = levels.data().as<uint16_t>();
    for (int64_t first = 0, end = 0; first < count; first = end) {
      while (end < count && all[end] == all[first]) ++end;
      push(all[first], end - first);
    }
    return Status::OK();
  }
  // The usual codec stays in runs, and is never expanded.
  Bytes decompressed;
  if (codec.is_compressed()) {
    ARROW_RETURN_NOT_OK(Decompress(codec.scheme, input, MostEncodedBytes(count, 2), decompressed));
    input = decompressed.span();
  }
  const uint64_t runs = input.size() < 8 ? 0 : Load<uint64_t>(input.data()) / 2;
  if (input.size() < 8 || runs > (input.size() - 8) / 3) return Corrupt("levels are cut short");
  const uint8_t* levels = input.data() + 8;
  const uint8_t* lengths = levels + 2 * runs;
  for (size_t run = 0; run < runs && count > 0;) {
    // A length ends at 255, so a long run comes in many pieces.
    const auto level = Load<uint16_t>(levels + 2 * run);
    int64_t length = 0;
    do {
      length += lengths[run++];
    } while (run < runs && Load<uint16_t>(levels + 2 * run) == level);
    length = std::min(length, count);
    push(level, length);
    count -= length;
  }
  return count == 0 ? Status::OK() : Corrupt("levels are cut short");
}

Status LevelDecoder::Decode(const Codec& rep_codec, ByteSpan rep, const Codec& def_codec,
                            ByteSpan def, int64_t count, std::vector<Run>& out) {
  ARROW_RETURN_NOT_OK(DecodeStream(rep_codec, rep, count, reps_));
  ARROW_RETURN_NOT_OK(DecodeStream(def_codec, def, count, defs_));
  for (size_t r = 0, d = 0; r < reps_.size() && d < defs_.size();) {
    const int64_t common = std::min(reps_[r].count, defs_[d].count);
    ARROW_RETURN_NOT_OK(Append(reps_[r].level, defs_[d].level, common, out));
    reps_[r].count -= common;
    defs_[d].count -= common;
    if (reps_[r].count == 0) ++r;
    if (defs_[d].level == 0 && common > 0)
      r += AppendValues(std::span(reps_).subspan(r), defs_[d].count, out);
    if (defs_[d].count == 0) ++d;
  }
  return Status::OK();
}

// A value after a value is the rule, and needs no check.
size_t LevelDecoder::AppendValues(std::span<const Repeat> reps, int64_t& values,
                                  std::vector<Run>& out) const {
  const int64_t most = std::min<int64_t>(values, UINT32_MAX);
  int64_t left = most;
  size_t taken = 0;
  for (const auto& [level, count] : reps) {
    if (count > left || count == 0 || level > max_rep_) break;
    left -= count;
    ++taken;
  }
  values -= most - left;
  out.resize(out.size() + taken);
  std::ranges::transform(
      reps.first(taken), out.end() - static_cast<ptrdiff_t>(taken),
      [](const Repeat& one) { return Run{one.level, 0, static_cast<uint32_t>(one.count)}; });
  return taken;
}

Status LevelDecoder::Append(uint32_t rep, uint32_t def, int64_t count,
                            std::vector<Run>& out) const {
  if (rep > max_rep_ || def >= our_def_.size()) return Corrupt("a level is out of range");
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
