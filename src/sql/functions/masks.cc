#include "sql/functions/masks.h"

#include <cmath>
#include <utility>

#include <arrow/array/array_nested.h>
#include <arrow/buffer.h>
#include <arrow/util/bitmap_generate.h>
#include <arrow/util/bitmap_ops.h>

#include "model/values/missing.h"
#include "model/values/searches.h"
#include "model/values/values.h"

namespace lance_nd::sql {
namespace {

using arrow::ArrayData;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

Result<BufferPtr> NewBitmap(int64_t length) {
  return arrow::AllocateBitmap(arrow::bit_util::RoundUpToMultipleOf64(length));
}

template <typename Test>
Result<BufferPtr> BitsWhere(int64_t length, const Test& test) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, NewBitmap(length));
  int64_t i = 0;
  arrow::internal::GenerateBitsUnrolled(bits->mutable_data(), 0, length, [&] { return test(i++); });
  return bits;
}

Result<BufferPtr> CompareBits(const ArrayData& array, double bound, Outcomes wanted) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, NewBitmap(array.length));
  const size_t size = array.length;
  if (array.type->id() == arrow::Type::FLOAT) {
    CompareFloats({array.GetValues<float>(1), size}, static_cast<float>(bound), wanted,
                  bits->mutable_data());
  } else {
    CompareFloats({array.GetValues<double>(1), size}, bound, wanted, bits->mutable_data());
  }
  return bits;
}

Result<BufferPtr> NumberBits(const ArrayData& array) {
  if (array.type->id() != arrow::Type::HALF_FLOAT) return CompareBits(array, 0, {true, true, true});
  constexpr unsigned kMagnitude = 0x7FFF;
  constexpr unsigned kInfinity = 0x7C00;
  const auto* values = array.GetValues<uint16_t>(1);
  return BitsWhere(array.length, [=](int64_t i) { return (values[i] & kMagnitude) <= kInfinity; });
}

Result<BufferPtr> CharacterBits(const ArrayData& texts, char wanted) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr bits, NewBitmap(texts.length));
  model::MarkCharacter(texts, wanted, bits->mutable_data_as<uint64_t>());
  return bits;
}

Result<Datum> MaskNan(const std::vector<Datum>& arguments, const Batch&) {
  if (arguments[0].is_scalar()) {
    const DatumView cell(arguments[0]);
    const bool missing = cell.IsNull(0) || std::isnan(cell.Real(0));
    return missing ? arrow::MakeNullScalar(cell.type()) : arguments[0];
  }
  const ArrayData& array = *arguments[0].array();
  if (array.length == 0) return arguments[0];
  ARROW_ASSIGN_OR_RAISE(BufferPtr valid, NumberBits(array));
  if (array.MayHaveNulls()) {
    arrow::internal::BitmapAnd(array.buffers[0]->data(), array.offset, valid->data(), 0,
                               array.length, 0, valid->mutable_data());
  }
  const int width = array.type->byte_width();
  auto values = arrow::SliceBuffer(array.buffers[1], array.offset * width, array.length * width);
  return ArrayData::Make(array.type, array.length, {std::move(valid), std::move(values)});
}

Result<Datum> TrimTexts(const std::vector<Datum>& arguments, const Batch& batch) {
  ARROW_ASSIGN_OR_RAISE(const auto texts, ToArray(arguments[0], batch.length));
  return model::TrimPadding(texts);
}

/// Applies `kernel` to values of one family, or to the items of lists of them.
Result<NodePtr> ApplyToItems(NodePtr node, Family family, const Kernel& kernel) {
  const TypePtr type = node->type;
  if (node->family() == family) return Apply(type, {std::move(node)}, kernel);
  if (node->family() != Family::kList || FamilyOf(ItemType(type)) != family) return node;
  return Apply(type, {std::move(node)},
               [kernel](const std::vector<Datum>& arguments, const Batch& batch) -> Result<Datum> {
                 ARROW_ASSIGN_OR_RAISE(const auto lists, ToArray(arguments[0], batch.length));
                 const auto& items = static_cast<const arrow::ListArray&>(*lists).values();
                 ARROW_ASSIGN_OR_RAISE(const Datum changed, kernel({items}, {items->length()}));
                 return model::WithItems(*lists, changed.make_array());
               });
}

/// A condition that has the bits which `test` gives, and is null where `values` is.
Result<NodePtr> TestEach(NodePtr values, std::function<Result<BufferPtr>(const ArrayData&)> test) {
  auto kernel = [test = std::move(test)](const std::vector<Datum>& arguments,
                                         const Batch& batch) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const auto array, ToArray(arguments[0], batch.length));
    ARROW_ASSIGN_OR_RAISE(BufferPtr bits, test(*array->data()));
    BufferPtr valid = array->null_bitmap();
    if (valid && array->offset() != 0) {
      ARROW_ASSIGN_OR_RAISE(valid,
                            arrow::internal::CopyBitmap(arrow::default_memory_pool(), valid->data(),
                                                        array->offset(), array->length()));
    }
    return ArrayData::Make(arrow::boolean(), array->length(), {std::move(valid), std::move(bits)});
  };
  return Apply(arrow::boolean(), {std::move(values)}, std::move(kernel));
}

}  // namespace

Result<NodePtr> NanAsNull(NodePtr node) {
  if (node->value && node->family() == Family::kFloat) {
    return node->is_null() || !std::isnan(DatumView(node->value).Real(0))
               ? node
               : NullConstant(node->type);
  }
  return ApplyToItems(std::move(node), Family::kFloat, MaskNan);
}

Result<NodePtr> WithoutPadding(NodePtr node) {
  if (node->is_trimmed || node->is_null()) return node;
  if (node->value && node->family() == Family::kText) {
    const DatumView cell(node->value);
    const std::string_view text = model::WithoutPadding(cell.Text(0));
    return text == cell.Text(0) ? node : Constant(Datum(std::string(text)).scalar());
  }
  ARROW_ASSIGN_OR_RAISE(const NodePtr trimmed, ApplyToItems(node, Family::kText, TrimTexts));
  if (trimmed == node) return node;
  auto marked = std::make_shared<Node>(*trimmed);
  marked->is_trimmed = true;
  return marked;
}

Result<NodePtr> CompareWithFloat(NodePtr values, double bound, Outcomes wanted) {
  return TestEach(std::move(values),
                  [=](const ArrayData& array) { return CompareBits(array, bound, wanted); });
}

Result<NodePtr> EqualsText(NodePtr texts, std::string_view text) {
  return TestEach(std::move(texts), [text = std::string(text)](const ArrayData& array) {
    if (text.size() == 1) return CharacterBits(array, text[0]);
    const auto* offsets = array.GetValues<int32_t>(1);
    const char* bytes = array.GetValues<char>(2, 0);
    return BitsWhere(array.length, [&](int64_t i) {
      return std::string_view(bytes + offsets[i], offsets[i + 1] - offsets[i]) == text;
    });
  });
}

}  // namespace lance_nd::sql
