#include "archive/ingest/split_file.h"

#include <algorithm>

#include <arrow/array/array_primitive.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>

#include "base/random.h"
#include "formats/worker/protocol.h"

namespace lance_nd::archive {
namespace {

Attribute PartLabel(std::vector<int64_t> numbers) {
  const int64_t count = std::ssize(numbers);
  return {std::string(model::kPart),
          std::make_shared<arrow::ListScalar>(std::make_shared<arrow::Int64Array>(
              count, arrow::Buffer::FromVector(std::move(numbers))))};
}

bool IsIndexCoordinate(const Variable& variable) {
  return variable.dims.size() == 1 && variable.dims[0] == variable.name &&
         Find(variable.attrs, model::kPart) == nullptr;
}

// Labels come last among their owners' attributes.
Result<Dataset> RowOfTile(const Dataset& head, int64_t number, netcdf::Tile tile) {
  const arrow::Array& label =
      *static_cast<const arrow::ListScalar&>(*head.attrs.back().value).value;
  const auto* of_head = label.data()->GetValues<int64_t>(1);
  Dataset row{head.attrs, {head.variables.at(tile.variable)}};
  row.attrs.back() = PartLabel({of_head[0], number, of_head[2]});

  Variable& variable = row.variables[0];
  if (!variable.values->type()->Equals(tile.values->type()))
    return InvalidArgument("the parts of '{}' decode to different types", variable.name);
  variable.shape = tile.box.count;
  variable.values = std::move(tile.values);
  variable.attrs.back() = PartLabel(tile.box.start);
  for (auto [name, bytes] : {std::pair(model::kPartMissing, &tile.corrections.missing),
                             std::pair(model::kPartFixes, &tile.corrections.fixes)}) {
    if (bytes->empty()) continue;
    variable.attrs.push_back(
        {std::string(name), std::make_shared<arrow::BinaryScalar>(std::move(*bytes))});
  }

  // With its coordinates, a part makes sense to programs that know nothing of parts.
  const std::vector<std::string> dims = variable.dims;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Variable* whole = Find(head.variables, dims[axis]);
    if (whole == nullptr || !IsIndexCoordinate(*whole)) continue;
    Variable& coordinate = row.variables.emplace_back(*whole);
    coordinate.shape = {tile.box.count[axis]};
    coordinate.values = whole->values->Slice(tile.box.start[axis], tile.box.count[axis]);
  }
  return row;
}

struct PartsTask {
  static constexpr std::string_view kName = "parts";
  write::SharedWrite writer;
  FurtherParts parts;
  Range wanted;
  int jobs = 0;
  int64_t memory_limit = 0;

  Result<std::vector<write::NewFragment>> Run(const task::Context& context) const {
    return writer.Write(context, [&](Writer& own) {
      const netcdf::ReadOptions options{
          .raw = own.is_raw(), .jobs = jobs, .stop = context.stop, .memory_limit = memory_limit};
      return parts.Write(wanted, options, *write::WriterState::Of(own));
    });
  }
};

}  // namespace

void LabelHead(netcdf::SourceFile& file) {
  int64_t parts = 1;
  for (const auto& [place, tiling] : file.tiles.variables) {
    file.dataset.variables[place].attrs.push_back(
        PartLabel(model::TiledVariable{parts, tiling}.ToNumbers()));
    parts += tiling.count();
  }
  file.dataset.attrs.push_back(PartLabel({static_cast<int64_t>(RandomNumber() >> 1U), 0, parts}));
}

Result<FurtherParts> FurtherParts::Of(const netcdf::SourceFile& file, uint64_t stamp) {
  Dataset common{file.dataset.attrs, file.dataset.variables};
  for (Variable& variable : common.variables) {
    if (!IsIndexCoordinate(variable)) variable.values = variable.values->Slice(0, 0);
  }
  MessageWriter message;
  ARROW_RETURN_NOT_OK(netcdf::PutDataset(common, message));
  FurtherParts parts{.tiles = file.tiles, .stamp = stamp};
  for (const std::string_view piece : message.Pieces()) parts.common += piece;
  return parts;
}

int64_t FurtherParts::count() const {
  int64_t total = 0;
  for (const auto& [place, tiling] : tiles.variables) total += tiling.count();
  return total;
}

Status FurtherParts::Write(Range wanted, const netcdf::ReadOptions& options,
                           write::WriterState& writer) const {
  MessageReader message(arrow::Buffer::FromString(common));
  ARROW_ASSIGN_OR_RAISE(const Dataset head, netcdf::DatasetReader().Get(message));
  return netcdf::ReadTiles(tiles, wanted, options, [&](int64_t number, netcdf::Tile tile) {
    ARROW_ASSIGN_OR_RAISE(const Dataset row, RowOfTile(head, number + 1, std::move(tile)));
    return writer.Write({&row, 1}, stamp);
  });
}

Result<std::vector<write::NewFragment>> FurtherParts::WriteElsewhere(
    const netcdf::ReadOptions& options, write::WriterState& writer) const {
  const Executor& executor = writer.options().executor;
  const int64_t total = count();
  const int64_t tasks = std::min(total, int64_t{2} * std::max(executor.slots, 1));
  std::vector<std::vector<write::NewFragment>> written(tasks);
  ARROW_RETURN_NOT_OK(task::ForEachTask(executor, tasks, [&](size_t index) {
    const auto bound = [&](size_t edge) { return total * static_cast<int64_t>(edge) / tasks; };
    const PartsTask task{write::SharedWrite::Of(writer),
                         *this,
                         {bound(index), bound(index + 1)},
                         options.jobs,
                         options.memory_limit};
    return task::Delegate(writer.files(), task, options.stop).Value(&written[index]);
  }));
  std::vector<write::NewFragment> all;
  for (auto& some : written) std::ranges::move(some, std::back_inserter(all));
  return all;
}

const task::Kind kPartsTask = task::Kind::Of<PartsTask>();

}  // namespace lance_nd::archive
