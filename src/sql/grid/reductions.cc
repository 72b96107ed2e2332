#include "sql/grid/reductions.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/util/bitmap_ops.h>

#include "sql/functions/float_kernels.h"
#include "sql/functions/masks.h"

namespace lance_nd::sql {
namespace {

/// From this many values on, a call of Arrow's kernel pays for itself.
constexpr int64_t kMinPointsForKernel = 512;

struct Tally {
  int64_t holds = 0;
  int64_t judged = 0;
};

Tally Count(const arrow::ArrayData& mask, const Segment& segment) {
  using arrow::internal::CountAndSetBits;
  using arrow::internal::CountSetBits;
  const int64_t start = mask.offset + segment.start;
  const uint8_t* bits = mask.buffers[1]->data();
  if (!mask.buffers[0]) return {CountSetBits(bits, start, segment.length), segment.length};
  const uint8_t* valid = mask.buffers[0]->data();
  return {CountAndSetBits(bits, start, valid, start, segment.length),
          CountSetBits(valid, start, segment.length)};
}

/// Calls `visit` with each block and the values of `at_point` in it.
Status Walk(GridWalker& walker, const Node& at_point,
            const std::function<Status(const Block&, const Datum&)>& visit) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(Block block, walker.Next(INT64_MAX));
    if (block.length == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Datum values, at_point.Evaluate(walker.BatchOf(block)));
    ARROW_ASSIGN_OR_RAISE(const auto array, ToArray(values, block.length));
    ARROW_RETURN_NOT_OK(visit(block, array));
  }
}

Result<Datum> ReduceCondition(Reduction reduction, GridWalker& walker, const Node& condition,
                              int64_t num_rows) {
  std::vector<Tally> tallies(num_rows);
  ARROW_RETURN_NOT_OK(Walk(walker, condition, [&](const Block& block, const Datum& mask) {
    for (const Segment& segment : block.segments) {
      const Tally part = Count(*mask.array(), segment);
      tallies[segment.row].holds += part.holds;
      tallies[segment.row].judged += part.judged;
    }
    const Tally& last = tallies[block.segments.back().row];
    if ((reduction == Reduction::kAny && last.holds > 0) ||
        (reduction == Reduction::kAll && last.holds < last.judged)) {
      walker.SkipRestOfRow();
    }
    return Status::OK();
  }));
  CellWriter out(reduction == Reduction::kCount ? arrow::int64() : arrow::boolean());
  for (int64_t row = 0; row < num_rows; ++row) {
    const auto [holds, judged] = tallies[row];
    if (!walker.Walks(row) || (reduction == Reduction::kAll && judged == 0)) {
      out.Null();
    } else if (reduction == Reduction::kCount) {
      out.Integer(holds);
    } else {
      out.Boolean(reduction == Reduction::kAny ? holds > 0 : holds == judged);
    }
  }
  return out.Finish();
}

template <typename Float>
DatumView FloatExtreme(const arrow::ArrayData& array, int64_t start, int64_t length, bool is_max) {
  const std::span<const Float> values(array.GetValues<Float>(1) + start, length);
  const auto extreme =
      ExtremeOf(values, array.GetValues<uint8_t>(0, 0), array.offset + start, is_max);
  return DatumView(extreme ? Datum(static_cast<Float>(*extreme))
                           : arrow::MakeNullScalar(array.type));
}

Result<Datum> ReduceToExtreme(bool is_max, GridWalker& walker, const Node& at_point,
                              int64_t num_rows) {
  const bool has_kernel = at_point.type->id() != arrow::Type::HALF_FLOAT &&
                          at_point.family() != Family::kDuration &&
                          at_point.family() != Family::kNull;
  CellWriter out(at_point.type);
  int64_t row = 0;
  // The extreme so far in `row`.
  std::optional<DatumView> best;
  int64_t best_index = 0;
  const auto finish_rows_before = [&](int64_t end) {
    for (; row < end; ++row, best.reset()) best ? out.Copy(*best, best_index) : out.Null();
  };
  const auto consider = [&](const DatumView& cells, int64_t begin, int64_t end) {
    const DatumView* leader = best ? &*best : nullptr;
    for (int64_t i = begin; i < end; ++i) {
      if (cells.IsNull(i)) continue;
      if (!leader || CompareCells(cells, i, *leader, best_index) == (is_max ? 1 : -1)) {
        leader = &cells;
        best_index = i;
      }
    }
    if (leader == &cells) best = cells;
  };
  ARROW_RETURN_NOT_OK(Walk(walker, at_point, [&](const Block& block, const Datum& values) {
    const DatumView cells(values);
    for (const auto [segment_row, start, length] : block.segments) {
      finish_rows_before(segment_row);
      if (at_point.type->id() == arrow::Type::FLOAT) {
        consider(FloatExtreme<float>(*values.array(), start, length, is_max), 0, 1);
      } else if (at_point.type->id() == arrow::Type::DOUBLE) {
        consider(FloatExtreme<double>(*values.array(), start, length, is_max), 0, 1);
      } else if (has_kernel && length >= kMinPointsForKernel) {
        ARROW_ASSIGN_OR_RAISE(Datum extreme, CallArrow(is_max ? "max" : "min",
                                                       {values.array()->Slice(start, length)}));
        consider(DatumView(std::move(extreme)), 0, 1);
      } else {
        consider(cells, start, start + length);
      }
    }
    return Status::OK();
  }));
  finish_rows_before(num_rows);
  return out.Finish();
}

}  // namespace

std::optional<Reduction> ReductionOf(const Syntax& syntax) {
  if (syntax.kind != Syntax::Kind::kCall) return std::nullopt;
  constexpr std::string_view kNames[] = {"nd_any", "nd_all", "nd_count", "nd_min", "nd_max"};
  const auto* found = std::ranges::find(kNames, syntax.text);
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<Reduction>(found - kNames);
}

Result<NodePtr> Reduce(Reduction reduction, Grid grid, NodePtr at_point) {
  TypePtr type = reduction == Reduction::kCount ? arrow::int64() : at_point->type;
  if (at_point->family() >= Family::kList) {
    return InvalidArgument("values of type {} have no order", TypeName(at_point->type));
  }
  if (IsExtreme(reduction) && at_point->family() == Family::kText) {
    ARROW_ASSIGN_OR_RAISE(at_point, WithoutPadding(at_point));
  }
  Nodes operands = grid.RowNodes();
  auto evaluate = [reduction, grid = std::move(grid), at_point = std::move(at_point)](
                      const Node&, const Batch& rows) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const auto walker, GridWalker::Make(grid, rows));
    return IsExtreme(reduction)
               ? ReduceToExtreme(reduction == Reduction::kMax, *walker, *at_point, rows.length)
               : ReduceCondition(reduction, *walker, *at_point, rows.length);
  };
  return std::make_shared<const Node>(Node{.type = std::move(type),
                                           .evaluate = std::move(evaluate),
                                           .operands = std::move(operands),
                                           .fallible = true,
                                           .costly = true});
}

}  // namespace lance_nd::sql
