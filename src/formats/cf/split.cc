#include "formats/cf/split.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type.h>

#include "base/limits.h"
#include "formats/netcdf/file_limits.h"

namespace lance_nd::netcdf {
namespace {

constexpr int64_t kTilesInSplitSize = 8;
// A file with very many small variables must not become as many rows.
constexpr int64_t kSmallestShareOfTile = 64;

// A predicate needs all counts or indices of a ragged array to place any value.
bool CanBeSplit(const File& file, const FileVariable& variable) {
  const TypeId type = file.Underlying(variable.type);
  const Shape shape = ShapeOf(file, variable);
  return (IsNumber(type) || type == kChar) && shape.size() > (variable.coding.joined ? 1 : 0) &&
         SizeOf(shape) > 1 && std::ranges::max(shape) <= limits::kDimensionSize &&
         Find(variable.attrs, "sample_dimension") == nullptr &&
         Find(variable.attrs, "instance_dimension") == nullptr;
}

Tiling TilingOf(const File& file, const FileVariable& variable, int64_t tile_bytes) {
  const Shape shape = ShapeOf(file, variable);
  Shape chunk(variable.storage.chunks.begin(), variable.storage.chunks.end());
  chunk.resize(shape.size(), 1);
  if (variable.coding.joined) chunk.back() = shape.back();
  const int64_t each = BytesOnceDecoded(file, variable) / SizeOf(shape);
  return Tiling::OfChunks(shape, chunk,
                          std::min(tile_bytes / std::max<int64_t>(each, 1), limits::kValues));
}

Status Measure(const File& file, Split& split) {
  split.whole_bytes = split.tile_bytes = 0;
  for (size_t place = 0; place < file.variables.size(); ++place) {
    const FileVariable& variable = file.variables[place];
    const int64_t bytes = BytesOnceDecoded(file, variable);
    if (const auto tiled = split.tilings.find(place); tiled != split.tilings.end()) {
      const auto& [shape, tile] = tiled->second;
      split.tile_bytes = std::max(split.tile_bytes, bytes / SizeOf(shape) * SizeOf(tile));
    } else {
      ARROW_RETURN_NOT_OK(CheckFitsInCell(file, variable));
      split.whole_bytes = SaturatingSum(split.whole_bytes, bytes);
    }
  }
  return Status::OK();
}

bool HaveSameForm(const DecodedTile& one, const DecodedTile& other) {
  const auto form = [](const Coding& coding) {
    return std::tie(coding.dtype, coding.raw, coding.missing, coding.latin1);
  };
  return one.values->type->Equals(other.values->type) && form(one.coding) == form(other.coding);
}

Result<bool> TilesAgree(OpenFile& source, TileDecoder& decoder, size_t place,
                        const Tiling& tiling) {
  const bool is_text = decoder.file().variables[place].type == kChar;
  std::optional<DecodedTile> first;
  for (int64_t number = 0; number < tiling.count(); ++number) {
    const Box box = tiling[number];
    ARROW_ASSIGN_OR_RAISE(const BufferPointer packed, source.Read(place, box));
    ARROW_ASSIGN_OR_RAISE(DecodedTile tile, decoder.Decode(place, {box.count, packed}));
    if ((first && !HaveSameForm(*first, tile)) || (is_text && !tile.coding.fixes.empty()))
      return false;
    if (!first) first = std::move(tile);
    // Predicates decode the times that are stored as numbers, and judge all of a row at once.
    ARROW_ASSIGN_OR_RAISE(const bool are_sound, decoder.HasNoBadTime(place, {box.count, packed}));
    if (!are_sound) return false;
  }
  return true;
}

}  // namespace

Result<Split> PlanSplit(const File& header, bool raw, int64_t split_bytes) {
  Split split;
  for (const FileVariable& variable : header.variables)
    split.all_bytes = SaturatingSum(split.all_bytes, BytesOnceDecoded(header, variable));
  if (split.all_bytes > split_bytes) {
    const TileDecoder decoder(header, raw);
    const File& file = decoder.file();
    const int64_t tile_bytes = split_bytes / kTilesInSplitSize;
    std::multimap<int64_t, size_t, std::greater<>> by_size;
    for (size_t place = 0; place < file.variables.size(); ++place)
      by_size.emplace(BytesOnceDecoded(file, file.variables[place]), place);
    int64_t left = split.all_bytes;
    for (const auto& [bytes, place] : by_size) {
      if (left <= tile_bytes || bytes <= tile_bytes / kSmallestShareOfTile) break;
      if (!CanBeSplit(file, file.variables[place])) continue;
      Tiling tiling = TilingOf(file, file.variables[place], tile_bytes);
      if (SizeOf(tiling.tile) > limits::kValues) continue;
      split.tilings.emplace(place, std::move(tiling));
      left -= bytes;
    }
  }
  ARROW_RETURN_NOT_OK(Measure(header, split));
  return split;
}

Result<Samples> TrySplit(OpenFile& source, bool raw, Split& split) {
  Samples samples;
  if (split.tilings.empty()) return samples;
  TileDecoder decoder(source.file(), raw);
  for (const auto& [place, tiling] : split.tilings) {
    const File& file = decoder.file();
    if (!decoder.DependsOnValues(place)) {
      const size_t width = WidthOf(file.Underlying(file.variables[place].type));
      samples[place] = {Shape(tiling.shape.size(), 1),
                        arrow::Buffer::FromString(std::string(width, '\0'))};
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const bool agree, TilesAgree(source, decoder, place, tiling));
    if (!agree) continue;
    samples[place].shape = tiling.tile;
    ARROW_ASSIGN_OR_RAISE(samples[place].packed, source.Read(place, tiling[0]));
  }
  std::erase_if(split.tilings, [&](const auto& entry) { return !samples.contains(entry.first); });
  ARROW_RETURN_NOT_OK(Measure(source.file(), split));
  return samples;
}

}  // namespace lance_nd::netcdf
