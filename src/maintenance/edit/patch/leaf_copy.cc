#include "maintenance/edit/patch/leaf_copy.h"

#include <algorithm>

#include "maintenance/compact/rewrite.h"

namespace lance_nd::edit {

void LeafCopy::Window::Take(int64_t rows, uint16_t max_rep, file::LeafData* out) {
  const int64_t first_value = value;
  left.begin += rows;
  if (out != nullptr) out->rows += rows;
  for (; run < data.runs.size(); ++run, levels_of_run = 0) {
    const file::Run& levels = data.runs[run];
    int64_t count = levels.count - levels_of_run;
    if (levels.rep == max_rep) {
      count = std::min(count, rows);
      rows -= count;
    }
    if (out != nullptr) file::AppendRun(out->runs, levels.rep, levels.def, count);
    if (levels.def == 0) value += count;
    levels_of_run += count;
    if (levels_of_run < levels.count) break;
  }
  if (out != nullptr) out->values.Append(data.values, {first_value, value});
}

// Each leaf repeats the validity of its parents.
void LeafCopy::FillNulls(int64_t end) {
  const file::LeafShape& shape = column_.shape();
  for (const Range& present : Clip(present_, {column_.rows(), end})) {
    column_.FillAbsent(present.begin);
    column_.pending().AppendRows(shape, shape.layers[depth_].null_def, present.size());
  }
  column_.FillAbsent(end);
}

Status LeafCopy::CopySome(int64_t end) {
  const int64_t first = column_.rows();
  if (!window_ || window_->left.end <= first) {
    const file::StoredPage& page = *file::PageOfRow(source_.pages, first);
    if (page.rows.begin == first && page.rows.end <= end &&
        maintenance::IsWorthCopying(source_, page, writer_))
      return maintenance::CopyPage(source_, page, writer_, column_);
    // Another writer's page may be of any size.
    constexpr int64_t kStoredBytesAtOnce = 4 << 20;
    const int64_t pieces = 1 + page.stored_bytes() / kStoredBytesAtOnce;
    const Range rows{first, std::min(page.rows.end, first + 1 + page.rows.size() / pieces)};
    ARROW_ASSIGN_OR_RAISE(file::LeafData data, source_.Read({&rows, 1}));
    window_.emplace(Window{std::move(data), rows});
  }
  const uint16_t max_rep = source_.shape.max_rep;
  window_->Take(first - window_->left.begin, max_rep, nullptr);
  window_->Take(std::min(end, window_->left.end) - first, max_rep, &column_.pending());
  return writer_.Appended(column_);
}

Status LeafCopy::CatchUp(int64_t row) {
  if (!source_.file && column_.rows() < row) FillNulls(row);
  while (column_.rows() < row) ARROW_RETURN_NOT_OK(CopySome(row));
  return Status::OK();
}

}  // namespace lance_nd::edit
