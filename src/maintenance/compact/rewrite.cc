#include "maintenance/compact/rewrite.h"

#include <algorithm>

#include "maintenance/compact/fragment_output.h"
#include "table/row_weights.h"

namespace lance_nd::maintenance {
namespace {

using file::LeafData;
using table::FieldPath;
using table::LeafReader;
using Column = file::FileWriter::Column;
using Target = FragmentOutput::Leaf;

// Smaller pages are merged, since they make reads slow and metadata large.
constexpr int64_t kSmallestCopiedPage = file::kLongRowBytes;

// For the pages of other writers, which do not say what they decode to.
constexpr int64_t kLikelyRatio = 16;

// Pieces are opened this many at a time, on all cores. Small ones are decoded then too.
constexpr size_t kPiecesAtOnce = 32;

size_t CommonDepth(const FieldPath& first, const FieldPath& second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

int64_t StoredBytes(const LeafReader& leaf) {
  int64_t bytes = 0;
  for (const file::StoredPage& page : leaf.pages) bytes += page.stored_bytes();
  return bytes;
}

struct SourceLeaf {
  LeafReader reader;
  /// The piece's rows, if they were decoded ahead.
  std::optional<LeafData> rows;
};

struct SourceColumn {
  std::span<const Target> targets;
  /// One for each target.
  std::vector<SourceLeaf> leaves;
};

using OpenPiece = std::vector<SourceColumn>;

class Rewriter {
 public:
  Rewriter(const table::Snapshot& snapshot, FragmentOutput& output, size_t budget,
           ProgressMeter& meter)
      : snapshot_(snapshot),
        output_(output),
        writer_(output.writer()),
        budget_(static_cast<int64_t>(budget)),
        meter_(meter) {}

  Result<table::Fragment> Run(std::span<const Piece> pieces) {
    while (!pieces.empty()) {
      std::vector<OpenPiece> open(CountToOpen(pieces));
      const int64_t share = budget_ / std::ssize(open);
      ARROW_RETURN_NOT_OK(table::OverlapCalls(snapshot_.store(), open.size(), [&](size_t index) {
        return Open(pieces[index], share).Value(&open[index]);
      }));
      for (size_t index = 0; index < open.size(); ++index) {
        for (SourceColumn& column : open[index]) {
          ARROW_RETURN_NOT_OK(CopyColumn(column, pieces[index].rows));
        }
        rows_ += Count(pieces[index].rows);
        ARROW_RETURN_NOT_OK(meter_.Advance(Count(pieces[index].rows)));
      }
      pieces = pieces.subspan(open.size());
    }
    return output_.Finish(rows_);
  }

 private:
  // An open leaf takes memory even if it has no values.
  size_t CountToOpen(std::span<const Piece> pieces) const {
    constexpr int64_t kBytesPerLeaf = 1024;
    size_t count = 0;
    for (int64_t bytes = 0; count < std::min(pieces.size(), kPiecesAtOnce) && bytes < budget_;) {
      for (const table::DataFile& file : pieces[count++].fragment->files) {
        bytes += kBytesPerLeaf * std::ssize(file.fields);
      }
    }
    return count;
  }

  Result<OpenPiece> Open(const Piece& piece, int64_t bytes_left) const {
    table::FragmentReader source(snapshot_.store(), *piece.fragment);
    OpenPiece open;
    table::Prefetch prefetch;
    std::vector<SourceLeaf*> ahead;
    for (const size_t position : snapshot_.ColumnsOf(*piece.fragment)) {
      SourceColumn& column = open.emplace_back(SourceColumn{output_.columns().at(position)});
      column.leaves.reserve(column.targets.size());
      for (const Target& target : column.targets) {
        SourceLeaf& leaf = column.leaves.emplace_back();
        ARROW_ASSIGN_OR_RAISE(leaf.reader, source.OpenLeaf(target.path));
        const int64_t bytes = BytesToDecode(leaf.reader, piece.rows);
        if (!leaf.reader.file || bytes > bytes_left) continue;
        bytes_left -= bytes;
        prefetch.Add(leaf.reader, piece.rows);
        ahead.push_back(&leaf);
      }
    }
    ARROW_RETURN_NOT_OK(prefetch.Fetch());
    for (SourceLeaf* leaf : ahead) {
      ARROW_ASSIGN_OR_RAISE(leaf->rows, leaf->reader.Read(piece.rows, &prefetch));
    }
    return open;
  }

  bool CanCopy(const LeafReader& leaf, const file::StoredPage& page, RangeSpan wanted) const {
    return wanted[0] == page.rows && IsWorthCopying(leaf, page, writer_);
  }

  // Boundless if a page is better copied.
  int64_t BytesToDecode(const LeafReader& leaf, RangeSpan rows) const {
    int64_t bytes = 0;
    for (const file::StoredPage& page : leaf.pages) {
      if (page.decoded_bytes >= kSmallestCopiedPage) {
        const Ranges wanted = Clip(rows, page.rows);
        if (wanted.empty()) continue;
        if (CanCopy(leaf, page, wanted)) return INT64_MAX;
      }
      bytes += page.decoded_bytes > 0 ? page.decoded_bytes : kLikelyRatio * page.stored_bytes();
    }
    return bytes;
  }

  Status CopyColumn(SourceColumn& source, RangeSpan rows) {
    // The missing leaves first, while their guides still have the rows that were decoded ahead.
    for (size_t i = 0; i < source.targets.size(); ++i) {
      source.targets[i].column->FillAbsent(rows_);
      if (!source.leaves[i].reader.file) ARROW_RETURN_NOT_OK(FillMissing(source, i, rows));
    }
    for (size_t i = 0; i < source.targets.size(); ++i) {
      SourceLeaf& leaf = source.leaves[i];
      Column& column = *source.targets[i].column;
      if (leaf.rows) {
        ARROW_RETURN_NOT_OK(writer_.Append(column, std::move(*leaf.rows)));
      } else if (leaf.reader.file) {
        ARROW_RETURN_NOT_OK(CopyPages(leaf.reader, rows, column));
      }
    }
    return Status::OK();
  }

  // The leaf that shares the most parents with a missing one, and among those the cheapest to read.
  static size_t ClosestSibling(const SourceColumn& source, size_t missing) {
    size_t best = missing;
    std::pair<size_t, int64_t> best_rank;
    for (size_t i = 0; i < source.leaves.size(); ++i) {
      if (!source.leaves[i].reader.file) continue;
      const std::pair rank(CommonDepth(source.targets[i].path, source.targets[missing].path),
                           -StoredBytes(source.leaves[i].reader));
      if (best == missing || rank > best_rank) std::tie(best, best_rank) = std::tie(i, rank);
    }
    return best;
  }

  // A leaf that the source lacks is null, but must repeat row by row which of its parents are.
  Status FillMissing(SourceColumn& source, size_t missing, RangeSpan rows) {
    const Target& target = source.targets[missing];
    const size_t sibling = ClosestSibling(source, missing);
    const size_t shared = CommonDepth(target.path, source.targets[sibling].path);
    const file::LeafShape& shape = target.column->shape();
    if (std::ranges::any_of(std::span(shape.layers).first(shared),
                            &file::LeafShape::Layer::is_list)) {
      return Error(ErrorKind::kInvalidTable,
                   "cannot compact '{}': a field was added inside its list", target.path[0]->name);
    }
    SourceLeaf& guide = source.leaves[sibling];
    if (!guide.rows) {
      ARROW_ASSIGN_OR_RAISE(guide.rows, guide.reader.Read(rows));
    }
    const file::LeafShape& guide_shape = guide.reader.shape;
    for (const file::Run& run : guide.rows->runs) {
      if (run.rep != guide_shape.max_rep) continue;
      size_t depth = 0;
      while (depth < shared && run.def != guide_shape.layers[depth].null_def) ++depth;
      target.column->pending().AppendRows(shape, shape.layers[depth].null_def, run.count);
    }
    return writer_.Appended(*target.column);
  }

  Status CopyPages(const LeafReader& leaf, RangeSpan rows, Column& column) {
    for (const file::StoredPage& page : leaf.pages) {
      const Ranges wanted = Clip(rows, page.rows);
      if (wanted.empty()) continue;
      if (CanCopy(leaf, page, wanted)) {
        ARROW_RETURN_NOT_OK(CopyPage(leaf, page, writer_, column));
      } else {
        ARROW_RETURN_NOT_OK(Recode(leaf, page, wanted, column));
      }
      if (page.stored_bytes() >= kSmallestCopiedPage) ARROW_RETURN_NOT_OK(meter_.Advance(0));
    }
    return Status::OK();
  }

  // Another writer's page may be of any size, so it is decoded in parts.
  Status Recode(const LeafReader& leaf, const file::StoredPage& page, RangeSpan rows,
                Column& column) {
    std::vector<Ranges> parts = {Ranges(rows.begin(), rows.end())};
    if (Count(rows) > 1 && (page.decoded_bytes == 0 || page.decoded_bytes > budget_)) {
      table::RowWeights weights(leaf.pages.back().rows.end);
      weights.AddDecoded(leaf);
      parts = weights.Batches(rows, INT64_MAX, budget_ / 2);
    }
    for (const Ranges& part : parts) {
      ARROW_ASSIGN_OR_RAISE(LeafData data, leaf.Read(part));
      ARROW_RETURN_NOT_OK(writer_.Append(column, std::move(data)));
    }
    return Status::OK();
  }

  const table::Snapshot& snapshot_;
  FragmentOutput& output_;
  file::FileWriter& writer_;
  const int64_t budget_;
  ProgressMeter& meter_;
  int64_t rows_ = 0;
};

}  // namespace

// Only our own pages are sure to have the layers that Lance can read side by side.
bool IsWorthCopying(const LeafReader& leaf, const file::StoredPage& page,
                    const file::FileWriter& writer) {
  return page.decoded_bytes >= kSmallestCopiedPage &&
         leaf.file->minor_version() == writer.minor_version();
}

Status CopyPage(const LeafReader& leaf, const file::StoredPage& page, file::FileWriter& writer,
                Column& column) {
  return writer.AppendPage(
      column, page.rows.size(), page.stored_bytes(),
      [file = leaf.file, page] { return file->ReadPage(page); }, leaf.file->is_remote());
}

Result<std::vector<double>> StoredRowWeights(const table::Snapshot& snapshot,
                                             const table::Fragment& fragment) {
  table::FragmentReader source(snapshot.store(), fragment);
  table::RowWeights weights(fragment.physical_rows);
  ARROW_ASSIGN_OR_RAISE(int64_t overhead, snapshot.DataBytes(fragment));
  for (const size_t position : snapshot.ColumnsOf(fragment)) {
    FieldPath root = {&snapshot.schema().fields[position]};
    ARROW_RETURN_NOT_OK(table::ForEachLeafPath(root, [&](const FieldPath& path) -> Status {
      ARROW_ASSIGN_OR_RAISE(const LeafReader leaf, source.OpenLeaf(path));
      for (const file::StoredPage& page : leaf.pages) {
        weights.Add(page.rows, static_cast<double>(page.stored_bytes()));
      }
      overhead -= StoredBytes(leaf);
      return Status::OK();
    }));
  }
  weights.Add({0, fragment.physical_rows}, static_cast<double>(overhead));
  return weights.PerRow();
}

Result<table::Fragment> Rewrite(const table::Snapshot& snapshot, table::NewFiles& files,
                                std::span<const Piece> pieces, size_t memory,
                                ProgressMeter& meter) {
  const size_t budget = BufferBudget(memory);
  std::vector<const table::Fragment*> sources;
  sources.reserve(pieces.size());
  for (const Piece& piece : pieces) sources.push_back(piece.fragment);
  ARROW_ASSIGN_OR_RAISE(const auto output,
                        FragmentOutput::Create(snapshot, files, sources, budget));
  return Rewriter(snapshot, *output, budget, meter).Run(pieces);
}

}  // namespace lance_nd::maintenance
