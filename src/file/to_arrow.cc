#include <arrow/array/array_base.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/bit_util.h>

#include "base/exceptions.h"
#include "base/flag_offsets.h"
#include "base/memory.h"
#include "base/text.h"
#include "file/arrow_bridge.h"

namespace lance_nd::file {
namespace {

using arrow::ArrayData;
using arrow::Type;
using Leaves = std::span<const LeafSlot>;

// Tells which levels of a leaf stand for an entry in the array of the field at some depth.
class Entries {
 public:
  Entries(const LeafShape& shape, size_t depth) : layer_(shape.layers[depth]) {
    for (size_t outer = 0; outer < depth; ++outer) {
      if (shape.layers[outer].is_list) def_limit_ = shape.layers[outer].null_def;
    }
    for (size_t inner = depth; inner < shape.layers.size(); ++inner) {
      min_rep_ += shape.layers[inner].is_list;
    }
  }

  bool StartsEntries(const Run& run) const { return run.rep >= min_rep_ && run.def < def_limit_; }
  bool IsValid(const Run& run) const { return layer_.IsValid(run.def); }

 private:
  LeafShape::Layer layer_;
  int min_rep_ = 0;
  int def_limit_ = UINT16_MAX;
};

// Sets the length, validity and null count.
void AssembleValidity(const LeafSlot& leaf, size_t depth, ArrayData& array) {
  const Entries entries(*leaf.shape, depth);
  int64_t nulls = 0;
  int64_t length = 0;
  for (const Run& run : leaf.data->runs) {
    const int64_t count = entries.StartsEntries(run) ? run.count : 0;
    length += count;
    if (run.def > 0 && !entries.IsValid(run)) nulls += count;
  }
  array.length = length;
  array.null_count = nulls;
  array.buffers = {nullptr};
  if (nulls == 0) return;
  Bytes bitmap;
  bitmap.AppendZeros(arrow::bit_util::BytesForBits(array.length));
  // Nulls come in fewer runs than lists do.
  arrow::bit_util::SetBitsTo(bitmap.data(), 0, array.length, true);
  int64_t position = 0;
  for (const Run& run : leaf.data->runs) {
    if (!entries.StartsEntries(run)) continue;
    if (!entries.IsValid(run))
      arrow::bit_util::SetBitsTo(bitmap.data(), position, run.count, false);
    position += run.count;
  }
  array.buffers[0] = std::move(bitmap).ToBuffer();
}

template <typename Offset>
Result<int64_t> AssembleListOffsets(const LeafSlot& leaf, size_t depth, ArrayData& array) {
  const Entries lists(*leaf.shape, depth);
  const Entries items(*leaf.shape, depth + 1);
  Bytes offsets;
  auto* out = reinterpret_cast<Offset*>(offsets.Extend((array.length + 1) * sizeof(Offset)));
  int64_t total = 0;
  for (const Run& run : leaf.data->runs) {
    const int64_t step = items.StartsEntries(run) ? 1 : 0;
    if (lists.StartsEntries(run)) {
      for (int64_t i = 0; i < run.count; ++i) *out++ = static_cast<Offset>(total + i * step);
    }
    total += step * run.count;
  }
  if (total > std::numeric_limits<Offset>::max()) {
    return Status::CapacityError("too many values for one Arrow array");
  }
  *out = static_cast<Offset>(total);
  array.buffers.push_back(std::move(offsets).ToBuffer());
  return total;
}

// Takes the leaf's values, which have `width` bytes each, and puts as many fillers for each null.
Bytes TakeSlots(const LeafSlot& leaf, const ArrayData& array, size_t width, uint8_t filler) {
  Values& values = leaf.data->values;
  if (array.null_count == 0) return std::move(values.data());
  RequireMemory(static_cast<double>(array.length) * static_cast<double>(width));
  Bytes slots;
  slots.Reserve(array.length * width);
  int64_t next = 0;
  for (const Run& run : leaf.data->runs) {
    if (run.def == 0) {
      slots.Append(values.bytes({next, next + run.count}));
      next += run.count;
    } else if (run.def <= leaf.shape->max_slot_def) {
      std::fill_n(slots.Extend(run.count * width), run.count * width, filler);
    }
  }
  return slots;
}

template <typename Offset>
std::shared_ptr<arrow::Buffer> OffsetsOfTexts(const LeafSlot& leaf, const ArrayData& array) {
  const Values& values = leaf.data->values;
  Bytes offsets;
  auto* out = reinterpret_cast<Offset*>(offsets.Extend((array.length + 1) * sizeof(Offset)));
  *out++ = 0;
  // The ends of the values between two nulls are copied at once.
  const bool has_nulls = array.null_count > 0;
  Range pending{0, has_nulls ? 0 : array.length};
  const auto copy_pending = [&] {
    values.CopyEnds(pending, out);
    out += pending.size();
    pending.begin = pending.end;
  };
  for (const Run& run : has_nulls ? leaf.data->runs : std::span<const Run>()) {
    if (run.def == 0) {
      pending.end += run.count;
    } else if (run.def <= leaf.shape->max_slot_def) {
      copy_pending();
      out = std::fill_n(out, run.count, static_cast<Offset>(values.offset(pending.end)));
    }
  }
  copy_pending();
  return std::move(offsets).ToBuffer();
}

template <typename Offset>
Status AssembleVariable(const LeafSlot& leaf, FlagOffsets offsets, ArrayData& array) {
  Values& values = leaf.data->values;
  if (values.data().size() > std::numeric_limits<Offset>::max()) {
    return Status::CapacityError("too much text for one Arrow array");
  }
  const bool needs_check =
      arrow::is_string(array.type->id()) && !IsAscii(AsText(values.data().span()));
  for (int64_t i = 0; needs_check && i < values.count(); ++i) {
    if (!IsUtf8(AsText(values[i]))) return Corrupt("a text is not UTF-8");
  }
  if (sizeof(Offset) == sizeof(int32_t) && offsets == FlagOffsets::kShared &&
      values.are_all_flags() && array.length <= kMostSharedFlags) {
    array.buffers.push_back(SharedFlagOffsets(array.length));
    // No blank or NUL, which would look like padding.
    array.buffers.push_back(TakeSlots(leaf, array, 1, '?').ToBuffer());
  } else {
    array.buffers.push_back(OffsetsOfTexts<Offset>(leaf, array));
    array.buffers.push_back(std::move(values.data()).ToBuffer());
  }
  return Status::OK();
}

void AssembleFixed(const LeafSlot& leaf, ArrayData& array) {
  Bytes slots = TakeSlots(leaf, array, leaf.shape->width, 0);
  if (leaf.shape->is_bool) {
    Bytes bits;
    bits.AppendZeros(arrow::bit_util::BytesForBits(array.length));
    for (int64_t i = 0; i < array.length; ++i) {
      arrow::bit_util::SetBitTo(bits.data(), i, slots.data()[i] != 0);
    }
    slots = std::move(bits);
  }
  array.buffers.push_back(std::move(slots).ToBuffer());
}

// Takes apart the slots that `AssembleFixed` has made into the child array of their items.
void UnzipFixedSizeLists(const LeafShape& shape, ArrayData& array) {
  const int64_t size = shape.list_size;
  const int64_t bitmap_bytes = arrow::bit_util::BytesForBits(size);
  Bytes valid;
  Bytes items;
  valid.AppendZeros(arrow::bit_util::BytesForBits(array.length * size));
  for (int64_t i = 0; i < array.length; ++i) {
    const uint8_t* slot = array.buffers[1]->data() + i * shape.width;
    for (int64_t item = 0; item < size; ++item) {
      arrow::bit_util::SetBitTo(valid.data(), i * size + item, arrow::bit_util::GetBit(slot, item));
    }
    items.Append({slot + bitmap_bytes, slot + shape.width});
  }
  array.buffers.pop_back();
  array.child_data = {ArrayData::Make(array.type->field(0)->type(), array.length * size,
                                      {std::move(valid).ToBuffer(), std::move(items).ToBuffer()})};
}

Result<std::shared_ptr<ArrayData>> AssembleField(const std::shared_ptr<arrow::DataType>& type,
                                                 size_t depth, int64_t rows, Leaves leaves,
                                                 FlagOffsets offsets, bool is_in_list = false) {
  const auto guide = std::ranges::find_if(leaves, [](const LeafSlot& leaf) { return leaf.data; });
  if (guide == leaves.end() || type->id() == Type::NA) {
    for (const LeafSlot& leaf : leaves) {
      RequireMemory(static_cast<double>(rows) *
                    std::max(leaf.shape->width, leaf.shape->offset_width));
    }
    ARROW_ASSIGN_OR_RAISE(auto nulls, arrow::MakeArrayOfNull(type, rows));
    return nulls->data();
  }
  auto array = std::make_shared<ArrayData>(type, 0);
  // A list has just counted its items in these levels, and each of them has a value.
  if (is_in_list && type->num_fields() == 0 && guide->data->values.count() == rows) {
    array = ArrayData::Make(type, rows, {nullptr}, /*null_count=*/0);
  } else {
    AssembleValidity(*guide, depth, *array);
  }
  if (array->length != rows) return Corrupt("the columns of a struct differ in length");
  if (type->id() == Type::FIXED_SIZE_LIST) {
    AssembleFixed(*guide, *array);
    UnzipFixedSizeLists(*guide->shape, *array);
    return array;
  }
  if (type->id() == Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(rows, AssembleListOffsets<int32_t>(*guide, depth, *array));
  } else if (type->id() == Type::LARGE_LIST) {
    ARROW_ASSIGN_OR_RAISE(rows, AssembleListOffsets<int64_t>(*guide, depth, *array));
  }
  for (const auto& child : type->fields()) {
    const size_t count = CountLeaves(*child->type());
    ARROW_ASSIGN_OR_RAISE(array->child_data.emplace_back(),
                          AssembleField(child->type(), depth + 1, rows, leaves.first(count),
                                        offsets, arrow::is_var_length_list(type->id())));
    leaves = leaves.subspan(count);
  }
  if (type->num_fields() > 0) return array;
  if (guide->shape->width != 0) {
    AssembleFixed(*guide, *array);
  } else if (guide->shape->offset_width == 4) {
    ARROW_RETURN_NOT_OK(AssembleVariable<int32_t>(*guide, offsets, *array));
  } else {
    ARROW_RETURN_NOT_OK(AssembleVariable<int64_t>(*guide, offsets, *array));
  }
  return array;
}

}  // namespace

Result<std::shared_ptr<ArrayData>> Assemble(const std::shared_ptr<arrow::DataType>& type,
                                            size_t depth, int64_t rows, Leaves leaves,
                                            FlagOffsets offsets) {
  return RunCatching([&] { return AssembleField(type, depth, rows, leaves, offsets); });
}

}  // namespace lance_nd::file
