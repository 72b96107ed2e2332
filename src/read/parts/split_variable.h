#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lance_nd/scanner.h"
#include "model/record/parts.h"
#include "table/parts.h"
#include "table/snapshot.h"

namespace lance_nd::read {

class FragmentColumns;

/// `Corrupt`, with the file's name and the way out, if another writer has removed a part.
Status CheckIsWhole(const table::Snapshot& snapshot, const table::PartGroup& group);

/// A large variable of one row, read as one array wherever its tiles lie. It needs its snapshot,
/// and is safe to share between threads.
class SplitVariable {
 public:
  using ArrayPointer = std::shared_ptr<arrow::Array>;

  /// None unless the row is a head, and this column a stand-in there.
  static Result<std::optional<SplitVariable>> Find(FragmentColumns& fragment, int64_t row,
                                                   const file::Field& column);

  const std::string& name() const;
  const Tiling& tiling() const { return place_.tiling; }
  const Shape& shape() const { return place_.tiling.shape; }
  int64_t size() const { return SizeOf(shape()); }

  /// These refuse more values than one array holds.
  Result<ArrayPointer> Read(std::span<const Slice> slices) const;
  Result<ArrayPointer> Read(const Box& box) const;
  Result<ArrayPointer> Read(Range flat) const;

  /// One for each tile.
  Result<std::vector<model::Corrections>> ReadCorrections() const;
  /// The stats' "min" or "max" over all tiles, as an array of one. Null if that is not known.
  Result<ArrayPointer> ReadBound(const std::string& bound) const;

 private:
  Result<table::PartPlace> PlaceOf(int64_t tile) const;
  Result<ArrayPointer> ReadFromTile(int64_t tile, std::span<const Slice> slices) const;
  /// Calls `visit` in order for each run of tiles that follow each other in one fragment.
  using TileVisit = std::function<Status(FragmentColumns& fragment, Range rows)>;
  Status ForEachRunOfTiles(const TileVisit& visit) const;
  Status CheckFitsInArray(int64_t count) const;

  const table::Snapshot* snapshot_ = nullptr;
  const table::PartGroup* group_ = nullptr;
  const file::Field* column_ = nullptr;
  model::TiledVariable place_;
};

/// All of a row. It reads nothing for a row that is not split, and refuses one that lacks a part.
Result<std::vector<SplitVariable>> FindSplitVariables(const table::Snapshot& snapshot,
                                                      const table::Fragment& fragment, int64_t row);

/// Gives the row's variable its values, and the record its fixes, as if it had not been split.
Status JoinInto(const SplitVariable& split, Dataset& row);

}  // namespace lance_nd::read
