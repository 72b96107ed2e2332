// Moves any columns between an Arrow IPC file and a Lance table, so that tests in Python can hold
// the file and table layers against pylance.
//
//   table_driver write ARROW_FILE TABLE FILE_VERSION    each batch ends a page
//   table_driver read TABLE ARROW_FILE

#include <deque>
#include <iostream>

#include <arrow/array/array_base.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>

#include "file/arrow_bridge.h"
#include "table/commit/commit.h"
#include "table/deletions.h"
#include "table/features.h"
#include "table/fragment_reader.h"
#include "table/row_weights.h"

namespace lance_nd::table {
namespace {

Result<Fragment> WriteBatches(arrow::ipc::RecordBatchFileReader& source, const Manifest& manifest,
                              NewFiles& files) {
  ARROW_ASSIGN_OR_RAISE(auto file, NewDataFile::Create(files, FileMinorVersion(manifest), 1 << 26));
  std::vector<file::FileWriter::Column*> columns;
  std::vector<std::vector<file::LeafSlot>> slots;
  for (const file::Field& field : manifest.schema->fields) {
    FieldPath root = {&field};
    slots.emplace_back();
    ARROW_RETURN_NOT_OK(ForEachLeafPath(root, [&](const FieldPath& path) -> Status {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), file.writer().AddColumn(path));
      slots.back().push_back({&columns.back()->shape(), &columns.back()->pending()});
      return Status::OK();
    }));
  }
  Fragment fragment;
  for (int index = 0; index < source.num_record_batches(); ++index) {
    ARROW_ASSIGN_OR_RAISE(const auto batch, source.ReadRecordBatch(index));
    for (int i = 0; i < batch->num_columns(); ++i)
      file::AppendRows(*batch->column_data(i), 0, slots[i]);
    fragment.physical_rows += batch->num_rows();
    ARROW_RETURN_NOT_OK(file.writer().FlushAll());
  }
  ARROW_ASSIGN_OR_RAISE(fragment.files.emplace_back(),
                        file.Finish(*manifest.schema, columns, fragment.physical_rows));
  return fragment;
}

Status Write(const std::string& arrow_file, const std::string& uri, const std::string& version) {
  ARROW_ASSIGN_OR_RAISE(const auto input, arrow::io::ReadableFile::Open(arrow_file));
  ARROW_ASSIGN_OR_RAISE(const auto source, arrow::ipc::RecordBatchFileReader::Open(input));
  auto schema = std::make_shared<file::Schema>();
  for (const auto& field : source->schema()->fields()) {
    ARROW_ASSIGN_OR_RAISE(schema->fields.emplace_back(), file::FromArrow(*field));
  }
  int32_t next_id = 0;
  file::ForEachField(schema->fields, [&](file::Field& field) { field.id = next_id++; });
  Manifest manifest{.schema = schema, .file_version = version};
  ARROW_ASSIGN_OR_RAISE(const auto store, store::OpenStore(uri));
  NewFiles files({store});
  ARROW_ASSIGN_OR_RAISE(Fragment fragment, WriteBatches(*source, manifest, files));
  fragment.id = manifest.NewFragmentId();
  manifest.fragments.push_back(fragment);
  const auto propose = [&](const SnapshotPointer&) -> Result<std::optional<Proposal>> {
    return Proposal{manifest, Transaction::Overwrite(manifest)};
  };
  return Commit(files, {}, propose).status();
}

Status Read(const std::string& uri, const std::string& arrow_file) {
  ARROW_ASSIGN_OR_RAISE(const auto store, store::OpenStore(uri));
  ARROW_ASSIGN_OR_RAISE(const auto snapshot, Snapshot::Open({store}));
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot->ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto output, arrow::io::FileOutputStream::Open(arrow_file));
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeFileWriter(output, schema));
  for (const Fragment& fragment : snapshot->manifest().fragments) {
    ARROW_ASSIGN_OR_RAISE(const Ranges live, ReadLiveRows(*store, fragment));
    FragmentReader reader(*store, fragment);
    // Uneven batches, so that reads start and end inside pages and chunks.
    const int64_t batch_rows = 1 + fragment.physical_rows * 3 / 7;
    for (const Ranges& rows : RowWeights(fragment.physical_rows).Batches(live, batch_rows, 1)) {
      arrow::ArrayVector columns;
      for (const file::Field& field : snapshot->schema().fields) {
        ARROW_ASSIGN_OR_RAISE(const auto column, reader.OpenField({&field}));
        ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), At(field.name, column.Read(rows)));
      }
      ARROW_RETURN_NOT_OK(
          writer->WriteRecordBatch(*arrow::RecordBatch::Make(schema, Count(rows), columns)));
    }
  }
  return writer->Close();
}

}  // namespace
}  // namespace lance_nd::table

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::vector<std::string> words(argv + 1, argv + argc);
  const arrow::Status status = words.at(0) == "write"
                                   ? lance_nd::table::Write(words.at(1), words.at(2), words.at(3))
                                   : lance_nd::table::Read(words.at(1), words.at(2));
  if (!status.ok()) std::cerr << status.ToString() << "\n";
  return status.ok() ? 0 : 1;
}
