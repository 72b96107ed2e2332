// Slices of a variable as the numbers that its files store.

#include <algorithm>
#include <cstring>

#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "base/exceptions.h"
#include "lance_nd/cube.h"
#include "model/record/record.h"
#include "model/record/restore_numbers.h"
#include "read/plan/scan_plan.h"
#include "read/slices/cell_slices.h"
#include "read/table.h"

namespace lance_nd {
namespace {

// Copies what the slices take from a tile to its places in `out`.
void CopyFromTile(const Box& tile, const uint8_t* values, std::span<const Slice> slices, int width,
                  uint8_t* out, size_t axis = 0, int64_t from = 0, int64_t to = 0) {
  if (axis == slices.size()) {
    std::memcpy(out + to * width, values + from * width, width);
    return;
  }
  const auto [start, count, step] = slices[axis];
  const int64_t begin = tile.start[axis], end = begin + tile.count[axis];
  for (int64_t i = std::max<int64_t>(0, begin - start + step - 1) / step;
       i < count && start + i * step < end; ++i) {
    CopyFromTile(tile, values, slices, width, out, axis + 1,
                 from * tile.count[axis] + start + i * step - begin, to * count + i);
  }
}

struct WayBack {
  static Result<WayBack> Of(std::string_view record, std::string_view variable) {
    ARROW_ASSIGN_OR_RAISE(const netcdf::File file, netcdf::ReadRecord(record));
    for (const netcdf::FileVariable& one : file.variables) {
      const netcdf::TypeId type = file.Underlying(one.type);
      if (file.NameInRow(one) == variable && netcdf::IsNumber(type))
        return WayBack{type, one.coding};
    }
    return InvalidArgument("the record has no numbers that are called '{}'", variable);
  }

  Result<std::shared_ptr<arrow::Array>> Restore(const arrow::Array& values) const {
    ARROW_ASSIGN_OR_RAISE(auto packed, netcdf::RestoreNumbers(*values.data(), type, coding));
    return AsArray(std::move(packed), values.length());
  }

  /// Fixes go by the positions in a tile, so this restores whole tiles.
  Result<std::shared_ptr<arrow::Array>> RestoreByTiles(
      const Tiling& tiling, std::span<const model::Corrections> corrections,
      const std::function<Result<std::shared_ptr<arrow::Array>>(const Box&)>& read,
      std::span<const Slice> slices) const {
    ARROW_RETURN_NOT_OK(read::CheckSlices(tiling.shape, slices));
    Box bounds;
    int64_t length = 1;
    for (const auto& [start, count, step] : slices) {
      bounds.start.push_back(start);
      bounds.count.push_back(count == 0 ? 0 : (count - 1) * step + 1);
      length *= count;
    }
    const int width = netcdf::WidthOf(type);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> out,
                          arrow::AllocateBuffer(length * width));
    for (const int64_t number : length == 0 ? Shape() : tiling.Touching(bounds)) {
      netcdf::Coding own = coding;
      if (!corrections.empty()) ARROW_RETURN_NOT_OK(corrections[number].ApplyTo(own));
      ARROW_ASSIGN_OR_RAISE(const auto values, read(tiling[number]));
      ARROW_ASSIGN_OR_RAISE(const auto packed, netcdf::RestoreNumbers(*values->data(), type, own));
      CopyFromTile(tiling[number], packed->data(), slices, width, out->mutable_data());
    }
    return AsArray(std::move(out), length);
  }

  std::shared_ptr<arrow::Array> AsArray(std::shared_ptr<arrow::Buffer> packed,
                                        int64_t length) const {
    return arrow::MakeArray(
        arrow::ArrayData::Make(netcdf::ArrowTypeOf(type), length, {nullptr, std::move(packed)}, 0));
  }

  netcdf::TypeId type;
  netcdf::Coding coding;
};

// None for a row in which the variable is in one piece.
Result<std::optional<read::SplitVariable>> FindIfSplit(const table::Snapshot& snapshot,
                                                       RowAddress row, std::string_view variable) {
  const auto& fragments = snapshot.manifest().fragments;
  if (row.fragment < 0 || row.fragment >= std::ssize(fragments)) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(auto all,
                        read::FindSplitVariables(snapshot, fragments[row.fragment], row.row));
  const auto found = std::ranges::find(all, variable, &read::SplitVariable::name);
  return found == all.end() ? std::nullopt : std::optional(std::move(*found));
}

}  // namespace

Result<arrow::ArrayVector> ReadStoredSlices(const Table& table, std::span<const RowAddress> rows,
                                            std::string_view variable,
                                            std::span<const int64_t> shape,
                                            std::span<const Slice> slices, std::string_view record,
                                            const arrow::StopToken& stop) try {
  ARROW_ASSIGN_OR_RAISE(const WayBack way, WayBack::Of(record, variable));
  arrow::ArrayVector parts;
  size_t done = 0;
  const auto read_plain_until = [&](size_t end) -> Status {
    if (end == done) return Status::OK();
    const auto some = rows.subspan(done, end - done);
    ARROW_ASSIGN_OR_RAISE(const auto joined,
                          ReadJoinedSlices(table, some, variable, shape, slices, stop));
    for (const auto& values : joined)
      ARROW_RETURN_NOT_OK(way.Restore(*values).Value(&parts.emplace_back()));
    return Status::OK();
  };
  for (size_t i = 0; i < rows.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto split,
                          FindIfSplit(*read::SnapshotOf(table), rows[i], variable));
    if (!split && way.coding.fixes.empty()) continue;
    ARROW_RETURN_NOT_OK(read_plain_until(i));
    ARROW_RETURN_NOT_OK(stop.Poll());
    const auto read_tile = [&](const Box& tile) -> Result<std::shared_ptr<arrow::Array>> {
      if (split) return split->Read(tile);
      std::vector<Slice> whole;
      for (const int64_t size : shape) whole.push_back({0, size});
      ARROW_ASSIGN_OR_RAISE(const auto cells,
                            ReadSlices(table, rows.subspan(i, 1), variable, whole, stop));
      if (cells[0]->length() == tile.size()) return cells[0];
      return Corrupt("a cell of '{}' does not fit its shape", variable);
    };
    const Shape sizes(shape.begin(), shape.end());
    std::vector<model::Corrections> corrections;
    if (split) ARROW_RETURN_NOT_OK(split->ReadCorrections().Value(&corrections));
    const Tiling tiling = split ? split->tiling() : Tiling{sizes, sizes};
    ARROW_ASSIGN_OR_RAISE(parts.emplace_back(),
                          way.RestoreByTiles(tiling, corrections, read_tile, slices));
    done = i + 1;
  }
  ARROW_RETURN_NOT_OK(read_plain_until(rows.size()));
  return parts;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
