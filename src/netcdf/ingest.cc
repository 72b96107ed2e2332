#include <algorithm>
#include <set>

#include <arrow/scalar.h>

#include "base/tasks.h"
#include "base/text.h"
#include "lance_nd/netcdf.h"
#include "maintenance/info.h"
#include "nd/layout.h"
#include "netcdf/codec/workers.h"
#include "netcdf/sources.h"

namespace lance_nd {
namespace {

constexpr std::array<const char*, 3> kSourceAttrs = {"source_mtime", "source_size", "source_uri"};

Result<std::vector<std::string>> AttrsToAdd(const IngestOptions& options) {
  const std::string& name = options.file_attribute;
  if (name.empty()) return std::vector<std::string>();
  if (std::ranges::count(kSourceAttrs, name) > 0 || name == nd::kEncodingAttribute) {
    return InvalidArgument("'{}' is taken; choose another name for the file attribute", name);
  }
  return std::vector<std::string>{name, kSourceAttrs[0], kSourceAttrs[1], kSourceAttrs[2]};
}

void AddSourceAttrs(const std::string& path, const IngestOptions& options,
                    netcdf::SourceFile& file) {
  if (options.file_attribute.empty()) return;
  if (!IsUtf8(path) && options.on_warning) {
    options.on_warning(fmt::format("{}: the path is not UTF-8, and is recorded like this",
                                   EscapeInvalidUtf8(path)));
  }
  std::vector<Attribute>& attrs = file.dataset.attrs;
  attrs.push_back(
      {options.file_attribute, std::make_shared<arrow::StringScalar>(EscapeInvalidUtf8(path))});
  attrs.push_back({kSourceAttrs[0], std::make_shared<arrow::Int64Scalar>(file.mtime_ns)});
  attrs.push_back({kSourceAttrs[1], std::make_shared<arrow::Int64Scalar>(file.size)});
  attrs.push_back({kSourceAttrs[2], std::make_shared<arrow::StringScalar>(
                                        EscapeInvalidUtf8(netcdf::SourceUri(path)))});
}

std::vector<Sibling> NewSiblings(const Result<Table>& before, const Table& after) {
  std::vector<Sibling> siblings = maintenance::FindSiblings(after.snapshot()->schema());
  if (!before.ok()) return siblings;
  std::set<std::string> known;
  for (const Sibling& old : maintenance::FindSiblings(before->snapshot()->schema()))
    known.insert(old.field);
  std::erase_if(siblings, [&](const Sibling& sibling) { return known.contains(sibling.field); });
  return siblings;
}

}  // namespace

Result<IngestResult> Ingest(const std::vector<std::string>& sources, std::string_view uri,
                            const IngestOptions& options) {
  WriteOptions write = options.write;
  write.stop = options.control.stop;
  const bool is_append = write.mode == WriteMode::kAppend;
  const Result<Table> before = is_append ? Table::Open(uri) : Status::Invalid("not an append");
  if (is_append) ARROW_RETURN_NOT_OK(before);
  ARROW_ASSIGN_OR_RAISE(Writer writer,
                        is_append ? Writer::Open(*before, write) : Writer::Open(uri, write));
  netcdf::ReadOptions read{.raw = writer.is_raw(), .jobs = options.jobs, .stop = write.stop};
  ARROW_ASSIGN_OR_RAISE(read.displaced_attrs, AttrsToAdd(options));
  ARROW_ASSIGN_OR_RAISE(const std::vector<std::string> paths, FindNetCdfFiles(sources));

  IngestResult result;
  ProgressMeter meter(options.control, std::ssize(paths));
  const auto consume = [&](size_t index, Result<netcdf::SourceFile> file) -> Status {
    const std::string& path = paths[index];
    Status outcome = file.status();
    if (outcome.ok()) {
      AddSourceAttrs(path, options, *file);
      outcome = writer.Write(file->dataset);
      // A full disk is no fault of this file.
      if (writer.failed()) return outcome;
      outcome = At(path, outcome);
    }
    const bool is_the_files_fault = KindOf(outcome) == ErrorKind::kInvalidArgument ||
                                    KindOf(outcome) == ErrorKind::kSchemaMismatch;
    if (!outcome.ok() && !(is_the_files_fault && options.skip_errors)) return outcome;
    if (outcome.ok()) {
      ++result.files_written;
    } else {
      result.skipped.push_back({path, outcome.message()});
    }
    if (options.on_file) options.on_file(path, outcome);
    return meter.Advance(1);
  };
  ARROW_RETURN_NOT_OK(netcdf::ReadFiles(paths, read, consume));
  if (result.files_written == 0) {
    return InvalidArgument("none of the {} files could be written; the first: {}", paths.size(),
                           result.skipped.front().reason);
  }
  ARROW_ASSIGN_OR_RAISE(const Table table, writer.Finish());
  result.version = table.version();
  result.siblings = NewSiblings(before, table);
  return result;
}

}  // namespace lance_nd
