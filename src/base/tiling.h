#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/range.h"

/// Blocks of an N-dimensional array whose last dimension varies fastest.
namespace lance_nd {

using Shape = std::vector<int64_t>;

/// The number of elements, or the largest `int64_t` if that overflows.
int64_t SizeOf(const Shape& shape);

struct Box {
  Shape start, count;

  static Box Whole(const Shape& shape) { return {Shape(shape.size()), shape}; }
  int64_t size() const { return SizeOf(count); }
  /// What it shares with another box.
  Box Within(const Box& other) const;
};

/// An array cut into equal tiles. Those at its far edges may be smaller.
struct Tiling {
  Shape shape, tile;

  /// Tiles of whole chunks, as large as `most_elements` allows, and at least one chunk.
  static Tiling OfChunks(const Shape& shape, const Shape& chunk, int64_t most_elements);

  int64_t count() const;
  /// Tiles are numbered like elements.
  Box operator[](int64_t number) const;
  /// The numbers of the tiles that share elements with the box, ascending.
  std::vector<int64_t> Touching(const Box& box) const;
};

/// Calls `visit` in order for each stretch of `part` that is unbroken in both of two boxes that
/// contain it, with its flat positions in those.
using RunVisit = std::function<void(int64_t in_first, int64_t in_second, int64_t length)>;
void ForEachRun(const Box& part, const Box& first, const Box& second, const RunVisit& visit);

/// The few boxes whose elements, one box after the other, are a range of flat positions.
std::vector<Box> BoxesOfRange(const Shape& shape, Range range);

}  // namespace lance_nd
