#include <set>

#include "base/tasks.h"
#include "lance_nd/netcdf.h"
#include "maintenance/info.h"
#include "netcdf/load.h"

namespace lance_nd {
namespace {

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
  const Result<Table> before =
      is_append ? Table::Open(uri, write.storage) : Status::Invalid("not an append");
  if (is_append) ARROW_RETURN_NOT_OK(before);
  ARROW_ASSIGN_OR_RAISE(Writer writer,
                        is_append ? Writer::Open(*before, write) : Writer::Open(uri, write));
  ARROW_ASSIGN_OR_RAISE(const auto files,
                        netcdf::FindFiles(sources, write.storage, netcdf::IfEmpty::kFail));
  IngestResult result;
  ProgressMeter meter(options.control, std::ssize(files));
  const auto on_loaded = [&](size_t index, const Result<maintenance::Source>& outcome) -> Status {
    if (outcome.ok()) {
      ++result.files_written;
    } else if (options.skip_errors) {
      result.skipped.push_back({files[index].path, outcome.status().message()});
    } else {
      return outcome.status();
    }
    if (options.on_file) options.on_file(files[index].path, outcome.status());
    return meter.Advance(1);
  };
  ARROW_RETURN_NOT_OK(netcdf::LoadFiles(files, options, writer, on_loaded));
  if (result.files_written == 0) {
    return InvalidArgument("none of the {} files could be written; the first: {}", files.size(),
                           result.skipped.front().reason);
  }
  ARROW_ASSIGN_OR_RAISE(const Table table, writer.Finish());
  result.version = table.version();
  result.siblings = NewSiblings(before, table);
  return result;
}

}  // namespace lance_nd
