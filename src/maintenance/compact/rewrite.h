#pragma once

#include <span>

#include "base/tasks.h"
#include "table/commit/new_files.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

struct Piece {
  const table::Fragment* fragment;
  Ranges rows;
};

/// Whether the page may go into the new file as it is, and is large enough for that to pay.
bool IsWorthCopying(const table::LeafReader& leaf, const file::StoredPage& page,
                    const file::FileWriter& writer);
Status CopyPage(const table::LeafReader& leaf, const file::StoredPage& page,
                file::FileWriter& writer, file::FileWriter::Column& column);

/// What each physical row of a fragment takes on disk.
Result<std::vector<double>> StoredRowWeights(const table::Snapshot& snapshot,
                                             const table::Fragment& fragment);

/// Writes the pieces, in order, as one fragment that has no id yet. Large pages that stay whole are
/// copied as they are; the rest is decoded a page at a time and encoded anew. Progress counts rows.
Result<table::Fragment> Rewrite(const table::Snapshot& snapshot, table::NewFiles& files,
                                std::span<const Piece> pieces, size_t memory, ProgressMeter& meter);

/// Writes these rows of one fragment, in this order, as a fragment that has no id yet. It goes a
/// leaf at a time, and reads one that does not fit into `memory` in several passes.
Result<table::Fragment> Permute(const table::Snapshot& snapshot, table::NewFiles& files,
                                const table::Fragment& source, std::span<const int64_t> rows,
                                size_t memory, ProgressMeter& meter);

}  // namespace lance_nd::maintenance
