#include "lance_nd/stack.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>

#include <arrow/array/array_binary.h>
#include <arrow/util/bit_run_reader.h>

#include "base/exceptions.h"
#include "model/columns.h"
#include "model/values/variable_reader.h"
#include "read/plan/row_order.h"
#include "read/plan/stats_link.h"
#include "read/plan/units_check.h"
#include "read/rows/row_reader.h"
#include "read/slices/cell_slices.h"
#include "read/table.h"

namespace lance_nd {
namespace {

template <typename Float>
void FillNullsWithNan(const arrow::ArrayData& values, uint8_t* out) {
  arrow::internal::BitRunReader validity(values.buffers[0]->data(), values.offset, values.length);
  for (int64_t position = 0; position < values.length;) {
    const arrow::internal::BitRun run = validity.NextRun();
    if (!run.set) std::fill_n(reinterpret_cast<Float*>(out) + position, run.length, Float{NAN});
    position += run.length;
  }
}

// False if a null has no NaN to stand for it.
bool CopyNumbers(const arrow::Array& values, std::span<uint8_t> out) {
  const arrow::ArrayData& data = *values.data();
  const auto* source = data.GetValues<uint8_t>(1, data.offset * data.type->byte_width());
  if (source != out.data()) std::ranges::copy(std::span(source, out.size()), out.begin());
  if (values.null_count() == 0) return true;
  if (values.type_id() == arrow::Type::FLOAT) {
    FillNullsWithNan<float>(data, out.data());
  } else if (values.type_id() == arrow::Type::DOUBLE) {
    FillNullsWithNan<double>(data, out.data());
  } else {
    return false;
  }
  return true;
}

}  // namespace

class Stack::Impl {
 public:
  Status Open(const Table& table, std::string_view variable, const RowSelection& selection) {
    snapshot_ = read::SnapshotOf(table);
    name_ = variable;
    ARROW_ASSIGN_OR_RAISE(const auto columns, read::ColumnsOfVariables(*snapshot_, {&name_, 1}));
    ARROW_ASSIGN_OR_RAISE(plan_, read::ScanPlan::Make(snapshot_, selection));
    ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot_->ArrowSchema());
    read::UnitsCheck units(*schema, name_);
    parts_.resize(snapshot_->manifest().fragments.size());
    ARROW_RETURN_NOT_OK(plan_->Settle([&](size_t fragment, const read::Selected& selected) {
      ARROW_RETURN_NOT_OK(units.Add(selected));
      ARROW_ASSIGN_OR_RAISE(const Ranges heads, selected.columns->LeadersAmong(selected.rows));
      if (!heads.empty()) is_uniform_ = false;
      return OpenPart(selected.columns->reader(), selected.rows, columns, parts_[fragment]);
    }));
    ARROW_RETURN_NOT_OK(units.Judge(*plan_));
    for (Part& part : parts_) {
      part.first_row = std::exchange(rows_, rows_ + std::ssize(part.cells.rows));
    }
    if (is_uniform_ && !selection.order_by.empty())
      ARROW_RETURN_NOT_OK(FindPositions(selection.order_by));
    plan_->StopOn({});  // Each later call brings its own.
    return Status::OK();
  }

  Result<bool> ReadInto(std::span<const Slice> slices, std::span<uint8_t> out,
                        const arrow::StopToken& stop) const {
    if (!is_uniform_ || rows_ == 0) return InvalidArgument("'{}' makes no stack", name_);
    const auto type = file::LeafType(model::ValueField(*column_).type);
    double size = type.ok() && arrow::is_numeric((*type)->id()) ? (*type)->byte_width() : NAN;
    for (const Slice& slice : slices) size *= static_cast<double>(slice.count);
    if (size * static_cast<double>(rows_) != static_cast<double>(out.size())) {
      return InvalidArgument("the slices of '{}' are not {} bytes of numbers", name_, out.size());
    }
    if (out.empty()) return true;
    std::atomic<bool> is_complete = true;
    const auto read_part = [&](const Part& part, read::FragmentColumns& fragment) -> Status {
      ARROW_ASSIGN_OR_RAISE(const table::FieldReader* values, read::OpenValues(fragment, *column_));
      const auto room_for = [&, each = out.size() / rows_](int64_t i) {
        const int64_t row = part.first_row + i;
        return out.subspan((positions_.empty() ? row : positions_[row]) * each, each);
      };
      return read::ForEachSlice(*values, part.cells, slices, stop, room_for,
                                [&](int64_t i, const std::shared_ptr<arrow::Array>& slice) {
                                  if (!CopyNumbers(*slice, room_for(i))) is_complete = false;
                                });
    };
    ARROW_RETURN_NOT_OK(plan_->ForEachSelected([&](size_t index, const read::Selected& selected) {
      return At(fmt::format("variable '{}'", name_), read_part(parts_[index], *selected.columns));
    }));
    return is_complete.load();
  }

 private:
  friend class Stack;

  struct Part {
    read::Cells cells;
    int64_t first_row = 0;
  };

  Status FindPositions(const std::vector<std::string>& keys) {
    ARROW_ASSIGN_OR_RAISE(const auto order, read::OrderRows(*plan_, keys));
    positions_.resize(order.size());
    for (int64_t position = 0; position < std::ssize(order); ++position) {
      const Part& part = parts_[order[position].set];
      const auto own = std::ranges::lower_bound(part.cells.rows, order[position].row);
      positions_[part.first_row + (own - part.cells.rows.begin())] = position;
    }
    return Status::OK();
  }

  /// Siblings that only other rows use make no difference.
  Result<const file::Field*> ColumnOf(table::FragmentReader& fragment, RangeSpan rows,
                                      const std::vector<const file::Field*>& columns) {
    const file::Field* own = columns.back();
    for (const file::Field* column : std::span(columns).first(columns.size() - 1)) {
      ARROW_ASSIGN_OR_RAISE(const auto reader, read::ShapeReader::Open(fragment, *column));
      ARROW_ASSIGN_OR_RAISE(const auto shapes,
                            reader.Read(Ranges{{rows[0].begin, rows[0].begin + 1}}));
      if (!shapes.present.empty()) own = column;
    }
    const std::scoped_lock lock(mutex_);
    if (column_ == nullptr) column_ = own;
    if (column_ != own) is_uniform_ = false;
    return own;
  }

  Status OpenPart(table::FragmentReader& fragment, RangeSpan rows,
                  const std::vector<const file::Field*>& columns, Part& part) {
    ARROW_ASSIGN_OR_RAISE(const file::Field* column, ColumnOf(fragment, rows, columns));
    if (!is_uniform_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const auto outlines,
        read::RowReader::Open(fragment, {&column, 1}, read::RowDetail::Whole(false)));
    ARROW_ASSIGN_OR_RAISE(const auto records, OpenRecords(fragment));
    table::Prefetch prefetch;
    outlines.AddTo(prefetch, rows);
    prefetch.Add(records, rows);
    ARROW_RETURN_NOT_OK(prefetch.Fetch());
    ARROW_ASSIGN_OR_RAISE(part.cells, read::Cells::Find(fragment, *column, rows, &prefetch));
    if (std::ssize(part.cells.rows) < Count(rows)) is_uniform_ = false;
    if (!is_uniform_) return Status::OK();
    model::Renames renames = read::RenamesIn(*snapshot_, fragment.fragment());
    std::erase_if(renames, [&](const model::Rename& one) { return one.now != column->name; });
    return AddSamples(outlines, records, prefetch, rows, part.cells, renames);
  }

  Result<table::FieldReader> OpenRecords(table::FragmentReader& fragment) const {
    const file::Field* attrs = snapshot_->FindColumn(model::kGlobalAttrs);
    const file::Field* record =
        attrs ? model::FindChild(*attrs, model::kEncodingAttribute) : nullptr;
    if (record == nullptr || record->type != "string") {
      return table::FieldReader{.type = arrow::utf8()};
    }
    return fragment.OpenField({attrs, record});
  }

  Status AddSamples(const read::RowReader& outlines, const table::FieldReader& all_records,
                    const table::Prefetch& prefetch, RangeSpan all_rows, const read::Cells& cells,
                    const model::Renames& renames) {
    constexpr int64_t kRecordsAtOnce = 1024;
    for (int64_t first = 0; first < std::ssize(cells.rows); first += kRecordsAtOnce) {
      const Range positions{first, first + kRecordsAtOnce};
      ARROW_ASSIGN_OR_RAISE(const auto read,
                            all_records.Read(Pick(all_rows, {&positions, 1}), &prefetch));
      const auto& records = static_cast<const arrow::StringArray&>(*read);
      Ranges rows;
      std::vector<std::string_view> unseen;
      for (int64_t i = 0; i < records.length(); ++i) {
        const std::string_view record = records.GetView(i);
        if (i > 0 && record == records.GetView(i - 1)) continue;
        const std::scoped_lock lock(mutex_);
        if (records_.contains(record)) continue;
        unseen.push_back(*records_.emplace(record).first);
        Extend(rows, {cells.rows[first + i], cells.rows[first + i] + 1});
      }
      if (rows.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> samples, outlines.Read(rows, prefetch));
      const std::scoped_lock lock(mutex_);
      for (size_t i = 0; i < samples.size(); ++i) {
        samples_.emplace_back(std::move(samples[i])).encoding =
            model::WithRenames(unseen[i], renames);
      }
    }
    return Status::OK();
  }

  table::SnapshotPointer snapshot_;
  std::optional<read::ScanPlan> plan_;
  std::string name_;
  const file::Field* column_ = nullptr;
  std::vector<Part> parts_;
  int64_t rows_ = 0;
  /// Where each row goes. Empty for row order.
  std::vector<int64_t> positions_;
  std::atomic<bool> is_uniform_ = true;
  std::mutex mutex_;
  std::set<std::string, std::less<>> records_;
  std::vector<Dataset> samples_;
};

Result<Stack> Stack::Open(const Table& table, std::string_view variable,
                          const RowSelection& selection) try {
  auto impl = std::make_shared<Impl>();
  ARROW_RETURN_NOT_OK(impl->Open(table, variable, selection));
  Stack stack;
  stack.impl_ = std::move(impl);
  return stack;
} catch (...) {
  return CaughtError();
}

int64_t Stack::rows() const { return impl_->rows_; }

bool Stack::is_uniform() const { return impl_->is_uniform_; }

const std::vector<Dataset>& Stack::samples() const { return impl_->samples_; }

std::vector<std::vector<int64_t>> Stack::shapes() const {
  std::set<std::vector<int64_t>> shapes;
  for (const Impl::Part& part : impl_->parts_) {
    shapes.insert(part.cells.shapes.begin(), part.cells.shapes.end());
  }
  return {shapes.begin(), shapes.end()};
}

Result<bool> Stack::ReadInto(std::span<const Slice> slices, std::span<uint8_t> out,
                             const arrow::StopToken& stop) const try {
  return impl_->ReadInto(slices, out, stop);
} catch (...) {
  return CaughtError();
}

Result<std::optional<bool>> HaveSameUnits(const Variable& first, const Variable& second) try {
  const auto units_of = [](const Variable& variable) {
    model::Attributes attributes;
    for (const Attribute& attribute : variable.attrs) attributes[attribute.name] = attribute.value;
    return model::UnitsOf(variable.name, attributes);
  };
  ARROW_ASSIGN_OR_RAISE(const auto relation, CompareUnits(units_of(first), units_of(second)));
  if (relation == model::UnitsRelation::kUnknown) return std::nullopt;
  return relation == model::UnitsRelation::kSame;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
