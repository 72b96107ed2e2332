#include "model/values/rows.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/scalar.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/bitmap_ops.h>

namespace lance_nd::model {
namespace {

Ranges SetBits(const uint8_t* bitmap, int64_t offset, int64_t length) {
  Ranges positions;
  arrow::internal::VisitSetBitRunsVoid(bitmap, offset, length, [&](int64_t first, int64_t count) {
    Extend(positions, {first, first + count});
  });
  return positions;
}

}  // namespace

const ColumnPath& RecordPath() {
  static const ColumnPath path = {std::string(kGlobalAttrs), std::string(kEncodingAttribute)};
  return path;
}

const ColumnPath& PlainPath() {
  static const ColumnPath path = {std::string(kPlainColumn)};
  return path;
}

Ranges ValidPositions(const arrow::Array& values) {
  if (values.null_count() == values.length()) return {};
  return SetBits(values.null_bitmap_data(), values.offset(), values.length());
}

Ranges TruePositions(const arrow::Array& booleans) {
  if (booleans.null_count() == booleans.length()) return {};
  const uint8_t* bits = booleans.data()->buffers[1]->data();
  const int64_t offset = booleans.offset(), length = booleans.length();
  if (booleans.null_count() == 0) return SetBits(bits, offset, length);
  std::vector<uint8_t> both(arrow::bit_util::BytesForBits(length));
  arrow::internal::BitmapAnd(bits, offset, booleans.null_bitmap_data(), offset, length, 0,
                             both.data());
  return SetBits(both.data(), 0, length);
}

Result<ArrayPtr> MaskOf(RangeSpan positions, int64_t length) {
  ARROW_ASSIGN_OR_RAISE(const auto bits, arrow::AllocateEmptyBitmap(length));
  for (const Range& range : positions) {
    arrow::bit_util::SetBitsTo(bits->mutable_data(), range.begin, range.size(), true);
  }
  return std::make_shared<arrow::BooleanArray>(length, bits);
}

Status Rows::Load(std::span<const ColumnPath> paths) {
  std::vector<ColumnPath> wanted;
  for (const ColumnPath& path : paths) {
    if (arrays_.emplace(path, nullptr).second && Holds(path)) wanted.push_back(path);
  }
  if (wanted.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto arrays, stored_.Read(wanted, Complement({}, size())));
  for (size_t i = 0; i < wanted.size(); ++i) arrays_[wanted[i]] = arrays[i];
  return Status::OK();
}

Result<ArrayPtr> Rows::Get(const ColumnPath& path) {
  if (const auto found = arrays_.find(path); found != arrays_.end()) return found->second;
  ARROW_RETURN_NOT_OK(Load({&path, 1}));
  return arrays_[path];
}

Result<Ranges> Rows::Having(const ColumnPath& path) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Get(path));
  return values ? ValidPositions(*values) : Ranges();
}

Result<ScalarPtr> Rows::ValueAt(const Fields& fields, std::string_view name, int64_t row) {
  for (const Field& field : fields) {
    if (field.name != name) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Get(field.path));
    if (values && values->IsValid(row)) return values->GetScalar(row);
  }
  return nullptr;
}

Result<Ranges> Rows::Plain() {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr marks, Get(PlainPath()));
  return marks && marks->type_id() == arrow::Type::BOOL ? TruePositions(*marks) : Ranges();
}

Status Rows::LoadRecords(RangeSpan rows) {
  constexpr int64_t kAtOnce = 256;
  const ColumnPath& path = RecordPath();
  if (rows.empty() || !Holds(path)) return Status::OK();
  const Ranges wanted = Intersection(rows, Complement(loaded_records_, size()));
  records_.resize(size());
  const Renames renames = wanted.empty() ? Renames() : stored_.renames();
  const auto parse = [&](std::string_view text) {
    auto record = cache_.Get(text);
    return renames.empty() ? record : std::make_shared<const Record>(WithRenames(*record, renames));
  };
  for (int64_t first = 0, count = Count(wanted); first < count; first += kAtOnce) {
    const Range window{first, first + kAtOnce};
    const Ranges some = Pick(wanted, {&window, 1});
    ARROW_ASSIGN_OR_RAISE(const auto texts, stored_.Read({&path, 1}, some));
    int64_t index = 0;
    std::string_view previous;
    std::shared_ptr<const Record> record;
    ARROW_RETURN_NOT_OK(ForEachRow(some, [&](int64_t row) {
      const std::string_view text = TextAt(*texts[0], index++).value_or("");
      if (text != previous) record = text.empty() ? nullptr : parse(text);
      previous = text;
      records_[row] = record;
      return Status::OK();
    }));
  }
  loaded_records_ = Union(loaded_records_, wanted);
  return Status::OK();
}

}  // namespace lance_nd::model
