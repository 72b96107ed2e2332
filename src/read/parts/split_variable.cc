#include "read/parts/split_variable.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <fmt/ranges.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "model/columns.h"
#include "read/plan/row_names.h"
#include "read/slices/cell_slices.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::read {
namespace {

using ArrayPointer = SplitVariable::ArrayPointer;

ColumnPath AttributePath(const file::Field& column, std::string_view attribute) {
  return {column.name, std::string(model::kAttrs), std::string(attribute)};
}

std::string LabelOf(const table::Snapshot& snapshot, const table::PartGroup& group) {
  const table::PartPlace& leader = group.places.begin()->second;
  return NameOfRow(snapshot, leader.fragment, leader.row).label;
}

// What one tile adds to a read.
struct Piece {
  int64_t tile;
  std::vector<Slice> slices;
  /// Where it goes in the result.
  Box box;
  ArrayPointer values;
};

std::vector<Piece> PiecesOf(const Tiling& tiling, std::span<const Slice> slices) {
  Box span;
  for (const Slice& slice : slices) {
    span.start.push_back(slice.start);
    span.count.push_back(slice.count == 0 ? 0 : (slice.count - 1) * slice.step + 1);
  }
  std::vector<Piece> pieces;
  for (const int64_t number : tiling.Touching(span)) {
    const Box tile = tiling[number];
    const Box shared = tile.Within(span);
    Piece piece{number};
    for (size_t axis = 0; axis < slices.size(); ++axis) {
      const auto [start, count, step] = slices[axis];
      const int64_t offset = shared.start[axis] - start;
      const int64_t first = offset == 0 ? 0 : (offset - 1) / step + 1;
      const int64_t end = (offset + shared.count[axis] - 1) / step + 1;
      piece.slices.push_back({start + first * step - tile.start[axis], end - first, step});
      piece.box.start.push_back(first);
      piece.box.count.push_back(end - first);
    }
    if (piece.box.size() > 0) pieces.push_back(std::move(piece));
  }
  return pieces;
}

Result<ArrayPointer> Interleave(const std::vector<Piece>& pieces, const Shape& shape) {
  if (pieces.size() == 1) return pieces[0].values;
  struct Stretch {
    int64_t to, from, length;
    size_t piece;
  };
  std::vector<Stretch> stretches;
  std::vector<arrow::ArraySpan> sources;
  arrow::ArrayVector arrays;
  for (const Piece& piece : pieces) {
    ForEachRun(piece.box, Box::Whole(shape), piece.box,
               [&](int64_t to, int64_t from, int64_t length) {
                 stretches.push_back({to, from, length, sources.size()});
               });
    sources.emplace_back(*arrays.emplace_back(piece.values)->data());
  }
  if (stretches.size() == pieces.size()) return arrow::Concatenate(arrays);
  std::ranges::sort(stretches, {}, &Stretch::to);
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(arrays[0]->type()));
  ARROW_RETURN_NOT_OK(builder->Reserve(SizeOf(shape)));
  for (const Stretch& stretch : stretches) {
    ARROW_RETURN_NOT_OK(
        builder->AppendArraySlice(sources[stretch.piece], stretch.from, stretch.length));
  }
  return builder->Finish();
}

}  // namespace

Status CheckIsWhole(const table::Snapshot& snapshot, const table::PartGroup& group) {
  if (group.missing == 0) return Status::OK();
  return Corrupt(
      "{} is stored in {} parts, but lacks {} of them, which another program has removed or which "
      "are damaged; sync the file again, restore an earlier version, or delete its row",
      LabelOf(snapshot, group), group.count, group.missing);
}

Result<std::optional<SplitVariable>> SplitVariable::Find(FragmentColumns& fragment, int64_t row,
                                                         const file::Field& column) {
  ARROW_ASSIGN_OR_RAISE(const table::PartGroup* group, fragment.GroupLedBy(row));
  if (group == nullptr) return std::nullopt;
  if (group->leader() != 0) return CheckIsWhole(fragment.snapshot(), *group);
  const ColumnPath path = AttributePath(column, model::kPart);
  if (!fragment.Holds(path)) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const auto read, fragment.Read({&path, 1}, Ranges{{row, row + 1}}));
  if (read[0]->IsNull(0)) return std::nullopt;
  std::optional<model::TiledVariable> place;
  if (read[0]->type()->Equals(arrow::list(arrow::int64()))) {
    const ArrayPointer numbers = static_cast<const arrow::ListArray&>(*read[0]).value_slice(0);
    place = model::TiledVariable::FromNumbers(
        {numbers->data()->GetValues<int64_t>(1), static_cast<size_t>(numbers->length())},
        group->count);
  }
  if (!place) return Corrupt("'{}' does not say where its parts lie", column.name);
  SplitVariable variable;
  variable.snapshot_ = &fragment.snapshot();
  variable.group_ = group;
  variable.column_ = &column;
  variable.place_ = std::move(*place);
  return variable;
}

const std::string& SplitVariable::name() const { return model::LogicalName(*column_); }

Result<table::PartPlace> SplitVariable::PlaceOf(int64_t tile) const {
  ARROW_RETURN_NOT_OK(CheckIsWhole(*snapshot_, *group_));
  return group_->places.find(place_.first_part + tile)->second;
}

Status SplitVariable::CheckFitsInArray(int64_t count) const {
  if (count <= limits::kValues) return Status::OK();
  return InvalidArgument(
      "variable '{}' of {} has the shape ({}), and one array holds at most {} values; leave it "
      "out, "
      "or read it in slices",
      name(), LabelOf(*snapshot_, *group_), fmt::join(shape(), ", "), limits::kValues);
}

Result<ArrayPointer> SplitVariable::ReadFromTile(int64_t tile,
                                                 std::span<const Slice> slices) const {
  ARROW_ASSIGN_OR_RAISE(const table::PartPlace place, PlaceOf(tile));
  FragmentColumns fragment(*snapshot_, snapshot_->manifest().fragments[place.fragment]);
  ARROW_ASSIGN_OR_RAISE(const Cells cells, Cells::Find(fragment.reader(), *column_,
                                                       Ranges{{place.row, place.row + 1}}));
  if (cells.shapes.size() != 1 || cells.shapes[0] != tiling()[tile].count) {
    return Corrupt("a part of {} does not hold its share of '{}'; another program has changed it",
                   LabelOf(*snapshot_, *group_), name());
  }
  ARROW_ASSIGN_OR_RAISE(const table::FieldReader* values, OpenValues(fragment, *column_));
  ArrayPointer result;
  ARROW_RETURN_NOT_OK(ForEachSlice(
      *values, cells, slices, {}, [](int64_t) { return std::span<uint8_t>(); },
      [&](int64_t, ArrayPointer slice) { result = std::move(slice); }));
  return result;
}

Result<ArrayPointer> SplitVariable::Read(std::span<const Slice> slices) const {
  ARROW_RETURN_NOT_OK(CheckSlices(shape(), slices));
  Shape counts(slices.size());
  std::ranges::transform(slices, counts.begin(), &Slice::count);
  ARROW_RETURN_NOT_OK(CheckFitsInArray(SizeOf(counts)));
  ARROW_ASSIGN_OR_RAISE(const auto item, file::ToArrow(model::ValueField(*column_)));
  // The pieces and the whole.
  RequireMemory(2.0 * static_cast<double>(SizeOf(counts)) * item->type()->byte_width());
  std::vector<Piece> pieces = PiecesOf(tiling(), slices);
  if (pieces.empty()) return arrow::MakeEmptyArray(item->type());
  const auto read = [&](size_t index) {
    return ReadFromTile(pieces[index].tile, pieces[index].slices).Value(&pieces[index].values);
  };
  ARROW_RETURN_NOT_OK(ParallelFor(pieces.size(), read, ThreadsFor(snapshot_->store().is_remote())));
  return Interleave(pieces, counts);
}

Result<ArrayPointer> SplitVariable::Read(const Box& box) const {
  std::vector<Slice> slices(box.start.size());
  std::ranges::transform(box.start, box.count, slices.begin(),
                         [](int64_t start, int64_t count) { return Slice{start, count}; });
  return Read(slices);
}

Result<ArrayPointer> SplitVariable::Read(Range flat) const {
  ARROW_RETURN_NOT_OK(CheckFitsInArray(flat.size()));
  arrow::ArrayVector arrays;
  for (const Box& box : BoxesOfRange(shape(), flat)) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), Read(box));
  }
  return arrays.size() == 1 ? arrays[0] : arrow::Concatenate(arrays);
}

Status SplitVariable::ForEachRunOfTiles(const TileVisit& visit) const {
  std::vector<std::pair<size_t, Range>> runs;
  for (int64_t tile = 0, count = tiling().count(); tile < count; ++tile) {
    ARROW_ASSIGN_OR_RAISE(const table::PartPlace place, PlaceOf(tile));
    if (runs.empty() || runs.back().first != place.fragment || runs.back().second.end != place.row)
      runs.push_back({place.fragment, {place.row, place.row}});
    ++runs.back().second.end;
  }
  for (const auto& [position, rows] : runs) {
    FragmentColumns fragment(*snapshot_, snapshot_->manifest().fragments[position]);
    ARROW_RETURN_NOT_OK(visit(fragment, rows));
  }
  return Status::OK();
}

Result<std::vector<model::Corrections>> SplitVariable::ReadCorrections() const {
  using model::Corrections;
  std::vector<Corrections> all;
  ARROW_RETURN_NOT_OK(ForEachRunOfTiles([&](FragmentColumns& fragment, Range rows) -> Status {
    const size_t first = all.size();
    all.resize(first + rows.size());
    for (const auto& [attribute, member] : {std::pair(model::kPartMissing, &Corrections::missing),
                                            std::pair(model::kPartFixes, &Corrections::fixes)}) {
      const ColumnPath path = AttributePath(*column_, attribute);
      if (!fragment.Holds(path)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto read, fragment.Read({&path, 1}, {&rows, 1}));
      for (int64_t row = 0; row < rows.size(); ++row)
        all[first + row].*member = model::TextAt(*read[0], row).value_or("");
    }
    return Status::OK();
  }));
  return all;
}

Result<ArrayPointer> SplitVariable::ReadBound(const std::string& bound) const {
  const ColumnPath path = {model::StatsColumnName(column_->name), bound};
  arrow::ArrayVector bounds;
  bool are_true = group_->missing == 0;
  const auto read = [&](FragmentColumns& fragment, Range rows) -> Status {
    are_true = are_true && FindTrueStats(*snapshot_, fragment.reader(), column_->name) != nullptr;
    if (!are_true) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto some, fragment.Read({&path, 1}, {&rows, 1}));
    bounds.push_back(some[0]);
    return Status::OK();
  };
  if (are_true) ARROW_RETURN_NOT_OK(ForEachRunOfTiles(read));
  if (!are_true || bounds[0]->type_id() == arrow::Type::DURATION) return nullptr;
  ARROW_ASSIGN_OR_RAISE(const ArrayPointer all, arrow::Concatenate(bounds));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum extreme, sql::CallArrow(bound, {all}));
  return arrow::MakeArrayFromScalar(*extreme.scalar(), 1);
}

Result<std::vector<SplitVariable>> FindSplitVariables(const table::Snapshot& snapshot,
                                                      const table::Fragment& fragment,
                                                      int64_t row) {
  std::vector<SplitVariable> variables;
  ARROW_ASSIGN_OR_RAISE(const table::FragmentParts* parts, table::PartsIn(snapshot, fragment));
  const auto leader = parts->leaders.find(row);
  if (leader == parts->leaders.end()) return variables;
  ARROW_RETURN_NOT_OK(CheckIsWhole(snapshot, *leader->second));
  FragmentColumns columns(snapshot, fragment);
  for (const size_t position : snapshot.ColumnsOf(fragment)) {
    ARROW_ASSIGN_OR_RAISE(auto variable,
                          SplitVariable::Find(columns, row, snapshot.schema().fields[position]));
    if (variable) variables.push_back(std::move(*variable));
  }
  return variables;
}

}  // namespace lance_nd::read
