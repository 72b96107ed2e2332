#include "read/points/save_points.h"

#include <algorithm>
#include <filesystem>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/cast.h>
#include <arrow/csv/writer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/type_traits.h>
#include <arrow/util/string.h>
#include <parquet/arrow/writer.h>

#include "sql/evaluation/arrow_functions.h"
#include "store/store.h"

namespace lance_nd::read {
namespace {

using Batch = std::shared_ptr<arrow::RecordBatch>;

class StoreStream : public arrow::io::OutputStream {
 public:
  explicit StoreStream(store::OutputFile& file) : file_(file) {}

  Status Write(const void* data, int64_t size) override {
    position_ += size;
    return file_.Append({static_cast<const uint8_t*>(data), static_cast<size_t>(size)});
  }
  Result<int64_t> Tell() const override { return position_; }
  // The caller finishes the file, and only if all went well.
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  store::OutputFile& file_;
  int64_t position_ = 0;
};

// Quotes do not keep a spreadsheet from running a cell that starts like a formula.
std::string AsInertText(std::string_view text) {
  const std::string_view start = text.substr(std::min(text.find_first_not_of(' '), text.size()), 1);
  return (start.find_first_of("=+-@\t\r\n") == 0 ? "'" : "") + std::string(text);
}

Result<std::shared_ptr<arrow::Array>> AsInertText(const arrow::Array& column) {
  ARROW_ASSIGN_OR_RAISE(const auto texts, sql::CastWithArrow(column, arrow::utf8()));
  arrow::StringBuilder inert;
  for (const std::optional<std::string_view> text :
       static_cast<const arrow::StringArray&>(*texts)) {
    ARROW_RETURN_NOT_OK(text ? inert.Append(AsInertText(*text)) : inert.AppendNull());
  }
  return inert.Finish();
}

bool IsText(const arrow::DataType& type) {
  return arrow::is_base_binary_like(type.id()) || type.id() == arrow::Type::FIXED_SIZE_BINARY;
}

Result<int64_t> SaveCsv(arrow::RecordBatchReader& points,
                        const std::shared_ptr<StoreStream>& stream) {
  arrow::FieldVector fields;
  for (const auto& field : points.schema()->fields()) {
    if (arrow::is_nested(field->type()->id())) {
      return InvalidArgument("'{}' is of type {}, which a CSV cannot hold; save it as .parquet",
                             field->name(), field->type()->ToString());
    }
    fields.push_back(arrow::field(AsInertText(field->name()),
                                  IsText(*field->type()) ? arrow::utf8() : field->type()));
  }
  const auto schema = arrow::schema(fields);
  ARROW_RETURN_NOT_OK(sql::LoadArrowFunctions());  // Arrow's writer casts, past our lock.
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::csv::MakeCSVWriter(stream, schema));
  int64_t count = 0;
  for (const Result<Batch>& batch : points) {
    ARROW_RETURN_NOT_OK(batch);
    arrow::ArrayVector columns = (*batch)->columns();
    for (auto& column : columns) {
      if (IsText(*column->type())) ARROW_RETURN_NOT_OK(AsInertText(*column).Value(&column));
    }
    ARROW_RETURN_NOT_OK(
        writer->WriteRecordBatch(*arrow::RecordBatch::Make(schema, (*batch)->num_rows(), columns)));
    count += (*batch)->num_rows();
  }
  ARROW_RETURN_NOT_OK(writer->Close());
  return count;
}

Result<int64_t> SaveParquet(arrow::RecordBatchReader& points,
                            const std::shared_ptr<StoreStream>& stream) {
  ARROW_ASSIGN_OR_RAISE(
      const auto writer,
      parquet::arrow::FileWriter::Open(
          *points.schema(), arrow::default_memory_pool(), stream,
          parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build(),
          parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  int64_t count = 0;
  for (const Result<Batch>& batch : points) {
    ARROW_RETURN_NOT_OK(batch);
    ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(**batch));
    count += (*batch)->num_rows();
  }
  ARROW_RETURN_NOT_OK(writer->Close());
  return count;
}

}  // namespace

Result<int64_t> SaveFlatPoints(arrow::RecordBatchReader& points, std::string_view path) {
  const std::filesystem::path target(path);
  const std::string ending = arrow::internal::AsciiToLower(target.extension().native());
  if (ending != ".parquet" && ending != ".csv") {
    return InvalidArgument("{} must end in .parquet, .csv or .nc", path);
  }
  ARROW_ASSIGN_OR_RAISE(
      const auto folder,
      store::OpenStore(target.has_parent_path() ? target.parent_path().string() : "."));
  ARROW_ASSIGN_OR_RAISE(const auto file, folder->Create(target.filename()));
  const auto stream = std::make_shared<StoreStream>(*file);
  ARROW_ASSIGN_OR_RAISE(const int64_t count,
                        ending == ".csv" ? SaveCsv(points, stream) : SaveParquet(points, stream));
  ARROW_RETURN_NOT_OK(file->Finish());
  return count;
}

}  // namespace lance_nd::read
