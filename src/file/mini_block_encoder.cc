#include "file/mini_block_encoder.h"

#include "file/codec_choice.h"
#include "file/dictionary.h"
#include "file/kernels.h"
#include "file/levels.h"
#include "file/value_codecs.h"

namespace lance_nd::file {
namespace {

using Kind = Codec::Kind;

struct ChunkLimits {
  int64_t slots;
  /// Even at 3 bytes a level, a stream must fit its 16-bit size, and a 2.1 chunk 32 KiB.
  int64_t levels;
  int64_t preferred_value_bytes;
  int64_t value_bytes;
};

ChunkLimits LimitsFor(const PageFormat& format, const Codec& codec, bool is_long_row) {
  // A slice of a long row decodes whole chunks, so those stay small.
  ChunkLimits limits = format.minor_version >= 2
                           ? ChunkLimits{16384, 20480, is_long_row ? 32 << 10 : 256 << 10, 1 << 30}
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
    std::optional<Dictionary> dictionary;
    if (format_.key_bits > 0) {
      dictionary = BuildDictionary(data_.values, format_.key_bits / 8);
      if (!dictionary) return MiniBlockOutcome::kTooManyRows;
    } else if (format_.options.compression != Scheme::kNone && !format_.options.byte_stream_split) {
      dictionary = BuildDictionary(data_.values);
    }
    ChooseValueEncoding(std::move(dictionary));
    const ChunkLimits limits = LimitsFor(format_, layout_.values, is_long_row_);
    const size_t chunks = 1 + layout_.slots / ChunkSlots(limits, 0);
    const Scheme scheme = format_.options.compression.value_or(Scheme::kZstd);
    if (shape_.max_rep > 0) {
      layout_.rep = ChooseLevelCodec(data_.runs, &Run::rep, chunks, scheme);
      layout_.repetition_index_depth = 1;
    }
    layout_.def = ChooseLevelCodec(data_.runs, &Run::def, chunks, scheme);
    layout_.layers = NullableLayers(shape_);
    layout_.large_chunks = format_.minor_version >= 2;
    if (const auto outcome = EncodeChunks(limits); outcome != MiniBlockOutcome::kEncoded) {
      return outcome;
    }
    page.layout = layout_.Serialize();
    page.buffers.push_back(std::move(chunk_table_));
    page.buffers.push_back(std::move(chunks_));
    if (layout_.dictionary) page.buffers.push_back(std::move(dictionary_));
    if (layout_.rep) page.buffers.push_back(std::move(repetition_index_));
    return MiniBlockOutcome::kEncoded;
  }

 private:
  void ChooseValueEncoding(std::optional<Dictionary> dictionary) {
    for (const Run& run : data_.runs) {
      if (run.def <= shape_.max_slot_def) layout_.slots += run.count;
    }
    const bool has_nulls = layout_.slots != data_.values.count();
    const Codec plain = PlainCodec(shape_);
    CodecChoice choice = ChooseCodec(data_.values, plain, format_.options, is_long_row_);
    if (dictionary) {
      const Codec flat{Kind::kFlat, 8 * dictionary->indices.width()};
      const CodecChoice indexed =
          ChooseCodec(dictionary->indices, flat, format_.options, is_long_row_);
      EncodeDictionary(plain, dictionary->entries);
      // Repeated text always gets one: it also decodes faster, and its nulls take no offsets.
      if (shape_.width == 0 || format_.key_bits > 0 ||
          indexed.cost + static_cast<double>(dictionary_.size()) + 64 < choice.cost) {
        choice = indexed;
        own_slots_ = std::move(dictionary->indices);
        slots_ = &own_slots_;
      } else {
        layout_.dictionary = {};
      }
    }
    if (has_nulls) {
      own_slots_ = FillNullSlots(shape_, data_.runs, *slots_);
      slots_ = &own_slots_;
    }
    layout_.values = choice.codec;
    if (has_nulls && !format_.options.compression && !choice.codec.is_compressed()) {
      // The fillers may have made runs of what had none.
      const Codec flat = layout_.dictionary ? Codec{Kind::kFlat, 8 * slots_->width()} : plain;
      layout_.values = ChooseCodec(*slots_, flat, format_.options, is_long_row_).codec;
    }
    chunks_.Reserve(static_cast<size_t>(choice.cost * 1.1) + 256);
  }

  void EncodeDictionary(const Codec& plain, const Values& entries) {
    constexpr size_t kWorthCompressing = 128;
    layout_.dictionary = plain;
    layout_.dictionary_size = entries.count();
    // A slice of a long row needs the dictionary, and should not wait for zstd.
    if (entries.memory() > kWorthCompressing && !is_long_row_) {
      layout_.dictionary.scheme = format_.options.compression.value_or(Scheme::kZstd);
    }
    EncodeValues(layout_.dictionary, level_, Framing::kBlock, entries, {0, entries.count()},
                 dictionary_);
  }

  int64_t ValueBytes(int64_t first, int64_t count) const {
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

  MiniBlockOutcome EncodeChunks(const ChunkLimits& limits) {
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
      EncodeLevels(codec, runs, stream, chunks_);
      declare(chunks_.size() - before, 2);
      chunks_.PadTo(8);
    };
    const int buffers = layout_.values.buffer_count();
    chunks_.AppendZeros(RoundUp((layout_.rep ? 6 : 4) + buffers * word, 8));
    declare(levels, 2);
    if (layout_.rep) append_levels(layout_.rep, &Run::rep);
    append_levels(layout_.def, &Run::def);
    const auto sizes =
        EncodeValues(layout_.values, level_, Framing::kChunk, *slots_, slots, chunks_);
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
  Bytes chunk_table_, chunks_, dictionary_, repetition_index_;
};

}  // namespace

MiniBlockOutcome EncodeMiniBlock(const PageFormat& format, const LeafData& data,
                                 EncodedPage& page) {
  return MiniBlockEncoder(format, data).Encode(page);
}

}  // namespace lance_nd::file
