#include "maintenance/rewrite.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "table/features.h"
#include "table/fragment_reader.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;
using file::LeafData;
using table::FieldPath;
using table::LeafReader;
using Column = file::FileWriter::Column;

// Smaller pages are merged, since they make reads slow and metadata large.
constexpr int64_t kSmallestCopiedPage = file::kLongRowBytes;

// The field with only these leaves, or nothing if none is left.
std::optional<Field> Project(const Field& field, const std::unordered_set<int32_t>& ids) {
  if (field.is_leaf()) return ids.contains(field.id) ? std::optional(field) : std::nullopt;
  Field projected = file::WithoutChildren(field);
  for (const Field& child : field.children) {
    if (auto kept = Project(child, ids)) projected.children.push_back(std::move(*kept));
  }
  return projected.children.empty() ? std::nullopt : std::optional(std::move(projected));
}

size_t CommonDepth(const FieldPath& first, const FieldPath& second) {
  return std::ranges::mismatch(first, second).in1 - first.begin();
}

int64_t StoredBytes(const LeafReader& leaf) {
  int64_t bytes = 0;
  for (const file::StoredPage& page : leaf.pages) bytes += page.stored_bytes();
  return bytes;
}

class Rewriter {
 public:
  Rewriter(const table::Snapshot& snapshot, table::NewDataFile file, ProgressMeter& meter)
      : snapshot_(snapshot), file_(std::move(file)), writer_(file_.writer()), meter_(meter) {}

  Result<table::Fragment> Run(std::span<const Piece> pieces) {
    ARROW_RETURN_NOT_OK(AddColumns(pieces));
    for (const Piece& piece : pieces) {
      table::FragmentReader source(snapshot_.store(), *piece.fragment);
      for (const size_t position : snapshot_.ColumnsOf(*piece.fragment)) {
        ARROW_RETURN_NOT_OK(CopyColumn(source, piece.rows, targets_.at(position)));
      }
      rows_ += Count(piece.rows);
      ARROW_RETURN_NOT_OK(meter_.Advance(Count(piece.rows)));
    }
    std::vector<Column*> columns;
    for (const auto& [position, leaves] : targets_) {
      for (const Target& leaf : leaves) {
        leaf.column->FillAbsent(rows_);
        columns.push_back(leaf.column);
      }
    }
    table::Fragment fragment{.physical_rows = rows_};
    ARROW_ASSIGN_OR_RAISE(fragment.files.emplace_back(), file_.Finish(schema_, columns, rows_));
    return fragment;
  }

 private:
  struct Target {
    FieldPath path;
    Column* column;
  };

  // The output has the leaves that any piece has.
  Status AddColumns(std::span<const Piece> pieces) {
    std::unordered_set<int32_t> ids;
    for (const Piece& piece : pieces) {
      for (const table::DataFile& file : piece.fragment->files) {
        ids.insert(file.fields.begin(), file.fields.end());
      }
      for (const size_t position : snapshot_.ColumnsOf(*piece.fragment)) targets_[position];
    }
    schema_.metadata = snapshot_.schema().metadata;
    schema_.fields.reserve(targets_.size());  // The paths point into it.
    for (auto& [position, leaves] : targets_) {
      FieldPath root = {
          &schema_.fields.emplace_back(*Project(snapshot_.schema().fields[position], ids))};
      std::vector<Target>& targets = leaves;
      ARROW_RETURN_NOT_OK(table::ForEachLeafPath(root, [&](const FieldPath& path) {
        return writer_.AddColumn(path).Value(&targets.emplace_back(Target{path}).column);
      }));
    }
    return Status::OK();
  }

  Status CopyColumn(table::FragmentReader& source, RangeSpan rows,
                    std::span<const Target> targets) {
    std::vector<LeafReader> leaves;
    leaves.reserve(targets.size());
    for (const Target& target : targets) {
      ARROW_ASSIGN_OR_RAISE(leaves.emplace_back(), source.OpenLeaf(target.path));
    }
    std::map<size_t, LeafData> guides;
    for (size_t i = 0; i < targets.size(); ++i) {
      targets[i].column->FillAbsent(rows_);
      if (leaves[i].file) {
        ARROW_RETURN_NOT_OK(CopyLeaf(leaves[i], rows, *targets[i].column));
        continue;
      }
      const size_t sibling = ClosestSibling(targets, leaves, i);
      if (!guides.contains(sibling)) {
        ARROW_ASSIGN_OR_RAISE(LeafData data, leaves[sibling].Read(rows));
        guides.emplace(sibling, std::move(data));
      }
      ARROW_RETURN_NOT_OK(FillMissing(targets[i], targets[sibling], guides.at(sibling)));
    }
    return Status::OK();
  }

  // The leaf that shares the most parents with a missing one, and among those the cheapest to read.
  static size_t ClosestSibling(std::span<const Target> targets, std::span<const LeafReader> leaves,
                               size_t missing) {
    size_t best = missing;
    std::pair<size_t, int64_t> best_rank;
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (!leaves[i].file) continue;
      const std::pair rank(CommonDepth(targets[i].path, targets[missing].path),
                           -StoredBytes(leaves[i]));
      if (best == missing || rank > best_rank) std::tie(best, best_rank) = std::tie(i, rank);
    }
    return best;
  }

  // A leaf that the source lacks is null, but must repeat row by row which of its parents are.
  Status FillMissing(const Target& target, const Target& sibling, const LeafData& guide) {
    const size_t shared = CommonDepth(target.path, sibling.path);
    const file::LeafShape& shape = target.column->shape();
    const file::LeafShape& guide_shape = sibling.column->shape();
    if (std::ranges::any_of(std::span(shape.layers).first(shared),
                            &file::LeafShape::Layer::is_list)) {
      return Error(ErrorKind::kInvalidTable,
                   "cannot compact '{}': a field was added inside its list", target.path[0]->name);
    }
    for (const file::Run& run : guide.runs) {
      if (run.rep != guide_shape.max_rep) continue;
      size_t depth = 0;
      while (depth < shared && run.def != guide_shape.layers[depth].null_def) ++depth;
      target.column->pending().AppendRows(shape, shape.layers[depth].null_def, run.count);
    }
    return writer_.Appended(*target.column);
  }

  Status CopyLeaf(const LeafReader& leaf, RangeSpan rows, Column& column) {
    for (const file::StoredPage& page : leaf.pages) {
      const Ranges wanted = Clip(rows, page.rows);
      if (wanted.empty()) continue;
      // Only our own pages are sure to have the layers that Lance can read side by side.
      if (wanted[0] == page.rows && page.decoded_bytes >= kSmallestCopiedPage &&
          leaf.file->minor_version() == writer_.minor_version()) {
        ARROW_RETURN_NOT_OK(
            writer_.AppendPage(column, page.rows.size(), page.stored_bytes(),
                               [file = leaf.file, page] { return file->ReadPage(page); }));
      } else {
        ARROW_ASSIGN_OR_RAISE(LeafData data, leaf.Read(wanted));
        ARROW_RETURN_NOT_OK(writer_.Append(column, std::move(data)));
      }
      if (page.stored_bytes() >= kSmallestCopiedPage) ARROW_RETURN_NOT_OK(meter_.Advance(0));
    }
    return Status::OK();
  }

  const table::Snapshot& snapshot_;
  table::NewDataFile file_;
  file::FileWriter& writer_;
  ProgressMeter& meter_;
  file::Schema schema_;
  /// By the position of the top-level column in the table's schema.
  std::map<size_t, std::vector<Target>> targets_;
  int64_t rows_ = 0;
};

}  // namespace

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
  // A quarter each for rows that wait, their room to grow, pages being encoded, and their results.
  const size_t budget = memory / 4;
  const int minor_version = table::FileMinorVersion(snapshot.manifest());
  ARROW_ASSIGN_OR_RAISE(auto file, table::NewDataFile::Create(files, minor_version, budget));
  return Rewriter(snapshot, std::move(file), meter).Run(pieces);
}

}  // namespace lance_nd::maintenance
