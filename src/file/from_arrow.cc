#include <arrow/array/data.h>
#include <arrow/type.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/bit_util.h>

#include "file/arrow_bridge.h"

namespace lance_nd::file {
namespace {

using arrow::ArrayData;
using arrow::Type;
using Leaves = std::span<const LeafSlot>;

// Lists below `depth` add to a rep, so one rep means different numbers in different leaves. This
// counts from the other end instead: how many of the outer lists a level continues.
struct Start {
  int first;
  int rest;
};

void AppendLevels(const LeafSlot& leaf, Start start, uint16_t def, int64_t count) {
  const auto append = [&](int continued, int64_t times) {
    AppendRun(leaf.data->runs, leaf.shape->max_rep - continued, def, times);
    if (continued == 0) leaf.data->rows += times;
  };
  append(start.first, 1);
  append(start.rest, count - 1);
}

void Shred(const ArrayData& array, Range range, size_t depth, Start start, Leaves leaves);

void ShredList(const ArrayData& items, Range range, size_t depth, Start start, Leaves leaves) {
  if (range.size() > 0) {
    Shred(items, range, depth + 1, {start.first, start.rest + 1}, leaves);
    return;
  }
  for (const LeafSlot& leaf : leaves) {
    AppendLevels(leaf, start, leaf.shape->layers[depth].null_def + 1, 1);
  }
}

template <typename Offset>
void ShredLists(const ArrayData& array, Range range, size_t depth, Start start, Leaves leaves) {
  const auto* offsets = array.GetValues<Offset>(1);
  for (int64_t i = range.begin; i < range.end; ++i) {
    ShredList(*array.child_data[0], {offsets[i], offsets[i + 1]}, depth, start, leaves);
    start.first = start.rest;
  }
}

void AppendValues(const ArrayData& array, Range range, const LeafShape& shape, Values& out) {
  const int64_t first = array.offset + range.begin;
  if (shape.is_bool) {
    uint8_t* flags = out.data().Extend(range.size());
    const uint8_t* bits = array.buffers[1]->data();
    for (int64_t i = 0; i < range.size(); ++i) flags[i] = arrow::bit_util::GetBit(bits, first + i);
  } else if (shape.width != 0) {
    const uint8_t* values = array.buffers[1]->data() + first * shape.width;
    out.data().Append({values, static_cast<size_t>(range.size() * shape.width)});
  } else if (shape.offset_width == 4) {
    out.AppendVariable(array.GetValues<uint8_t>(2, 0), array.GetValues<int32_t>(1, first),
                       range.size());
  } else {
    out.AppendVariable(array.GetValues<uint8_t>(2, 0), array.GetValues<int64_t>(1, first),
                       range.size());
  }
}

void ShredValid(const ArrayData& array, Range range, size_t depth, Start start, Leaves leaves) {
  switch (array.type->id()) {
    case Type::STRUCT:
      for (const auto& child : array.child_data) {
        const size_t count = CountLeaves(*child->type);
        Shred(*child, {array.offset + range.begin, array.offset + range.end}, depth + 1, start,
              leaves.first(count));
        leaves = leaves.subspan(count);
      }
      return;
    case Type::LIST:
      ShredLists<int32_t>(array, range, depth, start, leaves);
      return;
    case Type::LARGE_LIST:
      ShredLists<int64_t>(array, range, depth, start, leaves);
      return;
    default:
      AppendLevels(leaves[0], start, 0, range.size());
      AppendValues(array, range, *leaves[0].shape, leaves[0].data->values);
  }
}

void Shred(const ArrayData& array, Range range, size_t depth, Start start, Leaves leaves) {
  const auto append_nulls = [&](int64_t count) {
    for (const LeafSlot& leaf : leaves) {
      AppendLevels(leaf, start, leaf.shape->layers[depth].null_def, count);
    }
  };
  if (array.type->id() == Type::NA) return append_nulls(range.size());
  if (!array.MayHaveNulls()) return ShredValid(array, range, depth, start, leaves);
  arrow::internal::BitRunReader validity(array.buffers[0]->data(), array.offset + range.begin,
                                         range.size());
  for (int64_t position = range.begin; position < range.end;) {
    const arrow::internal::BitRun run = validity.NextRun();
    if (run.set) {
      ShredValid(array, {position, position + run.length}, depth, start, leaves);
    } else {
      append_nulls(run.length);
    }
    position += run.length;
    start.first = start.rest;
  }
}

}  // namespace

size_t CountLeaves(const arrow::DataType& type) {
  if (type.id() != Type::STRUCT && type.num_fields() == 0) return 1;
  size_t count = 0;
  for (const auto& child : type.fields()) count += CountLeaves(*child->type());
  return count;
}

void AppendRows(const ArrayData& array, size_t depth, Leaves leaves) {
  if (array.length > 0) Shred(array, {0, array.length}, depth, {0, 0}, leaves);
}

void AppendListRow(const ArrayData& items, size_t depth, Leaves leaves) {
  ShredList(items, {0, items.length}, depth, {0, 0}, leaves);
}

}  // namespace lance_nd::file
