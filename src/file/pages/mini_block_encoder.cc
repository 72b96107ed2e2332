#include <cmath>

#include "file/encodings/codec_choice.h"
#include "file/encodings/dictionary.h"
#include "file/encodings/kernels.h"
#include "file/encodings/value_codecs.h"
#include "file/pages/levels.h"
#include "file/pages/page_encoder.h"

namespace lance_nd::file {
namespace {

using Kind = Codec::Kind;

constexpr int64_t kMostChunkSlots = 16384;
constexpr int64_t kManyChunks = 24;
// As the shapes of arrays and the positions of profiles are.
constexpr int64_t kSlotsOfAShortList = 4;
constexpr int64_t kChunkSlotsOfShortLists = 4096;

struct ChunkLimits {
  int64_t slots;
  /// Even at 3 bytes a level, a stream must fit its 16-bit size, and a 2.1 chunk 32 KiB.
  int64_t levels;
  int64_t preferred_value_bytes;
  int64_t value_bytes;
};

ChunkLimits LimitsFor(const PageFormat& format, const Codec& codec, bool is_long_row) {
  // A slice of a long row decodes whole chunks, so those stay small unless that costs space.
  const int64_t long_row_bytes =
      codec.texture.repeats == Texture::Repeats::kPieces ? 64 << 10 : 32 << 10;
  ChunkLimits limits =
      format.minor_version >= 2
          ? ChunkLimits{kMostChunkSlots, 20480, is_long_row ? long_row_bytes : 256 << 10, 1 << 30}
          : ChunkLimits{1024, 2048, 8 << 10, 16 << 10};
  if (codec.kind == Kind::kInlineBitPacking) limits.slots = kBlockValues;
  return limits;
}

// A position in the levels of a page.
class LevelCursor {
 public:
  LevelCursor(const LeafShape& shape, std::span<const Run> runs) : shape_(&shape), runs_(runs) {}

  bool at_row_start() const { return runs_.empty() || runs_.front().rep == shape_->max_rep; }

  // Moves past the next `slots` slots and returns how many levels that took.
  int64_t Advance(int64_t slots, std::vector<Run>& passed) {
    int64_t levels = 0;
    while (slots > 0 && !runs_.empty()) {
      const Run& run = runs_.front();
      int64_t count = run.count - used_;
      if (run.def <= shape_->max_slot_def) {
        count = std::min(count, slots);
        slots -= count;
      }
      passed.push_back({run.rep, run.def, static_cast<uint32_t>(count)});
      levels += count;
      used_ += count;
      if (used_ == run.count) {
        runs_ = runs_.subspan(1);
        used_ = 0;
      }
    }
    return levels;
  }

 private:
  const LeafShape* shape_;
  std::span<const Run> runs_;
  int64_t used_ = 0;
};

// Gives each null a slot. Repeating its neighbour keeps runs long and the range of values narrow.
Values FillNullSlots(const LeafShape& shape, std::span<const Run> runs, const Values& values) {
  Values slots(values.width());
  int64_t next = 0;
  for (const Run& run : runs) {
    if (run.def == 0) {
      slots.Append(values, {next, next + run.count});
      next += run.count;
    } else if (run.def <= shape.max_slot_def) {
      const ByteSpan filler =
          values.width() == 0 ? ByteSpan() : values[std::max<int64_t>(next - 1, 0)];
      slots.AppendRepeated(filler, run.count);
    }
  }
  return slots;
}

// Makes run-length chunks of a leaf that few rows have, at a cost that follows its values and not
// its slots. Each null repeats its neighbour.
class SparseRuns {
 public:
  std::array<size_t, 2> Encode(const LeafShape& shape, std::span<const Run> runs,
                               const Values& values, Bytes& out) {
    const size_t start = out.size();
    lengths_.Truncate(0);
    ByteSpan last;
    const auto add = [&](ByteSpan value, int64_t count) {
      if (AsText(value) == AsText(last)) {
        uint8_t& length = lengths_.data()[lengths_.size() - 1];
        const int64_t added = std::min<int64_t>(count, UINT8_MAX - length);
        length += added;
        count -= added;
      }
      for (last = value; count > 0; count -= UINT8_MAX) {
        out.Append(value);
        lengths_.Put(static_cast<uint8_t>(std::min<int64_t>(count, UINT8_MAX)));
      }
    };
    for (const Run& run : runs) {
      if (run.def == 0) {
        for (uint32_t i = 0; i < run.count; ++i) add(values[next_++], 1);
      } else if (run.def <= shape.max_slot_def) {
        add(values[std::max<int64_t>(next_ - 1, 0)], run.count);
      }
    }
    const std::array<size_t, 2> sizes = {out.size() - start, lengths_.size()};
    out.PadTo(8);
    out.Append(lengths_.span());
    out.PadTo(8);
    return sizes;
  }

 private:
  int64_t next_ = 0;
  Bytes lengths_;
};

Codec PlainCodec(const LeafShape& shape) {
  if (shape.width == 0) return {Kind::kVariable, 8 * shape.offset_width};
  return {Kind::kFlat, shape.is_bool ? 1 : 8 * shape.width};
}

class MiniBlockEncoder {
 public:
  MiniBlockEncoder(const PageFormat& format, const LeafData& data)
      : format_(format),
        shape_(format.shape),
        data_(data),
        is_long_row_(data.rows == 1 && data.values.memory() >= kLongRowBytes),
        level_(CompressionLevel(format.options, is_long_row_)) {}

  MiniBlockOutcome Encode(EncodedPage& page) {
    for (const Run& run : data_.runs) {
      if (run.def <= shape_.max_slot_def) layout_.slots += run.count;
    }
    if (!ChooseValueEncoding()) return MiniBlockOutcome::kTooManyRows;
    layout_.layers = NullableLayers(shape_);
    layout_.large_chunks = format_.minor_version >= 2;
    MiniBlockOutcome outcome = EncodeChunks();
    if (outcome == MiniBlockOutcome::kEncoded && SampleMisled()) {
      layout_.values = {Kind::kFlat, layout_.values.bits, Scheme::kZstd};
      outcome = EncodeChunks();
    }
    if (outcome != MiniBlockOutcome::kEncoded) return outcome;
    page.layout = layout_.Serialize();
    page.buffers.push_back(std::move(chunk_table_));
    page.buffers.push_back(std::move(chunks_));
    if (layout_.dictionary) page.buffers.push_back(std::move(dictionary_));
    if (layout_.rep) page.buffers.push_back(std::move(repetition_index_));
    return MiniBlockOutcome::kEncoded;
  }

 private:
  bool is_free_to_choose() const {
    const EncodingOptions& options = format_.options;
    return !options.compression && !options.byte_stream_split && !options.rle_threshold &&
           format_.key_bits == 0;
  }

  CodecChoice Choose(const Values& values, const Codec& plain, bool may_repeat = true) const {
    return ChooseCodec(values, plain, format_.options, {is_long_row_, may_repeat});
  }

  // False if the key type of a dictionary column cannot number its values.
  bool ChooseValueEncoding() {
    const Values& values = data_.values;
    if (ChooseSparseEncoding()) return true;
    const Survey survey =
        format_.options.compression == Scheme::kNone ? Survey{} : SurveyValues(values);
    std::optional<Dictionary> dictionary;
    if (format_.key_bits > 0) {
      dictionary = BuildDictionary(values, format_.key_bits / 8);
      if (!dictionary) return false;
    } else if (format_.options.compression != Scheme::kNone && !format_.options.byte_stream_split) {
      // An index saves little unless its value comes back, and each slice reads the dictionary.
      const int uses_per_entry = shape_.width == 0 ? 2 : is_long_row_ ? 8 : 3;
      dictionary = BuildDictionary(values, survey, values.count() / uses_per_entry);
    }
    // Repeated text always gets one: it also decodes faster, and its nulls take no offsets.
    const bool is_settled = dictionary && (shape_.width == 0 || format_.key_bits > 0);
    CodecChoice choice{.cost = INFINITY};
    if (!is_settled) choice = Choose(values, PlainCodec(shape_), survey.repeats);
    if (dictionary) TryDictionary(*dictionary, choice);
    if (layout_.slots != values.count()) {
      own_slots_ = FillNullSlots(shape_, data_.runs, *slots_);
      slots_ = &own_slots_;
      if (!format_.options.compression && !choice.codec.is_compressed()) {
        // The fillers may have made runs of what had none.
        const Codec flat{Kind::kFlat, 8 * slots_->width()};
        choice = Choose(*slots_, layout_.dictionary ? flat : PlainCodec(shape_));
      }
    }
    Codec& codec = layout_.values = choice.codec;
    if (is_long_row_ && codec.scheme == Scheme::kZstd && codec.texture.noise_planes == 0 &&
        slots_->width() > 0 && !format_.options.compression_level) {
      codec.texture.repeats = FindRepeats(codec, level_, *slots_, kMostChunkSlots);
    }
    expected_bytes_ = static_cast<size_t>(choice.cost);
    return true;
  }

  bool ChooseSparseEncoding() {
    constexpr int64_t kSlotsPerValue = 16;
    const Values& values = data_.values;
    const bool has_runs = shape_.width == 0 || (!shape_.is_bool && shape_.width <= 8 &&
                                                std::has_single_bit<unsigned>(shape_.width));
    if (!is_free_to_choose() || !has_runs || layout_.slots < kSlotsPerValue * values.count()) {
      return false;
    }
    if (shape_.width == 0) {
      auto dictionary = BuildDictionary(values, Survey{}, values.count());
      if (!dictionary) return false;
      EncodeDictionary(dictionary->entries, {}, true);
      own_slots_ = std::move(dictionary->indices);
      slots_ = &own_slots_;
    }
    layout_.values = {Kind::kRunLength, 8 * slots_->width()};
    sparse_runs_.emplace();
    return true;
  }

  void TryDictionary(Dictionary& dictionary, CodecChoice& best) {
    Values& indices = dictionary.indices;
    const CodecChoice indexed = ChooseCodec(
        indices, {Kind::kFlat, 8 * indices.width()}, format_.options,
        {.is_long_row = is_long_row_, .may_widen = shape_.width > 0 && format_.key_bits == 0});
    constexpr double kBufferOverhead = 64;
    const double room = best.cost - indexed.cost - kBufferOverhead;
    // A slice of a long row needs the dictionary, and should wait for zstd only if that gains much.
    const bool is_large = static_cast<double>(dictionary.entries.memory()) > indexed.cost / 10;
    EncodeDictionary(dictionary.entries, {}, !is_long_row_ || is_large);
    // The slow way halves most dictionaries of numbers.
    const auto quick_size = static_cast<double>(dictionary_.size());
    if (shape_.width > 0 && layout_.dictionary.scheme == Scheme::kZstd && quick_size < 2 * room &&
        quick_size > std::max(indexed.cost / 8, 1024.0)) {
      EncodeDictionary(dictionary.entries, {.repeats = Texture::Repeats::kTriples}, true);
    }
    // Among short rows too, a long dictionary takes longer to decompress than several chunks.
    constexpr double kLong = 64 << 10;
    const auto plain_size = static_cast<double>(dictionary.entries.memory());
    const double gain = plain_size - static_cast<double>(dictionary_.size());
    if (shape_.width > 0 && !is_long_row_ && is_free_to_choose() && plain_size >= kLong &&
        plain_size < room && gain < indexed.cost / 32) {
      EncodeDictionary(dictionary.entries, {}, false);
    }
    if (static_cast<double>(dictionary_.size()) < room) {
      best = indexed;
      own_slots_ = std::move(indices);
      slots_ = &own_slots_;
    } else {
      layout_.dictionary = {};
      layout_.dictionary_size = 0;
    }
  }

  void EncodeDictionary(const Values& entries, const Texture& texture, bool may_compress) {
    constexpr size_t kWorthCompressing = 128;
    layout_.dictionary = PlainCodec(shape_);
    layout_.dictionary.texture = texture;
    layout_.dictionary_size = entries.count();
    if (entries.memory() > kWorthCompressing && may_compress) {
      layout_.dictionary.scheme = format_.options.compression.value_or(Scheme::kZstd);
    }
    dictionary_.Truncate(0);
    EncodeValues(layout_.dictionary, level_, Framing::kBlock, entries, {0, entries.count()},
                 dictionary_);
  }

  // Run-length coding suffers without bound from a stretch that the sample missed.
  bool SampleMisled() const {
    return is_free_to_choose() && !sparse_runs_ && layout_.values.kind == Kind::kRunLength &&
           value_bytes_ > 2 * expected_bytes_ + 512;
  }

  int64_t ValueBytes(int64_t first, int64_t count) const {
    if (sparse_runs_) return count * (slots_->width() + 1);
    const int64_t offsets = slots_->width() == 0 ? (count + 1) * shape_.offset_width : 0;
    return static_cast<int64_t>(slots_->bytes({first, first + count}).size()) + offsets;
  }

  // Every chunk but the last holds a power of two of slots, and at least two.
  static int64_t Fewer(int64_t slots) {
    return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(slots - 1)));
  }

  int64_t ChunkSlots(const ChunkLimits& limits, int64_t first) const {
    int64_t slots = std::min(limits.slots, layout_.slots - first);
    while (slots > 2 && ValueBytes(first, slots) > limits.preferred_value_bytes) {
      slots = Fewer(slots);
    }
    return slots;
  }

  void ChooseLevelEncodings(const ChunkLimits& limits) {
    const size_t chunks = 1 + layout_.slots / ChunkSlots(limits, 0);
    const Scheme scheme = format_.options.compression.value_or(Scheme::kZstd);
    if (shape_.max_rep > 0) {
      layout_.rep = ChooseLevelCodec(data_.runs, &Run::rep, chunks, scheme);
      layout_.repetition_index_depth = 1;
    }
    layout_.def = ChooseLevelCodec(data_.runs, &Run::def, chunks, scheme);
  }

  MiniBlockOutcome EncodeChunks() {
    ChunkLimits limits = LimitsFor(format_, layout_.values, is_long_row_);
    // Threads that share out the rows each decode the chunk at their border.
    if (shape_.max_rep > 0 && layout_.slots <= kSlotsOfAShortList * data_.rows)
      limits.slots = std::min(limits.slots, kChunkSlotsOfShortLists);
    ChooseLevelEncodings(limits);
    for (Bytes* buffer : {&chunk_table_, &chunks_, &repetition_index_}) buffer->Truncate(0);
    chunks_.Reserve(expected_bytes_ + expected_bytes_ / 8 + 256);
    value_bytes_ = 0;
    LevelCursor cursor(shape_, data_.runs);
    std::vector<Run> runs;
    for (int64_t first = 0; first < layout_.slots;) {
      int64_t slots = ChunkSlots(limits, first);
      if (ValueBytes(first, slots) > limits.value_bytes) return MiniBlockOutcome::kValueTooLarge;
      const LevelCursor start = cursor;
      int64_t levels = 0;
      while (true) {
        runs.clear();
        levels = cursor.Advance(first + slots == layout_.slots ? INT64_MAX : slots, runs);
        if (levels <= limits.levels) break;
        if (slots <= 2) return MiniBlockOutcome::kTooManyRows;
        slots = Fewer(slots);
        cursor = start;
      }
      EncodeChunk({first, first + slots}, runs, levels);
      if (layout_.rep) IndexRows(runs, cursor.at_row_start());
      first += slots;
    }
    return MiniBlockOutcome::kEncoded;
  }

  void EncodeChunk(Range slots, std::span<const Run> runs, int64_t levels) {
    const size_t word = layout_.large_chunks ? 4 : 2;
    const size_t start = chunks_.size();
    size_t header = start;
    const auto declare = [&](uint64_t value, size_t width) {
      std::memcpy(chunks_.data() + header, &value, width);
      header += width;
    };
    const auto append_levels = [&](const Codec& codec, LevelStream stream) {
      const size_t before = chunks_.size();
      EncodeLevels(codec, runs, stream, layout_.slots >= kManyChunks * kMostChunkSlots, chunks_);
      declare(chunks_.size() - before, 2);
      chunks_.PadTo(8);
    };
    const int buffers = layout_.values.buffer_count();
    chunks_.AppendZeros(RoundUp((layout_.rep ? 6 : 4) + buffers * word, 8));
    declare(levels, 2);
    if (layout_.rep) append_levels(layout_.rep, &Run::rep);
    append_levels(layout_.def, &Run::def);
    const auto sizes = sparse_runs_ ? sparse_runs_->Encode(shape_, runs, *slots_, chunks_)
                                    : EncodeValues(layout_.values, level_, Framing::kChunk, *slots_,
                                                   slots, chunks_);
    value_bytes_ += sizes[0] + sizes[1];
    for (int buffer = 0; buffer < buffers; ++buffer) declare(sizes[buffer], word);
    if (slots.size() < layout_.slots) {
      chunks_.Put(Checksum(chunks_.span().subspan(start), slots.begin));
    }
    const int log2_slots =
        slots.end == layout_.slots ? 0 : std::countr_zero(static_cast<uint64_t>(slots.size()));
    const uint64_t entry = (((chunks_.size() - start) / 8 - 1) << 4) | log2_slots;
    std::memcpy(chunk_table_.Extend(word), &entry, word);
  }

  // Records the rows that end in a chunk, and the levels that are left over after them.
  void IndexRows(std::span<const Run> runs, bool ends_a_row) {
    int64_t ended = (ends_a_row ? 1 : 0) - (runs.front().rep == shape_.max_rep ? 1 : 0);
    int64_t left_over = 0;
    for (const Run& run : runs) {
      if (run.rep == shape_.max_rep) ended += run.count;
      left_over = run.rep == shape_.max_rep ? 1 : left_over + run.count;
    }
    repetition_index_.Put<int64_t>(ended);
    repetition_index_.Put<int64_t>(ends_a_row ? 0 : left_over);
  }

  const PageFormat& format_;
  const LeafShape& shape_;
  const LeafData& data_;
  const bool is_long_row_;
  const int level_;
  PageLayout layout_;
  Values own_slots_;
  const Values* slots_ = &data_.values;
  /// If set, `slots_` has no fillers for the nulls.
  std::optional<SparseRuns> sparse_runs_;
  size_t expected_bytes_ = 0, value_bytes_ = 0;
  Bytes chunk_table_, chunks_, dictionary_, repetition_index_;
};

}  // namespace

MiniBlockOutcome EncodeMiniBlock(const PageFormat& format, const LeafData& data,
                                 EncodedPage& page) {
  return MiniBlockEncoder(format, data).Encode(page);
}

}  // namespace lance_nd::file
