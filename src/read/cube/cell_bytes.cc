#include "read/cube/cell_bytes.h"

#include <algorithm>
#include <cstring>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/util/bitmap_ops.h>

namespace lance_nd::read {
namespace {

using arrow::Type;

bool IsText(const arrow::Array& array) {
  return array.type_id() == Type::STRING || array.type_id() == Type::BINARY;
}

bool IsPlain(const arrow::Array& array) {
  return arrow::is_primitive(array.type_id()) && array.type_id() != Type::BOOL;
}

const char* PlainBytes(const arrow::Array& array, int64_t index) {
  return array.data()->GetValues<char>(1, (array.offset() + index) * array.type()->byte_width());
}

bool HaveSameLengths(const int32_t* offsets, int64_t a, int64_t b, int64_t count) {
  const int32_t shift = offsets[b] - offsets[a];
  return std::equal(offsets + a, offsets + a + count + 1, offsets + b,
                    [shift](int32_t x, int32_t y) { return y - x == shift; });
}

// What lies under a null is compared too, so a false answer is not certain if there are nulls.
bool HaveSameMemory(const arrow::Array& array, int64_t a, int64_t b, int64_t count) {
  if (count == 0 || array.null_count() == array.length()) return true;
  const uint8_t* valid = array.null_bitmap_data();
  if (array.null_count() != 0 &&
      !arrow::internal::BitmapEquals(valid, array.offset() + a, valid, array.offset() + b, count)) {
    return false;
  }
  if (IsPlain(array)) {
    const size_t size = count * array.type()->byte_width();
    return std::memcmp(PlainBytes(array, a), PlainBytes(array, b), size) == 0;
  }
  if (!IsText(array) && array.type_id() != Type::LIST) {
    return array.RangeEquals(a, a + count, b, array, arrow::EqualOptions().nans_equal(true));
  }
  const int32_t* offsets = array.data()->GetValues<int32_t>(1);
  if (!HaveSameLengths(offsets, a, b, count)) return false;
  const int64_t size = offsets[a + count] - offsets[a];
  if (IsText(array)) {
    const uint8_t* text = static_cast<const arrow::BinaryArray&>(array).raw_data();
    return size == 0 || std::memcmp(text + offsets[a], text + offsets[b], size) == 0;
  }
  return HaveSameMemory(*static_cast<const arrow::ListArray&>(array).values(), offsets[a],
                        offsets[b], size);
}

void AppendCounted(std::string_view bytes, std::string& out) {
  const size_t size = bytes.size();
  out.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

void AppendList(const arrow::ListArray& lists, int64_t index, std::string& out) {
  const arrow::Array& items = *lists.values();
  const int64_t first = lists.value_offset(index), count = lists.value_length(index);
  out.append(reinterpret_cast<const char*>(&count), sizeof count);
  if (count == 0 || !IsPlain(items)) {
    for (int64_t i = first; i < first + count; ++i) AppendItem(items, i, out);
    return;
  }
  const size_t start = out.size(), width = items.type()->byte_width();
  out.append(PlainBytes(items, first), count * width);
  for (int64_t i = 0; items.null_count() != 0 && i < count; ++i) {
    if (items.IsValid(first + i)) continue;
    std::fill_n(out.data() + start + i * width, width, '\0');
    out.append(1, 'n').append(reinterpret_cast<const char*>(&i), sizeof i);
  }
  out.push_back('e');
}

}  // namespace

void AppendItem(const arrow::Array& array, int64_t index, std::string& out) {
  out.push_back(array.IsNull(index) ? 'n' : 'v');
  if (array.IsNull(index)) return;
  if (IsPlain(array)) {
    out.append(PlainBytes(array, index), array.type()->byte_width());
  } else if (IsText(array)) {
    AppendCounted(static_cast<const arrow::BinaryArray&>(array).GetView(index), out);
  } else if (array.type_id() == Type::LIST) {
    AppendList(static_cast<const arrow::ListArray&>(array), index, out);
  } else if (array.type_id() == Type::STRUCT) {
    for (const auto& member : static_cast<const arrow::StructArray&>(array).fields()) {
      AppendItem(*member, index, out);
    }
  } else {
    AppendCounted(array.Slice(index, 1)->ToString(), out);
  }
}

bool AreSameItems(const arrow::Array& array, int64_t first, int64_t second) {
  if (array.IsNull(first) || array.IsNull(second))
    return array.IsNull(first) == array.IsNull(second);
  if (HaveSameMemory(array, first, second, 1)) return true;
  if (array.type_id() != Type::LIST) return false;
  std::string a, b;
  AppendItem(array, first, a);
  AppendItem(array, second, b);
  return a == b;
}

bool IsConstant(const arrow::Array& array) {
  return array.length() < 2 || HaveSameMemory(array, 0, 1, array.length() - 1);
}

std::vector<int64_t> FindChanges(const arrow::Array& array) {
  std::vector<int64_t> changes;
  if (IsConstant(array)) return changes;
  for (int64_t index = 1; index < array.length(); ++index) {
    if (!AreSameItems(array, index - 1, index)) changes.push_back(index);
  }
  return changes;
}

}  // namespace lance_nd::read
