#include "table/deletions.h"

#include <algorithm>

#include <arrow/array/array_primitive.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include "base/random.h"
#include "table/bitmap.h"

namespace lance_nd::table {
namespace {

// Lance's ids are random. Ours are this mark and a checksum of the file, which makes the checksum
// outlast Lance's own commits. A random text in the file keeps the id unique.
constexpr uint64_t kIdMark = 0x4C4E4431;

uint64_t IdFor(ByteSpan content) {
  return (kIdMark << 32) | static_cast<uint32_t>(Checksum(content));
}

Status TooManyRows() { return Status::Invalid("it has more rows than its fragment"); }

// The buffers of an Arrow file may be compressed, and claim any size.
class BoundedPool : public arrow::ProxyMemoryPool {
 public:
  explicit BoundedPool(int64_t most) : ProxyMemoryPool(arrow::default_memory_pool()), most_(most) {}

  Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    return size > most_ ? TooManyRows() : ProxyMemoryPool::Allocate(size, alignment, out);
  }

 private:
  int64_t most_;
};

Result<std::vector<uint32_t>> ParseArrowFile(Bytes content, size_t most) {
  constexpr size_t kRoomForPadding = 1 << 20;
  BoundedPool pool(static_cast<int64_t>(content.size() + 4 * most + kRoomForPadding));
  arrow::io::BufferReader input(std::move(content).ToBuffer());
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.memory_pool = &pool;
  ARROW_ASSIGN_OR_RAISE(auto reader, arrow::ipc::RecordBatchFileReader::Open(&input, options));
  const arrow::FieldVector& fields = reader->schema()->fields();
  if (fields.size() != 1 || fields[0]->type()->id() != arrow::Type::UINT32) {
    return Status::Invalid("it is not one column of uint32");
  }
  std::vector<uint32_t> rows;
  for (int index = 0; index < reader->num_record_batches(); ++index) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader->ReadRecordBatch(index));
    ARROW_RETURN_NOT_OK(batch->ValidateFull());
    if (batch->column(0)->null_count() > 0) return Status::Invalid("one of its rows is null");
    const auto count = static_cast<size_t>(batch->num_rows());
    if (count > most - rows.size()) return TooManyRows();
    if (count == 0) continue;
    rows.resize(rows.size() + count);
    std::memcpy(&rows[rows.size() - count], batch->column_data(0)->buffers[1]->data(), 4 * count);
  }
  return rows;
}

Result<std::vector<uint32_t>> Parse(const Fragment& fragment, Bytes content) {
  const DeletionFile& file = *fragment.deletions;
  if (file.id >> 32 == kIdMark && file.id != IdFor(content.span())) {
    return Status::Invalid("it does not match its checksum");
  }
  return file.is_bitmap ? ParseBitmap(content.span(), fragment.physical_rows)
                        : ParseArrowFile(std::move(content), fragment.physical_rows);
}

}  // namespace

Result<Ranges> ReadDeletedRows(store::Store& store, const Fragment& fragment) {
  Ranges deleted;
  if (!fragment.deletions) return deleted;
  const std::string name = fragment.deletions->name(fragment.id);
  const std::string& in_manifest = fragment.deletions->in_manifest;
  ARROW_ASSIGN_OR_RAISE(Bytes content, in_manifest.empty() ? store::ReadFile(store, name)
                                                           : Bytes(AsBytes(in_manifest)));
  auto rows = Parse(fragment, std::move(content));
  if (rows.status().IsOutOfMemory()) return rows.status();
  if (!rows.ok()) return Corrupt("{}/{}: {}", store.uri(), name, rows.status().message());
  if (!std::ranges::is_sorted(*rows)) std::ranges::sort(*rows);
  for (const int64_t row : *rows) {
    if (deleted.empty() || row >= deleted.back().end) Extend(deleted, {row, row + 1});
  }
  if (Count(deleted) != fragment.deleted_rows() ||
      (!deleted.empty() && deleted.back().end > fragment.physical_rows)) {
    return Corrupt("{}/{}: its rows do not fit its fragment", store.uri(), name);
  }
  return deleted;
}

Result<Ranges> ReadLiveRows(store::Store& store, const Fragment& fragment) {
  ARROW_ASSIGN_OR_RAISE(const Ranges deleted, ReadDeletedRows(store, fragment));
  return Complement(deleted, fragment.physical_rows);
}

Status WriteDeletedRows(NewFiles& files, uint64_t read_version, RangeSpan rows,
                        Fragment& fragment) {
  Bytes numbers;
  for (const Range& range : rows) {
    for (int64_t row = range.begin; row < range.end; ++row) numbers.Put(static_cast<uint32_t>(row));
  }
  const int64_t count = Count(rows);
  const auto schema = arrow::schema({arrow::field("row_id", arrow::uint32(), false)});
  const auto column = std::make_shared<arrow::UInt32Array>(count, std::move(numbers).ToBuffer());
  ARROW_ASSIGN_OR_RAISE(const auto output, arrow::io::BufferOutputStream::Create());
  // In the footer, since Lance refuses a schema that has metadata.
  const auto unique = arrow::key_value_metadata({"lance_nd:id"}, {RandomUuid()});
  ARROW_ASSIGN_OR_RAISE(
      const auto writer,
      arrow::ipc::MakeFileWriter(output, schema, arrow::ipc::IpcWriteOptions::Defaults(), unique));
  ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*arrow::RecordBatch::Make(schema, count, {column})));
  ARROW_RETURN_NOT_OK(writer->Close());
  ARROW_ASSIGN_OR_RAISE(const auto buffer, output->Finish());
  const ByteSpan content(buffer->data(), buffer->size());
  fragment.deletions = {.read_version = read_version, .id = IdFor(content), .count = count};
  return files.Write(fragment.deletions->name(fragment.id), content);
}

Result<Deletions> DeleteRows(NewFiles& files, std::span<const Ranges> rows, Manifest& next) {
  std::vector<Fragment>& fragments = next.fragments;
  std::vector<size_t> changed;
  std::vector<bool> is_emptied(fragments.size());
  for (size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].empty()) continue;
    is_emptied[index] = Count(rows[index]) == fragments[index].live_rows();
    if (!is_emptied[index]) changed.push_back(index);
  }
  ARROW_RETURN_NOT_OK(OverlapCalls(files.store(), changed.size(), [&](size_t i) -> Status {
    Fragment& fragment = fragments[changed[i]];
    ARROW_ASSIGN_OR_RAISE(const Ranges before, ReadDeletedRows(files.store(), fragment));
    return WriteDeletedRows(files, next.version, Union(before, rows[changed[i]]), fragment);
  }));
  Deletions deletions;
  deletions.updated.reserve(changed.size());
  for (const size_t index : changed) deletions.updated.push_back(fragments[index]);
  std::vector<Fragment> kept;
  for (size_t index = 0; index < fragments.size(); ++index) {
    if (is_emptied[index]) {
      deletions.removed.push_back(fragments[index].id);
    } else {
      kept.push_back(std::move(fragments[index]));
    }
  }
  fragments = std::move(kept);
  return deletions;
}

}  // namespace lance_nd::table
