// Answers questions about the one record batch in an Arrow IPC file. Each request on stdin and each
// answer on stdout ends with a NUL byte, and the parts of a request are separated by 0x1F:
//
//   filter|stats|prune, TEXT      "ok" and the numbers of the rows kept
//   points, FILE, WHERE, NAME...  "ok", after writing the points to FILE as an IPC stream
//
// A failure is answered with "error" and its message.

#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include <arrow/array/array_primitive.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "columns.h"
#include "sql/points.h"

namespace lance_nd::sql {
namespace {

using Request = std::vector<std::string>;

Result<std::string> KeptRows(const Request& request, const arrow::RecordBatch& rows) {
  ARROW_ASSIGN_OR_RAISE(auto predicate, request[0] == "prune"
                                            ? ParsePrune(request[1], *rows.schema())
                                            : Parse(request[1], *rows.schema()));
  if (request[0] == "stats") predicate = predicate->StatsTest();
  if (!predicate) {
    ARROW_ASSIGN_OR_RAISE(predicate, Parse("true", *rows.schema()));
  }
  ARROW_ASSIGN_OR_RAISE(const auto columns, ColumnsAt(predicate->columns(), rows));
  ARROW_ASSIGN_OR_RAISE(const auto mask, predicate->Evaluate(columns, rows.num_rows()));
  ARROW_RETURN_NOT_OK(mask->ValidateFull());
  std::string numbers;
  for (int64_t row = 0; row < mask->length(); ++row) {
    if (mask->IsValid(row) && mask->Value(row)) numbers += fmt::format(" {}", row);
  }
  return numbers;
}

Result<std::string> WritePoints(const Request& request, const arrow::RecordBatch& rows) {
  const Request select(request.begin() + 3, request.end());
  ARROW_ASSIGN_OR_RAISE(const auto query, PointQuery::Make(select, request[2], *rows.schema()));
  ARROW_ASSIGN_OR_RAISE(const auto columns, ColumnsAt(query->columns(), rows));
  ARROW_ASSIGN_OR_RAISE(const auto points, query->Points(columns, rows.num_rows()));
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::FileOutputStream::Open(request[1]));
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(file, points->schema()));
  for (const auto& batch : *points) {
    ARROW_RETURN_NOT_OK(batch);
    ARROW_RETURN_NOT_OK((*batch)->ValidateFull());
    ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(**batch));
  }
  ARROW_RETURN_NOT_OK(writer->Close());
  ARROW_RETURN_NOT_OK(file->Close());
  return std::string();
}

Status Serve(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::ReadableFile::Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(file));
  ARROW_ASSIGN_OR_RAISE(const auto rows, reader->ReadRecordBatch(0));
  for (std::string line; std::getline(std::cin, line, '\0');) {
    std::istringstream parts(line + '\x1f');
    Request request;
    for (std::string part; std::getline(parts, part, '\x1f');) request.push_back(part);
    const auto answer =
        request[0] == "points" ? WritePoints(request, *rows) : KeptRows(request, *rows);
    std::cout << (answer.ok() ? "ok" + *answer : "error " + answer.status().message()) << '\0'
              << std::flush;
  }
  return Status::OK();
}

}  // namespace
}  // namespace lance_nd::sql

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const arrow::Status status =
      argc == 2 ? lance_nd::sql::Serve(argv[1]) : arrow::Status::Invalid("usage: sql_driver FILE");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
