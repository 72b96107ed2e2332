#include "file/file_writer.h"

#include <algorithm>
#include <unordered_set>

#include "file/container.h"

namespace lance_nd::file {
namespace {

// Of decoded rows. Larger pages compress no better, and make small reads dearer.
constexpr size_t kPageBytes = 4 << 20;

std::vector<int64_t> LongRows(const LeafShape& shape, const LeafData& data) {
  std::vector<int64_t> rows;
  int64_t row = -1;
  int64_t slots = 0;
  for (const Run& run : data.runs) {
    if (run.rep == shape.max_rep) row += run.count;
    slots = run.rep == shape.max_rep ? 1 : slots + run.count;
    if (IsLongRow(shape, slots) && (rows.empty() || rows.back() != row)) rows.push_back(row);
  }
  return rows;
}

std::string DescribeFile(const Schema& schema, int64_t rows) {
  std::string descriptor;
  proto::Writer message(descriptor);
  {
    proto::Writer inner(message, 1);
    // Readers take the fields' metadata from the manifest.
    WriteFields(inner, 1, schema.fields, FieldDetail::kWithoutMetadata);
    proto::Write(inner, 5, schema.metadata);
  }
  message.add_uint64(2, rows);
  return descriptor;
}

}  // namespace

FileWriter::FileWriter(std::unique_ptr<store::OutputFile> output, int minor_version,
                       size_t memory_budget)
    : sink_(std::move(output), memory_budget / 8),
      minor_version_(minor_version),
      memory_budget_(memory_budget) {}

void FileWriter::Join(ParallelWrites& writes) {
  parallel_ = &writes;
  tasks_.DrawFrom(writes.spare_threads());
}

Result<FileWriter::Column*> FileWriter::AddColumn(std::span<const Field* const> path) {
  ARROW_ASSIGN_OR_RAISE(auto format, PageFormat::Of(path, minor_version_));
  return &columns_.emplace_back(std::move(format));
}

bool FileWriter::Column::HasRatioFor(size_t memory) const {
  return 4 * memory_encoded_ >= static_cast<int64_t>(memory);
}

int64_t FileWriter::Column::Estimate(size_t memory) const {
  const auto size = static_cast<int64_t>(memory);
  if (size == 0 || !HasRatioFor(memory)) return size;
  const double ratio = static_cast<double>(bytes_encoded_) / static_cast<double>(memory_encoded_);
  return static_cast<int64_t>(ratio * static_cast<double>(size));
}

std::vector<const PageSink::Note*> FileWriter::Column::Notes() const {
  std::vector<const PageSink::Note*> notes;
  for (const auto& stretch : pages_) {
    for (const PageSink::Note& note : stretch) notes.push_back(&note);
  }
  return notes;
}

void FileWriter::Recount(Column& column) {
  const size_t memory = column.squeezed_.memory + column.pending_.memory();
  const int64_t estimate = column.Estimate(column.full_memory());
  pending_memory_ += memory - std::exchange(column.counted_memory_, memory);
  estimate_pending_ += estimate - std::exchange(column.counted_estimate_, estimate);
}

Status FileWriter::Appended(Column& column) {
  Recount(column);
  if (column.full_memory() >= kPageBytes) return Flush(column);
  return pending_memory_ > memory_budget_ ? MakeRoom() : Status::OK();
}

Status FileWriter::Append(Column& column, LeafData rows) {
  const LeafShape& shape = column.shape();
  const std::vector<int64_t> long_rows = LongRows(shape, rows);
  const auto append = [&](Range range) {
    if (range.size() < rows.rows) {
      column.pending_.Append(shape, rows, {&range, 1});
    } else if (column.pending_.rows > 0) {
      column.pending_.Append(rows);
    } else {
      std::swap(column.pending_, rows);
    }
  };
  const int64_t count = rows.rows;
  int64_t next = 0;
  for (const int64_t row : long_rows) {
    if (row > next) append({next, row});
    ARROW_RETURN_NOT_OK(Flush(column));
    append({row, row + 1});
    ARROW_RETURN_NOT_OK(Flush(column));
    next = row + 1;
  }
  if (next < count) append({next, count});
  return Appended(column);
}

void FileWriter::Abandon(Column& column) {
  column.pending_ = LeafData(column.shape());
  column.squeezed_ = {};
  Recount(column);
}

void FileWriter::Squeeze(Column& column) {
  constexpr size_t kWorthSqueezing = 2 << 10;
  Column::Squeezed& squeezed = column.squeezed_;
  const size_t memory = column.pending_.memory();
  if (squeezed.is_futile || memory < kWorthSqueezing || memory >= kPageBytes) return;
  std::optional<SqueezedRows> piece = SqueezedRows::Of(column.pending_);
  squeezed.is_futile = !piece;
  if (!piece) return;
  squeezed.rows += std::exchange(column.pending_, LeafData(column.shape())).rows;
  squeezed.full_memory += memory;
  squeezed.memory += piece->memory();
  squeezed.pieces.push_back(*std::move(piece));
  Recount(column);
}

// Leaves the small columns to grow, so that they do not end up as many tiny pages.
Status FileWriter::MakeRoom() {
  std::vector<Column*> by_size;
  by_size.reserve(columns_.size());
  for (Column& column : columns_) {
    Squeeze(column);
    by_size.push_back(&column);
  }
  std::ranges::sort(by_size, std::greater(), &Column::counted_memory_);
  for (Column* column : by_size) {
    if (pending_memory_ <= memory_budget_ / 4 * 3) break;
    ARROW_RETURN_NOT_OK(Flush(*column));
  }
  return Status::OK();
}

Status FileWriter::Flush(Column& column) {
  const int64_t first_row = std::exchange(column.rows_in_pages_, column.rows());
  if (first_row == column.rows_in_pages_) return Status::OK();
  const size_t memory = column.full_memory();
  auto earlier = std::make_shared<Column::Squeezed>(std::exchange(column.squeezed_, {}));
  auto data = std::make_shared<LeafData>(std::exchange(column.pending_, LeafData(column.shape())));
  Recount(column);
  auto& notes = column.pages_.emplace_back();
  return Spawn(
      [this, &column, &notes, first_row, earlier = std::move(earlier),
       data = std::move(data)]() -> Status {
        if (!earlier->pieces.empty()) {
          const LeafData latest = std::exchange(*data, LeafData(column.shape()));
          for (const SqueezedRows& rows : earlier->pieces)
            ARROW_RETURN_NOT_OK(rows.AppendTo(*data));
          if (latest.rows > 0) data->Append(latest);
        }
        std::vector<EncodedPage> pages;
        ARROW_RETURN_NOT_OK(EncodePages(column.format_, *data, pages));
        int64_t row = first_row;
        for (const EncodedPage& page : pages) {
          ARROW_ASSIGN_OR_RAISE(notes.emplace_back(), sink_.Take(page, row));
          row += page.rows;
          for (const Bytes& buffer : page.buffers) column.bytes_encoded_ += std::ssize(buffer);
        }
        column.memory_encoded_ += static_cast<int64_t>(data->memory());
        return Status::OK();
      },
      memory, column.Estimate(memory));
}

Status FileWriter::FlushAll() {
  for (Column& column : columns_) ARROW_RETURN_NOT_OK(Flush(column));
  return Status::OK();
}

Status FileWriter::AppendPage(Column& column, int64_t rows, size_t size,
                              std::function<Result<EncodedPage>()> fetch, bool is_remote) {
  threads_ = std::max(threads_, ThreadsFor(is_remote));
  tasks_.AllowThreads(threads_);
  ARROW_RETURN_NOT_OK(Flush(column));
  const int64_t first_row = std::exchange(column.rows_in_pages_, column.rows_in_pages_ + rows);
  auto& notes = column.pages_.emplace_back();
  return Spawn(
      [this, &notes, first_row, fetch = std::move(fetch)]() -> Status {
        ARROW_ASSIGN_OR_RAISE(const EncodedPage page, fetch());
        return sink_.Take(page, first_row).Value(&notes.emplace_back());
      },
      size, static_cast<int64_t>(size));
}

Status FileWriter::Spawn(std::function<Status()> task, size_t memory, int64_t estimate) {
  estimate_in_tasks_ += estimate;
  // However large the pages, each core gets one.
  const size_t weight = std::min(memory, memory_budget_ / CoreCount());
  tasks_.Spawn(
      [this, estimate, task = std::move(task)] {
        Status status = task();
        estimate_in_tasks_ -= estimate;
        return status;
      },
      weight);
  // A longer queue would keep no thread busier, and its pages would drop out of the cache.
  const size_t enough = 2 * threads_ * std::max(weight, kPageBytes);
  return tasks_.WaitUntilWeight(std::min(enough, memory_budget_));
}

int64_t FileWriter::EstimatedSize() const {
  return estimate_pending_ + estimate_in_tasks_ + sink_.size_of_pages();
}

Status FileWriter::RefineEstimate() {
  ARROW_RETURN_NOT_OK(tasks_.Wait());
  for (Column& column : columns_) {
    if (!column.HasRatioFor(column.full_memory())) ARROW_RETURN_NOT_OK(Flush(column));
    Recount(column);
  }
  return tasks_.Wait();
}

Result<int64_t> FileWriter::Finish(const Schema& schema, std::span<Column* const> columns,
                                   int64_t rows) {
  ARROW_RETURN_NOT_OK(FlushAll());
  const std::string descriptor = DescribeFile(schema, rows);
  ARROW_RETURN_NOT_OK(tasks_.Wait());
  std::vector<const PageSink::Note*> in_order;
  for (const Column* column : columns) {
    std::ranges::copy(column->Notes(), std::back_inserter(in_order));
  }
  ARROW_RETURN_NOT_OK(sink_.WriteHeld(in_order));
  ARROW_ASSIGN_OR_RAISE(const int64_t descriptor_position, sink_.WriteBuffer(AsBytes(descriptor)));
  ARROW_RETURN_NOT_OK(sink_.Align());
  const int64_t seal_position = sink_.position();
  const uint64_t tail_position = seal_position + kSealBytes;

  std::string column_encoding;
  proto::Writer encoding_writer(column_encoding);
  WriteDirectEncoding(encoding_writer, 1, kColumnEncodingUrl, {"\x0A\x00", 2});
  Bytes tail;
  Bytes column_table;
  for (const Column* column : columns) {
    if (column->rows() != rows)
      return Status::UnknownError("a column is out of step with its file");
    const size_t start = tail.size();
    tail.Append(AsBytes(column_encoding));
    for (const auto* note : column->Notes()) PageSink::Describe(*note, tail);
    column_table.Put<uint64_t>(tail_position + start);
    column_table.Put<uint64_t>(tail.size() - start);
  }
  // Pages that no column came to use still lie in the file, and `CheckEveryByte` must know them.
  const std::unordered_set<const Column*> used(columns.begin(), columns.end());
  for (const Column& column : columns_) {
    if (used.contains(&column)) continue;
    for (const auto* note : column.Notes()) {
      if (note->held == nullptr) PageSink::Describe(*note, tail);
    }
  }
  const uint64_t column_table_position = tail_position + tail.size();
  tail.Append(column_table.span());
  const uint64_t global_table_position = tail_position + tail.size();
  for (const uint64_t word : std::initializer_list<uint64_t>{
           static_cast<uint64_t>(descriptor_position), descriptor.size(),
           static_cast<uint64_t>(seal_position), kSealBytes, tail_position, column_table_position,
           global_table_position}) {
    tail.Put(word);
  }
  tail.Put<uint32_t>(2);
  tail.Put(static_cast<uint32_t>(columns.size()));
  tail.Put<uint16_t>(kMajorVersion);
  tail.Put(static_cast<uint16_t>(minor_version_));
  tail.Append(AsBytes(kMagic));

  Bytes seal(AsBytes(kSealMark));
  seal.Put(Checksum(AsBytes(descriptor)));
  seal.Put(Checksum(tail.span()));
  ARROW_RETURN_NOT_OK(sink_.Write(seal.span()));
  ARROW_RETURN_NOT_OK(sink_.Write(tail.span()));
  ARROW_ASSIGN_OR_RAISE(auto output, sink_.End());
  ARROW_RETURN_NOT_OK(parallel_ != nullptr ? parallel_->Finish(std::move(output))
                                           : output->Finish());
  return sink_.position();
}

}  // namespace lance_nd::file
