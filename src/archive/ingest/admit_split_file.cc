#include "archive/ingest/admit_split_file.h"

#include "archive/ingest/split_file.h"
#include "model/columns.h"
#include "read/rows/row_reader.h"
#include "write/merge.h"

namespace lance_nd::archive {
namespace {

using NewFragments = std::vector<write::NewFragment>;

Result<table::SnapshotPointer> AsVersion(const NewFragments& fragments, write::WriterState& writer,
                                         table::NewFiles& files) {
  const table::Snapshot& base = *writer.base();
  const table::Snapshot empty(
      base.environment(),
      {.schema = std::make_shared<file::Schema>(file::Schema{.metadata = base.schema().metadata}),
       .file_version = base.manifest().file_version});
  write::Merge merge(empty, files, {.casting = Casting::kAuto}, writer.options().stop);
  for (const write::NewFragment& fragment : fragments) ARROW_RETURN_NOT_OK(merge.Add(fragment));
  ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, merge.Finish());
  ARROW_RETURN_NOT_OK(table::CountFurtherParts(base.store(), nullptr, proposal.manifest));
  return std::make_shared<table::Snapshot>(base.environment(), std::move(proposal.manifest));
}

/// Without what the rules have replaced.
Status WriteAgain(const table::Snapshot& version, uint64_t stamp, write::WriterState& writer) {
  for (const table::Fragment& fragment : version.manifest().fragments) {
    table::FragmentReader source(version.store(), fragment);
    ARROW_ASSIGN_OR_RAISE(const auto reader, read::RowReader::OpenAsStored(version, source));
    for (int64_t row = 0; row < fragment.physical_rows; ++row) {
      ARROW_ASSIGN_OR_RAISE(const std::vector<Dataset> part, reader.Read(Ranges{{row, row + 1}}));
      ARROW_RETURN_NOT_OK(writer.Write(part, stamp));
    }
  }
  return Status::OK();
}

/// The fragments that the writer is to adopt: `first`, others, or none.
Result<NewFragments> PassGate(const NewFragments& first, uint64_t stamp, edit::Gate& gate,
                              write::WriterState& writer) {
  table::NewFiles steps(writer.base()->environment());
  ARROW_ASSIGN_OR_RAISE(const table::SnapshotPointer before, AsVersion(first, writer, steps));
  table::SnapshotPointer after = before;
  ARROW_ASSIGN_OR_RAISE(const bool stays, gate.Pass(after, steps));
  if (!stays) return NewFragments();
  if (after == before) return first;
  return writer.WriteApart(
      [&](write::WriterState& apart) { return WriteAgain(*after, stamp, apart); });
}

}  // namespace

Result<bool> AdmitSplitFile(netcdf::SourceFile& file, uint64_t stamp,
                            const netcdf::ReadOptions& read, edit::Gate& gate,
                            write::WriterState& writer) {
  LabelHead(file);
  ARROW_ASSIGN_OR_RAISE(const FurtherParts parts, FurtherParts::Of(file, stamp));
  ARROW_ASSIGN_OR_RAISE(const NewFragments first, writer.WriteApart([&](write::WriterState& apart) {
    ARROW_RETURN_NOT_OK(apart.Write({&file.dataset, 1}, stamp));
    return parts.Write({0, parts.count()}, read, apart);
  }));
  const Result<NewFragments> kept = PassGate(first, stamp, gate, writer);
  if (!kept.ok() || kept->empty() || kept->front().fragment != first.front().fragment) {
    for (const write::NewFragment& one : first)
      ARROW_RETURN_NOT_OK(writer.files().Discard(one.fragment));
  }
  ARROW_RETURN_NOT_OK(kept);
  for (const write::NewFragment& fragment : *kept) writer.Adopt(fragment);
  return !kept->empty();
}

}  // namespace lance_nd::archive
