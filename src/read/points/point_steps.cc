#include "read/points/point_steps.h"

#include <algorithm>

#include "base/tasks.h"
#include "read/plan/field_cursors.h"

namespace lance_nd::read {
namespace {

class PointsInSteps final : public sql::PointSource {
 public:
  PointsInSteps(const PointBatch& batch, sql::PointQuery query,
                std::shared_ptr<arrow::Schema> schema, arrow::StopToken stop)
      : batch_(batch),
        query_(std::move(query)),
        schema_(std::move(schema)),
        stop_(std::move(stop)),
        cursors_(*batch.columns) {}

  Status Open() { return cursors_.Open(query_.columns(sql::Depth::kValues), batch_.rows); }

  Result<sql::PointColumns> Next() override {
    while (true) {
      sql::PointColumns points;
      if (step_) ARROW_RETURN_NOT_OK(step_->Next().Value(&points));
      if (points.length > 0 || next_ == batch_.steps.size()) return points;
      step_ = nullptr;  // So that the next one gets its memory.
      auto rows = std::make_shared<StoredBatch>(*batch_.columns, batch_.steps[next_++], &cursors_);
      ARROW_ASSIGN_OR_RAISE(step_, query_.Points(std::move(rows), *schema_, stop_));
    }
  }

 private:
  const PointBatch batch_;
  const sql::PointQuery query_;
  const std::shared_ptr<arrow::Schema> schema_;
  const arrow::StopToken stop_;
  FieldCursors cursors_;
  size_t next_ = 0;
  std::unique_ptr<sql::PointSource> step_;
};

}  // namespace

Result<std::vector<PointBatch>> CutIntoPointBatches(const std::shared_ptr<FragmentColumns>& columns,
                                                    RangeSpan rows, const sql::PointQuery& query) {
  constexpr int64_t kStepRows = 4096;
  constexpr int64_t kStepBytes = 4 << 20;
  ARROW_ASSIGN_OR_RAISE(const auto weights, columns->Weigh(query.columns(sql::Depth::kValues)));
  std::vector<RowBatch> steps = CutIntoBatches(weights, rows, kStepRows, kStepBytes);
  const bool is_grouped = query.grouping() != nullptr;
  // Two batches that share a page each decode its dictionary, and no reader waits for groups. So
  // theirs are long, as far as that leaves work for several cores.
  const double most_steps =
      is_grouped ? std::clamp(static_cast<double>(steps.size()) / 8, 2.5, 8.5) : 0;
  std::vector<PointBatch> batches;
  bool follows_head = true;
  for (RowBatch& step : steps) {
    ARROW_ASSIGN_OR_RAISE(auto pieces, WithHeadsAlone(*columns, {}, {std::move(step.rows)}));
    const double share = pieces.size() > 1 ? 1 : step.share;
    for (const Ranges& piece : pieces) {
      ARROW_ASSIGN_OR_RAISE(const Ranges heads, columns->LeadersAmong(piece));
      if (heads.empty() && !follows_head && batches.back().share + share < most_steps) {
        PointBatch& batch = batches.back();
        batch.rows = Union(batch.rows, piece);
        batch.share += share;
        batch.steps.push_back(piece);
        continue;
      }
      follows_head = !heads.empty();
      // The points of a row in parts are work for all cores.
      const int count = is_grouped && !heads.empty() ? CoreCount() : 1;
      for (int i = 0; i < count; ++i)
        batches.push_back({{piece, share}, columns, {piece}, {i, count}});
    }
  }
  return batches;
}

Result<std::unique_ptr<sql::PointSource>> PointsOf(const PointBatch& batch,
                                                   const sql::PointQuery& query,
                                                   std::shared_ptr<arrow::Schema> schema,
                                                   const arrow::StopToken& stop) {
  // A single step needs no cursors, and so can read its fields side by side.
  if (batch.steps.size() == 1) {
    return query.Points(std::make_shared<StoredBatch>(*batch.columns, batch.rows), *schema, stop,
                        batch.share_of_points);
  }
  auto points = std::make_unique<PointsInSteps>(batch, query, std::move(schema), stop);
  ARROW_RETURN_NOT_OK(points->Open());
  return points;
}

}  // namespace lance_nd::read
