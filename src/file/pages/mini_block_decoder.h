#pragma once

#include "file/level_place.h"
#include "file/pages/levels.h"
#include "file/pages/stored_page.h"

namespace lance_nd::file {

/// Decodes the chunks of a mini-block page that a read needs, and no others. A read that goes on
/// in the chunk where the last one ended does not decode it again.
class MiniBlockDecoder {
 public:
  /// The arguments must outlive the decoder.
  static Result<MiniBlockDecoder> Open(const LeafShape& shape, const PageLayout& layout,
                                       int64_t rows, PageBuffers& buffers);

  /// Appends these rows, counted from the start of the page.
  Status ReadRows(RangeSpan rows, LeafData& out);

  /// Appends one row that holds these elements of a list. The leaf must lie in exactly one list,
  /// and the list must reach to the last element asked for.
  Status ReadElements(int64_t row, RangeSpan elements, LeafData& out);

 private:
  struct Chunk {
    int64_t index;
    Range bytes;
    Range slots;
    /// Those of which it holds any level.
    Range rows;
    /// Whether the first of those began in an earlier chunk.
    bool continues_row;

    LevelPlace start() const { return {.next_row = rows.begin + (continues_row ? 1 : 0)}; }
  };

  /// The chunk that `runs_` and `value_buffers_` are of.
  struct CurrentChunk {
    int64_t index = -1;
    bool has_null_slots = false;
    /// Whether `scratch_` has its values.
    bool is_decoded = false;
    /// Where the last read of rows ended.
    LevelPlace place;
  };

  struct Start {
    int64_t byte;
    int64_t slot;
  };

  MiniBlockDecoder(const LeafShape& shape, const PageLayout& layout, PageBuffers& buffers,
                   LevelDecoder levels)
      : shape_(shape), layout_(layout), buffers_(buffers), levels_(std::move(levels)) {}

  int64_t chunk_count() const { return static_cast<int64_t>(starts_.size() / sizeof(Start)) - 1; }
  Chunk ChunkAt(int64_t index) const;

  Status ReadChunkTable();
  Status ReadRowIndex(int64_t rows);
  Status ReadDictionary();
  Result<int64_t> FirstSlotOf(int64_t row);

  /// The chunks whose `member` meets any of `wanted`.
  Ranges ChunksMeeting(Range Chunk::* member, RangeSpan wanted) const;

  /// Calls `visit` for each of the chunks, after filling `runs_` and `value_buffers_`.
  template <typename Visit>
  Status ForEachChunk(RangeSpan chunks, const Visit& visit);
  Status OpenChunk(const Chunk& chunk, ByteSpan bytes);

  /// Appends the values in these slots, counted from the start of the open chunk.
  Status TakeSlots(const Chunk& chunk, RangeSpan slots, Values& out);

  const LeafShape& shape_;
  const PageLayout& layout_;
  PageBuffers& buffers_;
  LevelDecoder levels_;
  /// The `Start` of each chunk, and of one more. A point read pays for each of these bytes.
  Bytes starts_;
  /// The rows of each chunk. Empty if they are its slots, or all the page's `rows_`.
  Ranges chunk_rows_;
  int64_t rows_ = 0;
  Values dictionary_;
  Values scratch_;
  std::vector<Run> runs_;
  CurrentChunk open_;
  /// What was last fetched of the chunks.
  FileBytes window_;
  std::array<ByteSpan, 2> value_buffers_;
};

/// Follows the slots of a list and passes on those at wanted positions, as one row.
class ElementFilter {
 public:
  explicit ElementFilter(RangeSpan wanted) : wanted_(wanted) {}

  /// Appends the wanted levels of `run`, whose first slot has this `position`, to `out`, and calls
  /// `keep` with their positions in the run.
  template <typename Keep>
  void Feed(const Run& run, int64_t position, LeafData& out, const Keep& keep) {
    while (!wanted_.empty() && wanted_.front().end <= position) wanted_ = wanted_.subspan(1);
    for (const Range& wanted : wanted_) {
      if (wanted.begin >= position + run.count) break;
      const Range part = {std::max<int64_t>(wanted.begin - position, 0),
                          std::min<int64_t>(wanted.end - position, run.count)};
      if (count_ == 0) {
        AppendRun(out.runs, 1, run.def, 1);
        ++out.rows;
      }
      AppendRun(out.runs, 0, run.def, part.size() - (count_ == 0 ? 1 : 0));
      count_ += part.size();
      keep(part);
    }
  }

  /// How many elements it has passed on.
  int64_t count() const { return count_; }

 private:
  RangeSpan wanted_;
  int64_t count_ = 0;
};

}  // namespace lance_nd::file
