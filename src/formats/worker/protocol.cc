#include "formats/worker/protocol.h"

#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

namespace lance_nd::netcdf {
namespace {

using ArrayPointer = std::shared_ptr<arrow::Array>;
using BufferPointer = std::shared_ptr<arrow::Buffer>;

constexpr size_t kMaxKnownBytes = 4 * 1024 * 1024;
/// What an attribute takes in memory beyond its bytes in a message.
constexpr size_t kBytesPerKnown = 256;

/// Arrays of these types travel as their buffers, tagged with the type's place in this list.
const arrow::DataTypeVector& FlatTypes() {
  static const arrow::DataTypeVector types = [] {
    arrow::DataTypeVector all = arrow::NumericTypes();
    all.insert(all.end(), {arrow::utf8(), arrow::binary(), arrow::boolean()});
    for (const auto unit : arrow::TimeUnit::values())
      all.insert(all.end(), {arrow::timestamp(unit), arrow::duration(unit)});
    return all;
  }();
  return types;
}
constexpr uint8_t kIpcTag = 255;

enum class ScalarForm : uint8_t { kText, kList, kOnlyItem };

uint8_t TagOf(const arrow::DataType& type) {
  const arrow::DataTypeVector& types = FlatTypes();
  for (size_t tag = 0; tag < types.size(); ++tag) {
    if (types[tag]->id() == type.id() && types[tag]->Equals(type)) return tag;
  }
  return kIpcTag;
}

Status PutIpc(const ArrayPointer& array, MessageWriter& message) {
  const auto schema = arrow::schema({arrow::field("values", array->type())});
  ARROW_ASSIGN_OR_RAISE(auto stream, arrow::io::BufferOutputStream::Create());
  ARROW_ASSIGN_OR_RAISE(auto writer, arrow::ipc::MakeStreamWriter(stream, schema));
  const auto batch = arrow::RecordBatch::Make(schema, array->length(), {array});
  ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*batch));
  ARROW_RETURN_NOT_OK(writer->Close());
  ARROW_ASSIGN_OR_RAISE(const BufferPointer bytes, stream->Finish());
  message.PutBuffer(bytes, 0, bytes->size());
  return Status::OK();
}

Result<ArrayPointer> GetIpc(MessageReader& message) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto stream = std::make_shared<arrow::io::BufferReader>(message.GetBuffer());
  ARROW_ASSIGN_OR_RAISE(auto reader, arrow::ipc::RecordBatchStreamReader::Open(stream, options));
  ARROW_ASSIGN_OR_RAISE(auto batch, reader->Next());
  if (!batch || batch->num_columns() != 1) return GarbledMessage();
  ARROW_RETURN_NOT_OK(batch->Validate());
  return batch->column(0);
}

Status PutBits(const arrow::ArrayData& array, int buffer_index, MessageWriter& message) {
  BufferPointer bits = array.buffers[buffer_index];
  if (array.offset != 0 && array.length != 0) {
    ARROW_ASSIGN_OR_RAISE(
        bits, arrow::internal::CopyBitmap(arrow::default_memory_pool(), bits->data(), array.offset,
                                          array.length));
  }
  message.PutBuffer(bits, 0, arrow::bit_util::BytesForBits(array.length));
  return Status::OK();
}

void PutStrings(const arrow::ArrayData& array, MessageWriter& message) {
  constexpr int64_t kWidth = sizeof(int32_t);
  const int32_t none = 0;
  const int32_t* offsets = array.length == 0 ? &none : array.GetValues<int32_t>(1);
  if (array.length != 0 && offsets[0] == 0) {
    message.PutBuffer(array.buffers[1], array.offset * kWidth, (array.length + 1) * kWidth);
  } else {
    std::vector<int32_t> from_zero(offsets, offsets + array.length + 1);
    for (int32_t& offset : from_zero) offset -= offsets[0];
    message.PutBuffer(arrow::Buffer::FromVector(std::move(from_zero)), 0,
                      (array.length + 1) * kWidth);
  }
  message.PutBuffer(array.buffers[2], offsets[0], offsets[array.length] - offsets[0]);
}

}  // namespace

Status PutArray(const ArrayPointer& values, MessageWriter& message) {
  const arrow::ArrayData& array = *values->data();
  const uint8_t tag = TagOf(*array.type);
  message.Put(tag);
  if (tag == kIpcTag) return PutIpc(values, message);
  message.Put(array.length);
  message.Put(values->null_count());
  if (values->null_count() != 0) ARROW_RETURN_NOT_OK(PutBits(array, 0, message));
  if (array.type->id() == arrow::Type::BOOL) return PutBits(array, 1, message);
  if (arrow::is_binary_like(array.type->id())) {
    PutStrings(array, message);
  } else {
    const int64_t width = array.type->byte_width();
    message.PutBuffer(array.buffers[1], array.offset * width, array.length * width);
  }
  return Status::OK();
}

Result<ArrayPointer> GetArray(MessageReader& message) {
  const auto tag = message.Get<uint8_t>();
  if (tag == kIpcTag) return GetIpc(message);
  if (tag >= FlatTypes().size()) return GarbledMessage();
  const auto& type = FlatTypes()[tag];
  const auto length = message.Get<int64_t>();
  const auto null_count = message.Get<int64_t>();
  const bool strings = arrow::is_binary_like(type->id());
  arrow::BufferVector buffers(strings ? 3 : 2);
  for (size_t i = null_count == 0 ? 1 : 0; i < buffers.size(); ++i) {
    buffers[i] = message.GetBuffer();
  }
  if (!message.status().ok() || length < 0 || length > buffers[1]->size() * 8)
    return GarbledMessage();
  const int64_t bits = strings ? (length + 1) * 32 : length * type->bit_width();
  if (buffers[1]->size() * 8 < bits || (buffers[0] && buffers[0]->size() * 8 < length) ||
      (strings && buffers[1]->data_as<int32_t>()[length] != buffers[2]->size())) {
    return GarbledMessage();
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, length, std::move(buffers), null_count));
}

namespace {

Status PutScalar(const arrow::Scalar& scalar, MessageWriter& message) {
  const arrow::Type::type id = scalar.type->id();
  if (scalar.is_valid && id == arrow::Type::STRING) {
    message.Put(ScalarForm::kText);
    message.Put(static_cast<const arrow::StringScalar&>(scalar).view());
    return Status::OK();
  }
  if (scalar.is_valid && arrow::is_list(id)) {
    message.Put(ScalarForm::kList);
    return PutArray(static_cast<const arrow::BaseListScalar&>(scalar).value, message);
  }
  message.Put(ScalarForm::kOnlyItem);
  if (const uint8_t tag = TagOf(*scalar.type);
      scalar.is_valid && tag != kIpcTag && arrow::is_numeric(id)) {
    // What `PutArray` would write, without making an array for each attribute.
    const auto bytes = static_cast<const arrow::internal::PrimitiveScalarBase&>(scalar).view();
    message.Put(tag);
    message.Put<int64_t>(1);
    message.Put<int64_t>(0);
    message.PutBuffer(std::make_shared<arrow::Buffer>(bytes), 0, bytes.size());
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPointer array, arrow::MakeArrayFromScalar(scalar, 1));
  return PutArray(array, message);
}

Result<std::shared_ptr<arrow::Scalar>> GetScalar(MessageReader& message) {
  const auto form = message.Get<ScalarForm>();
  if (form == ScalarForm::kText) {
    return std::make_shared<arrow::StringScalar>(message.Get<std::string>());
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPointer array, GetArray(message));
  if (form == ScalarForm::kList) return std::make_shared<arrow::ListScalar>(std::move(array));
  return array->GetScalar(0);
}

/// A list is a message of its own, so that its bytes do not depend on where it lies.
Status PutAttributes(const std::vector<Attribute>& attrs, MessageWriter& scratch,
                     MessageWriter& message) {
  scratch.Clear();
  scratch.Put<uint32_t>(attrs.size());
  for (const Attribute& attr : attrs) {
    scratch.Put(attr.name);
    ARROW_RETURN_NOT_OK(PutScalar(*attr.value, scratch));
  }
  message.PutMessage(scratch);
  return Status::OK();
}

}  // namespace

Status PutDataset(const Dataset& dataset, MessageWriter& message) {
  MessageWriter scratch;
  message.Put(dataset.encoding);
  ARROW_RETURN_NOT_OK(PutAttributes(dataset.attrs, scratch, message));
  message.Put<uint32_t>(dataset.variables.size());
  for (const Variable& variable : dataset.variables) {
    if (!variable.values || variable.dims.size() != variable.shape.size()) {
      return InvalidArgument("variable '{}' lacks values, or a size for each dimension",
                             variable.name);
    }
    message.Put(variable.name);
    message.Put(variable.raw);
    message.Put(variable.dims);
    message.Put(variable.shape);
    ARROW_RETURN_NOT_OK(PutAttributes(variable.attrs, scratch, message));
    ARROW_RETURN_NOT_OK(PutArray(variable.values, message));
  }
  return Status::OK();
}

Result<std::vector<Attribute>> DatasetReader::GetAttributes(MessageReader& message) {
  const auto bytes = message.Get<std::string_view>();
  if (const auto known = known_lists_.find(bytes); known != known_lists_.end()) {
    return known->second.attrs;
  }
  if (known_bytes_ > kMaxKnownBytes) {
    known_lists_.clear();
    known_bytes_ = 0;
  }
  // A copy, so that a list does not keep the arrays of its first file alive.
  ARROW_ASSIGN_OR_RAISE(BufferPointer copy, arrow::Buffer(bytes).CopySlice(0, bytes.size()));
  MessageReader list(copy);
  std::vector<Attribute> attrs(list.GetCount());
  for (Attribute& attr : attrs) {
    list.Get(attr.name);
    ARROW_ASSIGN_OR_RAISE(attr.value, GetScalar(list));
  }
  ARROW_RETURN_NOT_OK(list.status());
  known_bytes_ += bytes.size() + (attrs.size() + 1) * kBytesPerKnown;
  known_lists_.emplace(std::string_view(*copy), AttributeList{copy, attrs});
  return attrs;
}

Result<Dataset> DatasetReader::Get(MessageReader& message) {
  Dataset dataset;
  message.Get(dataset.encoding);
  ARROW_ASSIGN_OR_RAISE(dataset.attrs, GetAttributes(message));
  dataset.variables.resize(message.GetCount());
  for (Variable& variable : dataset.variables) {
    message.Get(variable.name);
    message.Get(variable.raw);
    message.Get(variable.dims);
    message.Get(variable.shape);
    if (variable.dims.size() != variable.shape.size()) return GarbledMessage();
    ARROW_ASSIGN_OR_RAISE(variable.attrs, GetAttributes(message));
    ARROW_ASSIGN_OR_RAISE(variable.values, GetArray(message));
  }
  ARROW_RETURN_NOT_OK(message.status());
  return dataset;
}

}  // namespace lance_nd::netcdf
