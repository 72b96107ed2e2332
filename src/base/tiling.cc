#include "base/tiling.h"

#include <algorithm>

namespace lance_nd {
namespace {

int64_t TilesAlong(int64_t size, int64_t step) { return size / step + (size % step != 0 ? 1 : 0); }

// Steps the first `rank` axes of `at` through the box. False after the last position.
bool StepThrough(const Box& box, size_t rank, Shape& at) {
  for (size_t axis = rank; axis-- > 0;) {
    if (++at[axis] < box.start[axis] + box.count[axis]) return true;
    at[axis] = box.start[axis];
  }
  return false;
}

int64_t FlatPosition(const Shape& at, const Box& box) {
  int64_t position = 0;
  for (size_t axis = 0; axis < at.size(); ++axis)
    position = position * box.count[axis] + at[axis] - box.start[axis];
  return position;
}

}  // namespace

int64_t SizeOf(const Shape& shape) {
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t size = 1;
  for (const int64_t length : shape) {
    if (__builtin_mul_overflow(size, length, &size)) return INT64_MAX;
  }
  return size;
}

Box Box::Within(const Box& other) const {
  Box shared = *this;
  for (size_t axis = 0; axis < start.size(); ++axis) {
    shared.start[axis] = std::max(start[axis], other.start[axis]);
    const int64_t end = std::min(start[axis] + count[axis], other.start[axis] + other.count[axis]);
    shared.count[axis] = std::max<int64_t>(end - shared.start[axis], 0);
  }
  return shared;
}

Tiling Tiling::OfChunks(const Shape& shape, const Shape& chunk, int64_t most_elements) {
  Shape tile = chunk;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    tile[axis] = std::clamp<int64_t>(tile[axis], 1, shape[axis]);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t chunks = TilesAlong(shape[axis], tile[axis]);
    const int64_t most_chunks = std::max<int64_t>(most_elements / SizeOf(tile), 1);
    // Even shares leave no sliver at the edge.
    const int64_t share = TilesAlong(chunks, TilesAlong(chunks, most_chunks));
    tile[axis] = std::min(shape[axis], tile[axis] * share);
    if (tile[axis] < shape[axis]) break;
  }
  return {shape, tile};
}

int64_t Tiling::count() const {
  Shape tiles(shape.size());
  std::ranges::transform(shape, tile, tiles.begin(), TilesAlong);
  return SizeOf(tiles);
}

Box Tiling::operator[](int64_t number) const {
  Box box = Box::Whole(tile);
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t along = TilesAlong(shape[axis], tile[axis]);
    box.start[axis] = number % along * tile[axis];
    number /= along;
  }
  return box.Within(Box::Whole(shape));
}

std::vector<int64_t> Tiling::Touching(const Box& box) const {
  std::vector<int64_t> numbers;
  if (box.size() == 0) return numbers;
  Box all = Box::Whole(shape);
  Box touched = box;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    all.count[axis] = TilesAlong(shape[axis], tile[axis]);
    touched.start[axis] /= tile[axis];
    touched.count[axis] =
        TilesAlong(box.start[axis] + box.count[axis], tile[axis]) - touched.start[axis];
  }
  Shape at = touched.start;
  do {
    numbers.push_back(FlatPosition(at, all));
  } while (StepThrough(touched, at.size(), at));
  return numbers;
}

void ForEachRun(const Box& part, const Box& first, const Box& second, const RunVisit& visit) {
  if (part.size() == 0) return;
  size_t outer_rank = part.count.size();
  int64_t length = 1;
  for (bool is_full = true; is_full && outer_rank > 0;) {
    const int64_t count = part.count[--outer_rank];
    length *= count;
    is_full = count == first.count[outer_rank] && count == second.count[outer_rank];
  }
  Shape at = part.start;
  do {
    visit(FlatPosition(at, first), FlatPosition(at, second), length);
  } while (StepThrough(part, outer_rank, at));
}

std::vector<Box> BoxesOfRange(const Shape& shape, Range range) {
  std::vector<Box> boxes;
  while (range.size() > 0) {
    Box box{Shape(shape.size()), Shape(shape.size(), 1)};
    for (int64_t rest = range.begin, axis = std::ssize(shape); axis-- > 0; rest /= shape[axis])
      box.start[axis] = rest % shape[axis];
    for (size_t axis = shape.size(); axis-- > 0;) {
      const int64_t fitting = range.size() / box.size();
      box.count[axis] = std::min(shape[axis] - box.start[axis], fitting);
      if (box.count[axis] < shape[axis]) break;
    }
    range.begin += box.size();
    boxes.push_back(std::move(box));
  }
  return boxes;
}

}  // namespace lance_nd
