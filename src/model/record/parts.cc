#include "model/record/parts.h"

#include "base/limits.h"

namespace lance_nd::model {

std::vector<int64_t> TiledVariable::ToNumbers() const {
  std::vector<int64_t> numbers = {first_part};
  numbers.insert(numbers.end(), tiling.shape.begin(), tiling.shape.end());
  numbers.insert(numbers.end(), tiling.tile.begin(), tiling.tile.end());
  return numbers;
}

std::optional<TiledVariable> TiledVariable::FromNumbers(std::span<const int64_t> numbers,
                                                        int64_t parts) {
  const size_t rank = numbers.size() / 2;
  if (numbers.size() % 2 == 0 || rank == 0 || rank > limits::kRank) return std::nullopt;
  const auto sizes = numbers.begin() + 1;
  TiledVariable variable{numbers[0], {{sizes, sizes + rank}, {sizes + rank, numbers.end()}}};
  const auto& [shape, tile] = variable.tiling;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (tile[axis] < 1 || tile[axis] > shape[axis] || shape[axis] > limits::kDimensionSize)
      return std::nullopt;
  }
  const bool fits = variable.first_part > 0 && variable.first_part < parts &&
                    variable.tiling.count() <= parts - variable.first_part &&
                    SizeOf(tile) <= limits::kValues && SizeOf(shape) < INT64_MAX;
  return fits ? std::optional(std::move(variable)) : std::nullopt;
}

Status Corrections::ApplyTo(netcdf::Coding& coding) const {
  coding.fixes = fixes;
  if (missing.empty()) return Status::OK();
  if (missing.size() != coding.missing.value_or("").size())
    return Corrupt("the missing value of a part does not fit the encoding record");
  coding.missing = missing;
  return Status::OK();
}

}  // namespace lance_nd::model
