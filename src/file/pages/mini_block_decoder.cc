#include "file/pages/mini_block_decoder.h"

#include <numeric>

#include "base/memory.h"
#include "file/encodings/dictionary.h"
#include "file/encodings/value_codecs.h"

namespace lance_nd::file {
namespace {

constexpr size_t kChunkTableBuffer = 0;
constexpr size_t kDictionaryBuffer = 2;

// Far above what any writer puts in one; it bounds what a damaged page can make us allocate.
constexpr int64_t kMaxChunkSlots = 1 << 20;

Status MiniBlockMisfit() { return Corrupt("a mini-block page does not fit its description"); }

void AddSlotsWithValues(const LeafShape& shape, std::span<const Run> runs, LevelPlace from,
                        int64_t end_slot, Ranges& slots) {
  for (; from.slot < end_slot; ++from.run, from.used = 0) {
    const Run& run = runs[from.run];
    if (run.def > shape.max_slot_def) continue;
    const int64_t end = std::min(from.slot + run.count - from.used, end_slot);
    if (run.def == 0) Extend(slots, {from.slot, end});
    from.slot = end;
  }
}

}  // namespace

Result<MiniBlockDecoder> MiniBlockDecoder::Open(const LeafShape& shape, const PageLayout& layout,
                                                int64_t rows, PageBuffers& buffers) {
  ARROW_ASSIGN_OR_RAISE(auto levels, LevelDecoder::Make(shape, layout.layers));
  if (!layout.values || static_cast<bool>(layout.rep) != (shape.max_rep > 0))
    return MiniBlockMisfit();
  MiniBlockDecoder decoder(shape, layout, buffers, std::move(levels));
  ARROW_RETURN_NOT_OK(decoder.ReadChunkTable());
  ARROW_RETURN_NOT_OK(decoder.ReadRowIndex(rows));
  ARROW_RETURN_NOT_OK(decoder.ReadDictionary());
  return decoder;
}

MiniBlockDecoder::Chunk MiniBlockDecoder::ChunkAt(int64_t index) const {
  const Start* start = starts_.as<Start>() + index;
  const Range slots{start[0].slot, start[1].slot};
  const Range rows = shape_.max_rep == 0   ? slots
                     : chunk_rows_.empty() ? Range{0, rows_}
                                           : chunk_rows_[index];
  const bool continues_row = shape_.max_rep > 0 && index > 0 &&
                             (chunk_rows_.empty() || chunk_rows_[index - 1].end > rows.begin);
  return {index, {start[0].byte, start[1].byte}, slots, rows, continues_row};
}

Status MiniBlockDecoder::ReadChunkTable() {
  ARROW_ASSIGN_OR_RAISE(const ByteSpan table, buffers_.Whole(kChunkTableBuffer));
  const size_t word = layout_.large_chunks ? 4 : 2;
  const size_t count = table.size() / word;
  if (count == 0 || buffers_.count() <= kChunksBuffer) return MiniBlockMisfit();
  auto* starts = reinterpret_cast<Start*>(starts_.Extend((count + 1) * sizeof(Start)));
  Start next{0, 0};
  for (size_t i = 0; i < count; ++i) {
    const int64_t entry =
        word == 4 ? Load<uint32_t>(table.data() + 4 * i) : Load<uint16_t>(table.data() + 2 * i);
    starts[i] = next;
    next = {next.byte + ((entry >> 4) + 1) * 8, next.slot + (1 << (entry & 15))};
  }
  starts[count] = {next.byte, layout_.slots};
  const int64_t last_slots = layout_.slots - starts[count - 1].slot;
  const bool fits = last_slots >= 0 && last_slots <= kMaxChunkSlots &&
                    next.byte <= buffers_.place(kChunksBuffer).size();
  return fits ? Status::OK() : MiniBlockMisfit();
}

Status MiniBlockDecoder::ReadRowIndex(int64_t rows) {
  rows_ = rows;
  if (shape_.max_rep == 0) return layout_.slots == rows ? Status::OK() : MiniBlockMisfit();
  if (rows == 1 || chunk_count() == 1) return Status::OK();
  chunk_rows_.resize(chunk_count());
  ARROW_ASSIGN_OR_RAISE(const ByteSpan index, buffers_.Whole(buffers_.count() - 1));
  const size_t stride = 8 * (layout_.repetition_index_depth + size_t{1});
  if (stride < 16 || index.size() != stride * chunk_rows_.size()) return MiniBlockMisfit();
  int64_t row = 0;
  for (size_t i = 0; i < chunk_rows_.size(); ++i) {
    const auto ended = Load<uint64_t>(index.data() + stride * i);
    const bool row_goes_on = Load<uint64_t>(index.data() + stride * i + 8) > 0;
    if (ended > static_cast<uint64_t>(rows - row)) return MiniBlockMisfit();
    const int64_t next = row + static_cast<int64_t>(ended);
    chunk_rows_[i] = {row, std::min(rows, next + (row_goes_on ? 1 : 0))};
    row = next;
  }
  return row == rows ? Status::OK() : MiniBlockMisfit();
}

Status MiniBlockDecoder::ReadDictionary() {
  scratch_ = Values(shape_.width);
  if (!layout_.dictionary) return Status::OK();
  const int bits = layout_.values.bits;
  if (bits != 8 && bits != 16 && bits != 32 && bits != 64) return MiniBlockMisfit();
  const bool is_widened = layout_.values.kind == Codec::Kind::kByteStreamSplit && bits == 32 &&
                          layout_.dictionary_size <= 1 << 16;
  scratch_ = Values(is_widened ? 2 : bits / 8);
  dictionary_ = Values(shape_.width);
  ARROW_ASSIGN_OR_RAISE(const ByteSpan bytes, buffers_.Whole(kDictionaryBuffer));
  // Entries may be unused, but they differ, and so take room.
  constexpr int64_t kMostEntriesInByte = 256;
  const int64_t most =
      std::min<int64_t>(INT32_MAX, kMaxChunkSlots + kMostEntriesInByte * std::ssize(bytes));
  if (layout_.dictionary_size > most) {
    return Corrupt("a dictionary claims {} entries, and can hold at most {}",
                   layout_.dictionary_size, most);
  }
  return DecodeValues(layout_.dictionary, Framing::kBlock, {bytes}, layout_.dictionary_size,
                      dictionary_);
}

Ranges MiniBlockDecoder::ChunksMeeting(Range Chunk::* member, RangeSpan wanted) const {
  Ranges found;
  if (wanted.empty()) return found;
  int64_t first = 0;
  for (int64_t end = chunk_count(); first < end;) {
    const int64_t middle = std::midpoint(first, end);
    if ((ChunkAt(middle).*member).end <= wanted.front().begin) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  for (int64_t i = first; i < chunk_count(); ++i) {
    const Range held = ChunkAt(i).*member;
    while (!wanted.empty() && wanted.front().end <= held.begin) wanted = wanted.subspan(1);
    if (wanted.empty()) break;
    if (wanted.front().begin < held.end) Extend(found, {i, i + 1});
  }
  return found;
}

template <typename Visit>
Status MiniBlockDecoder::ForEachChunk(RangeSpan chunks, const Visit& visit) {
  int64_t first_unread = 0;
  if (!chunks.empty() && open_.index == chunks.front().begin) {
    first_unread = open_.index + 1;
    ARROW_RETURN_NOT_OK(visit(ChunkAt(open_.index)));
  } else if (chunk_count() == 1 && !chunks.empty()) {
    // A single chunk has no checksum but that of its buffer.
    ARROW_ASSIGN_OR_RAISE(const ByteSpan bytes, buffers_.Whole(kChunksBuffer));
    ARROW_RETURN_NOT_OK(OpenChunk(ChunkAt(0), bytes));
    return visit(ChunkAt(0));
  }
  // From a disk, a window is still in the processor's cache when it is checked and decoded.
  const int64_t window_bytes = buffers_.file().is_remote() ? 32 << 20 : 128 << 10;
  const int64_t start = buffers_.place(kChunksBuffer).begin;
  const auto place_of = [&](const Chunk& chunk) {
    return Range{start + chunk.bytes.begin, start + chunk.bytes.end};
  };
  std::vector<Chunk> window;
  const auto visit_window = [&]() -> Status {
    if (window.empty()) return Status::OK();
    Ranges places;
    for (const Chunk& chunk : window) Extend(places, place_of(chunk));
    open_ = {};
    window_ = FileBytes();  // So that the next one gets its memory.
    ARROW_ASSIGN_OR_RAISE(window_, buffers_.file().With(std::move(places)));
    for (const Chunk& chunk : window) {
      const ByteSpan bytes = window_.At(place_of(chunk));
      if (buffers_.has_checksums() && Checksum(bytes.first(bytes.size() - 8), chunk.slots.begin) !=
                                          Load<uint64_t>(bytes.last(8).data())) {
        return ChecksumMismatch(place_of(chunk));
      }
      ARROW_RETURN_NOT_OK(OpenChunk(chunk, bytes));
      ARROW_RETURN_NOT_OK(visit(chunk));
    }
    window.clear();
    return Status::OK();
  };
  int64_t gathered = 0;
  for (const Range& stretch : chunks) {
    for (int64_t i = std::max(stretch.begin, first_unread); i < stretch.end; ++i) {
      gathered += window.emplace_back(ChunkAt(i)).bytes.size();
      if (gathered < window_bytes) continue;
      ARROW_RETURN_NOT_OK(visit_window());
      gathered = 0;
    }
  }
  return visit_window();
}

Status MiniBlockDecoder::OpenChunk(const Chunk& chunk, ByteSpan bytes) {
  open_ = {};
  const size_t word = layout_.large_chunks ? 4 : 2;
  const size_t streams = (layout_.rep ? 1 : 0) + (layout_.def ? 1 : 0);
  size_t header = 2;
  size_t position = RoundUp(2 + 2 * streams + word * layout_.values.buffer_count(), 8);
  if (position > bytes.size()) return MiniBlockMisfit();
  bool fits = true;
  const auto next_buffer = [&](size_t width) -> ByteSpan {
    const size_t size = LoadUnsigned(bytes.data() + header, width);
    const size_t start = position;
    header += width;
    position += RoundUp(size, 8);
    fits &= start + size <= bytes.size();
    return fits ? bytes.subspan(start, size) : ByteSpan();
  };
  const ByteSpan rep = layout_.rep ? next_buffer(2) : ByteSpan();
  const ByteSpan def = layout_.def ? next_buffer(2) : ByteSpan();
  for (int i = 0; i < layout_.values.buffer_count(); ++i) value_buffers_[i] = next_buffer(word);
  if (!fits) return MiniBlockMisfit();

  runs_.clear();
  const int64_t count = streams > 0 ? Load<uint16_t>(bytes.data()) : chunk.slots.size();
  ARROW_RETURN_NOT_OK(levels_.Decode(layout_.rep, rep, layout_.def, def, count, runs_));
  int64_t slots = 0;
  int64_t rows = chunk.continues_row ? 1 : 0;
  int64_t values = 0;
  for (const Run& run : runs_) {
    slots += run.def <= shape_.max_slot_def ? run.count : 0;
    rows += run.rep == shape_.max_rep ? run.count : 0;
    values += run.def == 0 ? run.count : 0;
  }
  fits = slots == chunk.slots.size() && rows == chunk.rows.size() && !runs_.empty() &&
         chunk.continues_row == (runs_.front().rep != shape_.max_rep);
  if (!fits) return MiniBlockMisfit();
  open_ = {.index = chunk.index, .has_null_slots = values < slots, .place = chunk.start()};
  return Status::OK();
}

Status MiniBlockDecoder::TakeSlots(const Chunk& chunk, RangeSpan slots, Values& out) {
  if (slots.empty()) return Status::OK();
  const int64_t count = chunk.slots.size();
  if (!layout_.dictionary && slots.front().size() == count) {
    return DecodeValues(layout_.values, Framing::kChunk, value_buffers_, count, out);
  }
  if (!open_.is_decoded) {
    scratch_.Clear();
    ARROW_RETURN_NOT_OK(
        DecodeValues(layout_.values, Framing::kChunk, value_buffers_, count, scratch_));
    open_.is_decoded = true;
  }
  for (const Range& range : slots) {
    if (layout_.dictionary) {
      ARROW_RETURN_NOT_OK(Gather(dictionary_, scratch_, range, out));
    } else {
      out.Append(scratch_, range);
    }
  }
  return Status::OK();
}

Status MiniBlockDecoder::ReadRows(RangeSpan rows, LeafData& out) {
  Ranges kept;
  return ForEachChunk(ChunksMeeting(&Chunk::rows, rows), [&](const Chunk& chunk) {
    RequireMemory(2.0 * sizeof(Run) * static_cast<double>(out.runs.size()));
    kept.clear();
    const LevelPlace end{runs_.size(), 0, chunk.slots.size(), chunk.rows.end};
    const auto moved = [&](const LevelPlace& place, int64_t row) {
      return place.MovedTo(row, runs_, shape_.max_rep, shape_.max_slot_def);
    };
    LevelPlace& to = open_.place;
    if (rows.front().begin < to.next_row) to = chunk.start();
    for (const Range& wanted : Clip(rows, chunk.rows)) {
      const LevelPlace from = moved(to, wanted.begin);
      to = wanted.end == chunk.rows.end ? end : moved(from, wanted.end);
      AppendLevels(runs_, from, to, out);
      if (open_.has_null_slots) {
        AddSlotsWithValues(shape_, runs_, from, to.slot, kept);
      } else {
        Extend(kept, {from.slot, to.slot});
      }
    }
    return TakeSlots(chunk, kept, out.values);
  });
}

Result<int64_t> MiniBlockDecoder::FirstSlotOf(int64_t row) {
  if (row == 0) return 0;
  const Range only{row, row + 1};
  const Ranges chunks = ChunksMeeting(&Chunk::rows, {&only, 1});
  if (chunks.empty()) return MiniBlockMisfit();
  const Range first{chunks.front().begin, chunks.front().begin + 1};
  int64_t slot = 0;
  ARROW_RETURN_NOT_OK(ForEachChunk({&first, 1}, [&](const Chunk& chunk) {
    const LevelPlace place = chunk.start().MovedTo(row, runs_, shape_.max_rep, shape_.max_slot_def);
    slot = chunk.slots.begin + place.slot;
    return place.run < runs_.size() ? Status::OK() : MiniBlockMisfit();
  }));
  return slot;
}

Status MiniBlockDecoder::ReadElements(int64_t row, RangeSpan elements, LeafData& out) {
  ARROW_ASSIGN_OR_RAISE(const int64_t first_slot, FirstSlotOf(row));
  const Ranges slots = Shift({elements.begin(), elements.end()}, first_slot);
  ElementFilter filter(slots);
  Ranges kept;
  bool leaves_row = false;
  ARROW_RETURN_NOT_OK(ForEachChunk(ChunksMeeting(&Chunk::slots, slots), [&](const Chunk& chunk) {
    RequireMemory(2.0 * sizeof(Run) * static_cast<double>(out.runs.size()));
    kept.clear();
    int64_t slot = 0;
    int64_t next_row = chunk.start().next_row;
    for (const Run& run : runs_) {
      if (run.def <= shape_.max_slot_def) {
        filter.Feed(run, chunk.slots.begin + slot, out, [&](Range part) {
          leaves_row |= next_row - 1 + (run.rep == 1 ? part.end : 0) != row;
          if (run.def == 0) Extend(kept, {slot + part.begin, slot + part.end});
        });
        slot += run.count;
      }
      if (run.rep == 1) next_row += run.count;
    }
    return TakeSlots(chunk, kept, out.values);
  }));
  const bool is_whole = !leaves_row && filter.count() == Count(elements);
  return is_whole ? Status::OK() : Corrupt("an array is cut short");
}

}  // namespace lance_nd::file
