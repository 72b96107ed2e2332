#include "archive/subsets/point_spool.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/compression.h>

namespace lance_nd::archive {

Result<PointSpool> PointSpool::Fill(arrow::RecordBatchReader& points, const Watch& watch) {
  PointSpool spool;
  ARROW_ASSIGN_OR_RAISE(spool.folder_, TemporaryFolder::Make());
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::FileOutputStream::Open(spool.path()));
  arrow::ipc::IpcWriteOptions options{.use_threads = false};
  ARROW_ASSIGN_OR_RAISE(options.codec, arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
  ARROW_ASSIGN_OR_RAISE(const auto writer,
                        arrow::ipc::MakeFileWriter(file, points.schema(), options));
  const auto in_spool = [&](const Status& status) {
    return At("cannot keep the points in " + spool.path() + " (TMPDIR can name another disk)",
              status);
  };
  for (const auto& batch : points) {
    ARROW_RETURN_NOT_OK(batch);
    ARROW_RETURN_NOT_OK(watch(**batch));
    ARROW_RETURN_NOT_OK(in_spool(writer->WriteRecordBatch(**batch)));
    spool.starts_.push_back(spool.size() + (*batch)->num_rows());
  }
  ARROW_RETURN_NOT_OK(in_spool(writer->Close()));
  ARROW_RETURN_NOT_OK(in_spool(file->Close()));
  return spool;
}

Result<arrow::ArrayVector> PointSpool::Read(int column, Range points) {
  if (column != column_) {
    ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::ReadableFile::Open(path()));
    ARROW_ASSIGN_OR_RAISE(reader_, arrow::ipc::RecordBatchFileReader::Open(
                                       file, {.included_fields = {column}, .use_threads = false}));
    column_ = column;
  }
  arrow::ArrayVector pieces;
  auto number = static_cast<int>(std::ranges::upper_bound(starts_, points.begin) - starts_.begin());
  for (--number; starts_[number] < points.end; ++number) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, reader_->ReadRecordBatch(number));
    const int64_t first = std::max(points.begin, starts_[number]);
    pieces.push_back(batch->column(0)->Slice(first - starts_[number], points.end - first));
  }
  return pieces;
}

}  // namespace lance_nd::archive
