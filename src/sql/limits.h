#pragma once

#include <cstddef>
#include <cstdint>

/// What a predicate may ask for. See docs/limits.md.
namespace lance_nd::sql {

inline constexpr size_t kMaxTextBytes = size_t{64} << 20U;
inline constexpr size_t kMaxTokens = 2'000'000;
/// Bounds every recursion over a predicate. A chain of AND or of OR is one level.
inline constexpr int kMaxNesting = 256;

/// Names, literals and operations.
inline constexpr int64_t kMaxBoundParts = 5'000'000;
/// Of all constants, written or worked out.
inline constexpr int64_t kMaxConstantBytes = int64_t{256} << 20U;

/// Of one text from a function that can make it longer than its arguments.
inline constexpr size_t kMaxBuiltTextBytes = size_t{16} << 20U;
/// Of the computed values that a batch holds at one time.
inline constexpr int64_t kMaxHeldBytes = int64_t{1} << 30U;

/// Of one row's grid: four times the largest cell. A variable in parts may have a larger one.
inline constexpr int64_t kMaxGridPoints = int64_t{1} << 33U;

/// Of a query's groups, and of the memory that their keys and running sums take.
inline constexpr int64_t kMaxGroups = 10'000'000;
inline constexpr int64_t kMaxGroupBytes = int64_t{1} << 30U;

/// Of all rings of one area in WKT.
inline constexpr size_t kMaxAreaCorners = 1'000'000;

}  // namespace lance_nd::sql
