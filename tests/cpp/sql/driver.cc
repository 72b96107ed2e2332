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

#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "columns.h"

namespace lance_nd::sql {
namespace {

using Request = std::vector<std::string>;

Result<std::string> KeptRows(const Request& request, const BatchRows& rows) {
  ARROW_ASSIGN_OR_RAISE(const auto predicate, request[0] == "prune"
                                                  ? Predicate::ParsePrune(request[1], rows.schema())
                                                  : Predicate::Parse(request[1], rows.schema()));
  ARROW_ASSIGN_OR_RAISE(const Ranges kept, request[0] == "stats" && predicate.reads_values()
                                               ? predicate.Screen(rows, nullptr, {})
                                               : Matching(predicate, rows));
  std::string numbers;
  for (const Range& range : kept) {
    for (int64_t row = range.begin; row < range.end; ++row) numbers += fmt::format(" {}", row);
  }
  return numbers;
}

Result<std::string> WritePoints(const Request& request, const BatchRows& rows) {
  const Request select(request.begin() + 3, request.end());
  ARROW_ASSIGN_OR_RAISE(const auto query, PointQuery::Make({select, request[2]}, rows.schema()));
  std::shared_ptr<arrow::Schema> schema;
  ARROW_ASSIGN_OR_RAISE(const auto points, PointsOf(query, rows, &schema));
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::FileOutputStream::Open(request[1]));
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(file, schema));
  for (const auto& batch : points) {
    ARROW_RETURN_NOT_OK(batch->ValidateFull());
    ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(*batch));
  }
  ARROW_RETURN_NOT_OK(writer->Close());
  ARROW_RETURN_NOT_OK(file->Close());
  return std::string();
}

Status Serve(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::ReadableFile::Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchFileReader::Open(file));
  ARROW_ASSIGN_OR_RAISE(const auto batch, reader->ReadRecordBatch(0));
  const BatchRows rows(batch);
  for (std::string line; std::getline(std::cin, line, '\0');) {
    std::istringstream parts(line + '\x1f');
    Request request;
    for (std::string part; std::getline(parts, part, '\x1f');) request.push_back(part);
    const auto answer =
        request[0] == "points" ? WritePoints(request, rows) : KeptRows(request, rows);
    std::cout << (answer.ok() ? "ok" + *answer : "error " + answer.status().message()) << '\0'
              << std::flush;
  }
  return Status::OK();
}

}  // namespace
}  // namespace lance_nd::sql

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that fails the test.
  std::ios::sync_with_stdio(false);
  const arrow::Status status =
      argc == 2 ? lance_nd::sql::Serve(argv[1]) : arrow::Status::Invalid("usage: sql_driver FILE");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
