#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/range.h"
#include "file/schema.h"

namespace lance_nd::file {

/// How one leaf nests, and how its values are held in memory.
///
/// Levels follow Lance: rep `max_rep` starts a row and lower numbers continue it; def 0 is a value.
/// Going outwards from the leaf, an item or struct takes the next def number for "null", and a list
/// the next two, for "null" and "empty". Every layer counts as nullable, whatever the schema says.
struct LeafShape {
  /// One entry a field, from the top-level column to the leaf.
  struct Layer {
    bool is_list = false;
    uint16_t null_def = 0;

    /// Whether the field is not null at a level with this def. An empty list is not null.
    bool IsValid(uint16_t def) const { return def < null_def || (is_list && def == null_def + 1); }
  };

  std::vector<Layer> layers;
  uint16_t max_rep = 0;
  /// Levels with a higher def lie outside the innermost list, and take no slot in a page.
  uint16_t max_slot_def = 0;
  /// Bytes a value; 0 for text and binary. A boolean takes a byte.
  int width = 0;
  /// Bytes an offset of text or binary takes in a file.
  int offset_width = 4;
  bool is_bool = false;
  /// Of a fixed-size list, which Lance stores as one value. We hold it as a bitmap of its valid
  /// items, followed by the items.
  int list_size = 0;

  /// `path` leads from a top-level field to a leaf.
  static Result<LeafShape> Of(std::span<const Field* const> path);

  /// The def of a row that lacks the whole column.
  uint16_t absent_def() const { return layers.front().null_def; }
};

/// `count` equal levels. As runs, a long array and a long stretch of absent rows both cost nothing.
struct Run {
  uint16_t rep = 0;
  uint16_t def = 0;
  uint32_t count = 0;

  bool operator==(const Run&) const = default;
};

inline void AppendRun(std::vector<Run>& runs, uint16_t rep, uint16_t def, int64_t count) {
  if (!runs.empty() && runs.back().rep == rep && runs.back().def == def) {
    const int64_t added = std::clamp<int64_t>(count, 0, UINT32_MAX - runs.back().count);
    runs.back().count += static_cast<uint32_t>(added);
    count -= added;
  }
  for (; count > 0; count -= UINT32_MAX) {
    // Member by member, since a copy of the whole would wait for these three stores.
    Run& run = runs.emplace_back();
    run.rep = rep;
    run.def = def;
    run.count = static_cast<uint32_t>(std::min<int64_t>(count, UINT32_MAX));
  }
}

/// A sequence of values of one width, or of any length if the width is 0.
class Values {
 public:
  explicit Values(int width = 0) : width_(width) {}

  int width() const { return width_; }
  int64_t count() const { return width_ == 0 ? flags_ + ends_.size() / 8 : data_.size() / width_; }
  /// If so, they are texts of one byte each. Otherwise they may be, too.
  bool are_all_flags() const { return flags_ > 0 && ends_.empty(); }
  /// At most. Flags count as other texts, since they take as much if they follow one.
  size_t memory() const { return data_.size() + 8 * flags_ + ends_.size(); }

  const Bytes& data() const { return data_; }
  /// Whole fixed-width values may be appended here directly.
  Bytes& data() { return data_; }

  /// Where value `index` starts in `data()`; `count()` gives the end.
  int64_t offset(int64_t index) const {
    if (width_ != 0) return index * width_;
    return index <= flags_ ? index : ends_.as<int64_t>()[index - flags_ - 1];
  }

  /// Writes where each of these variable-length values ends, which must fit into an `Offset`.
  template <typename Offset>
  void CopyEnds(Range range, Offset* out) const;

  ByteSpan bytes(Range range) const {
    return {data_.data() + offset(range.begin), data_.data() + offset(range.end)};
  }
  ByteSpan operator[](int64_t index) const { return bytes({index, index + 1}); }

  void Append(ByteSpan value) {
    data_.Append(value);
    if (width_ == 0) EndValue();
  }

  /// Closes a variable-length value whose bytes were appended to `data()`.
  void EndValue() { ends_.Put<int64_t>(static_cast<int64_t>(data_.size())); }

  /// Appends `count` variable-length values, given `count + 1` valid offsets into `base`.
  template <typename Offset>
  void AppendVariable(const uint8_t* base, const Offset* offsets, int64_t count) {
    const int64_t shift = static_cast<int64_t>(data_.size()) - static_cast<int64_t>(offsets[0]);
    data_.Append({base + offsets[0], base + offsets[count]});
    auto* ends = ExtendEnds(count);
    for (int64_t i = 0; i < count; ++i) ends[i] = static_cast<int64_t>(offsets[i + 1]) + shift;
  }

  /// Makes room for so many values in all. Of text and binary, each is taken to have one byte.
  void Reserve(int64_t count);

  /// Appends these variable-length values of `source`. An index is unsigned.
  template <typename Index>
  void AppendPicked(const Values& source, std::span<const Index> indices);

  void Append(const Values& source, Range range);
  void AppendRepeated(ByteSpan value, int64_t times);

  void Clear() {
    data_.Truncate(0);
    flags_ = 0;
    ends_.Truncate(0);
  }

 private:
  /// As quality flags do.
  bool has_single_bytes() const;
  /// Ends `count` values of one `size`, whose bytes are yet to be appended.
  void EndNextValues(int64_t count, int64_t size);
  int64_t* ExtendEnds(int64_t count);

  int width_;
  Bytes data_;
  /// So many texts at the start have one byte each, and no entry in `ends_`.
  int64_t flags_ = 0;
  Bytes ends_;
  /// Flags need no ends, so their room is made only when the first one comes.
  int64_t reserved_ends_ = 0;
};

/// Rows of one leaf. `values` has one entry for each level with def 0, and none for nulls.
struct LeafData {
  explicit LeafData(const LeafShape& shape) : values(shape.width) {}

  std::vector<Run> runs;
  Values values;
  int64_t rows = 0;

  size_t memory() const { return values.memory() + runs.size() * sizeof(Run); }

  /// Appends rows that have one level each: nulls, empty lists, or scalars.
  void AppendRows(const LeafShape& shape, uint16_t def, int64_t count) {
    AppendRun(runs, shape.max_rep, def, count);
    rows += count;
  }

  void Append(const LeafData& source);
  void Append(const LeafShape& shape, const LeafData& source, RangeSpan wanted_rows);
};

/// The rows in which the field at `depth` (0: the top-level column) and its parents are not null.
Ranges RowsPresentAt(const LeafShape& shape, const LeafData& data, size_t depth);

}  // namespace lance_nd::file
