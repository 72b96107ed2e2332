#include "maintenance/verify/fragment_check.h"

#include <algorithm>
#include <cmath>

#include "model/columns.h"
#include "model/values/numbers.h"
#include "read/plan/stats_link.h"
#include "read/rows/row_reader.h"
#include "table/commit/new_files.h"
#include "table/deletions.h"
#include "table/occupied_rows.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;

constexpr int64_t kBatchRows = 4096;
constexpr int64_t kBatchBytes = 16 << 20;

// Whether the bounds at `row` are the least and greatest of `values`. Null ones promise nothing.
bool BoundsAreRight(const arrow::Array& values, const arrow::Array& min, const arrow::Array& max,
                    int64_t row) {
  if (min.IsNull(row) && max.IsNull(row)) return true;
  const auto extremes = [&]<typename T>(const auto& value_at, std::optional<T> low,
                                        std::optional<T> high) {
    std::optional<decltype(value_at(0))> least;
    std::optional<decltype(value_at(0))> greatest;
    const bool has_nulls = values.null_count() > 0;
    for (int64_t i = 0; i < values.length(); ++i) {
      if (has_nulls && values.IsNull(i)) continue;
      const auto value = value_at(i);
      if constexpr (std::is_floating_point_v<decltype(value)>) {
        if (std::isnan(value)) continue;
      }
      if (!least || value < *least) least = value;
      if (!greatest || value > *greatest) greatest = value;
    }
    return least && low == static_cast<T>(*least) && high == static_cast<T>(*greatest);
  };
  bool are_right = true;
  const bool are_numbers = model::VisitNumbers(values, [&](const auto& number_at) {
    are_right = extremes(number_at, model::NumberAt(min, row), model::NumberAt(max, row));
  });
  if (are_numbers || !model::TextAt(min, row)) return are_right;
  return extremes([&](int64_t i) { return model::TextAt(values, i).value_or(""); },
                  model::TextAt(min, row), model::TextAt(max, row));
}

class FragmentChecker {
 public:
  FragmentChecker(const table::Snapshot& snapshot, const table::Fragment& fragment,
                  const arrow::StopToken& stop)
      : snapshot_(snapshot),
        fragment_(fragment),
        stop_(stop),
        reader_(snapshot.store(), fragment),
        all_rows_(Complement({}, fragment.physical_rows)),
        may_be_sparse_(table::MayBeSparse(fragment)) {}

  Result<Findings> Run() {
    for (const table::DataFile& file : fragment_.files) {
      ARROW_RETURN_NOT_OK(stop_.Poll());
      ARROW_RETURN_NOT_OK(CheckBytes(file));
    }
    for (const size_t position : snapshot_.ColumnsOf(fragment_)) {
      const Field& column = snapshot_.schema().fields[position];
      if (Count(damaged_) == fragment_.physical_rows) break;
      ARROW_RETURN_NOT_OK(Note(FileOf(column), CheckColumn(column), all_rows_));
    }
    return std::move(findings_);
  }

 private:
  // Keeps damage, and passes other errors on.
  Status Note(const table::DataFile& file, const Status& status, RangeSpan rows) {
    if (!store::IsDamage(status)) return status;
    damaged_ = Union(damaged_, rows);
    auto& all = findings_.damage;
    auto known = std::ranges::find(all, file.name(), &Damage::file);
    if (known == all.end()) known = all.insert(known, {file.name(), status.message()});
    known->rows = Union(known->rows, rows);
    return Status::OK();
  }

  Status CheckBytes(const table::DataFile& file) {
    ++findings_.files;
    const auto opened = file::FileReader::Open(snapshot_.store(), file.name(), file.size);
    if (!opened.ok()) return Note(file, opened.status(), all_rows_);
    const file::FileReader& reader = **opened;
    findings_.bytes += reader.size();
    if (!reader.is_sealed() && !table::WriterOf(file.path).empty()) {
      return Note(file, Corrupt("{}/{} has lost its seal", snapshot_.store().uri(), file.name()),
                  all_rows_);
    }
    if (!reader.is_sealed()) ++findings_.files_without_checksums;
    if (const Status rows = reader.Pages(0, fragment_.physical_rows).status();
        store::IsDamage(rows) && !file.fields.empty()) {
      return Note(file, rows, all_rows_);
    }
    Status noted;
    const Status rest = reader.CheckEveryByte([&](int32_t column, Range rows, const Status& why) {
      // A column that was widened stays in its file, but nobody reads it.
      const bool is_used = IsUsed(file, column);
      noted &= Note(file, why, Clip(all_rows_, is_used ? rows : Range()));
    });
    ARROW_RETURN_NOT_OK(noted);
    return Note(file, rest, {});
  }

  bool IsUsed(const table::DataFile& file, int32_t column) const {
    const size_t index = std::ranges::find(file.columns, column) - file.columns.begin();
    if (index >= std::min(file.fields.size(), file.columns.size())) return false;
    return !snapshot_.ColumnsOf({.files = {{.fields = {file.fields[index]}}}}).empty();
  }

  // Of the column's first leaf, which in a variable holds the values.
  const table::DataFile& FileOf(const Field& column) const {
    const Field* leaf = &column;
    while (!leaf->children.empty()) leaf = leaf->children.data();
    const table::DataFile* file = reader_.FileOf(*leaf);
    return file != nullptr ? *file : fragment_.files[0];
  }

  // Where Lance adds a column, it gives deleted rows cells that mean nothing. A damaged deletion
  // file is reported elsewhere.
  Ranges BlankRows(const Field& column) const {
    if (!table::WriterOf(FileOf(column).path).empty()) return {};
    return table::ReadDeletedRows(snapshot_.store(), fragment_).ValueOr(Ranges());
  }

  // Calls `check` for batches of those rows of `stretch` that are still trusted. Where one fails,
  // it looks for the very rows by halves.
  template <typename Check>
  Status CheckInBatches(const Field& column, Range stretch, const table::RowWeights& weights,
                        const Check& check) {
    const Ranges skipped = Union(damaged_, BlankRows(column));
    std::vector<Ranges> open = weights.Batches(
        Clip(Complement(skipped, fragment_.physical_rows), stretch), kBatchRows, kBatchBytes);
    while (!open.empty()) {
      ARROW_RETURN_NOT_OK(stop_.Poll());
      const Ranges rows = std::move(open.back());
      open.pop_back();
      const Status status = check(rows);
      const int64_t count = Count(rows);
      if (count == 1 || !store::IsDamage(status)) {
        ARROW_RETURN_NOT_OK(Note(FileOf(column), status, rows));
        continue;
      }
      open.push_back(Pick(rows, Ranges{{0, count / 2}}));
      open.push_back(Pick(rows, Ranges{{count / 2, count}}));
    }
    return Status::OK();
  }

  Status CheckField(const table::FieldPath& path) {
    ARROW_ASSIGN_OR_RAISE(const auto field, reader_.OpenField(path));
    Range stretch{0, fragment_.physical_rows};
    if (may_be_sparse_) {
      const table::NestedField nested{&field, field.depth};
      ARROW_ASSIGN_OR_RAISE(const auto occupied, table::FindOccupiedRows({&nested, 1}));
      stretch = occupied[0];
    }
    table::RowWeights weights(fragment_.physical_rows);
    weights.AddDecoded(field);
    return CheckInBatches(*path[0], stretch, weights,
                          [&](RangeSpan rows) { return field.Read(rows).status(); });
  }

  Status CheckColumn(const Field& column) {
    if (!model::IsVariable(column)) {
      // Another writer's column may be of a type that we cannot read.
      if (!model::IsReservedName(column.name) && !file::ToArrow(column).ok()) return Status::OK();
      if (!may_be_sparse_ || !column.is_struct()) return CheckField({&column});
      for (const Field& member : column.children) {
        if (reader_.Has(member)) ARROW_RETURN_NOT_OK(CheckField({&column, &member}));
      }
      return Status::OK();
    }
    const std::array columns = {&column};
    ARROW_ASSIGN_OR_RAISE(auto cells,
                          read::RowReader::Open(reader_, columns, read::RowDetail::Whole(true)));
    Range stretch{0, fragment_.physical_rows};
    if (may_be_sparse_) ARROW_RETURN_NOT_OK(cells.SkipAbsentFields().Value(&stretch));
    std::vector<table::FieldReader> bounds;
    const Field* stats = read::FindTrueStats(snapshot_, reader_, column.name);
    for (const char* name : {"min", "max"}) {
      const Field* bound = stats != nullptr ? model::FindChild(*stats, name) : nullptr;
      if (bound == nullptr) continue;
      ARROW_ASSIGN_OR_RAISE(bounds.emplace_back(), reader_.OpenField({stats, bound}));
    }
    return CheckInBatches(column, stretch, cells.Weigh(), [&](RangeSpan rows) -> Status {
      ARROW_ASSIGN_OR_RAISE(const std::vector<Dataset> datasets, cells.Read(rows));
      return bounds.size() == 2 ? CheckStats(datasets, bounds, rows) : Status::OK();
    });
  }

  Status CheckStats(const std::vector<Dataset>& datasets,
                    const std::vector<table::FieldReader>& bounds, RangeSpan rows) const {
    ARROW_ASSIGN_OR_RAISE(const auto min, bounds[0].Read(rows));
    ARROW_ASSIGN_OR_RAISE(const auto max, bounds[1].Read(rows));
    for (int64_t row = 0; row < std::ssize(datasets); ++row) {
      for (const Variable& variable : datasets[row].variables) {
        if (BoundsAreRight(*variable.values, *min, *max, row)) continue;
        return Corrupt("the stats of '{}' do not match its values", variable.name);
      }
    }
    return Status::OK();
  }

  const table::Snapshot& snapshot_;
  const table::Fragment& fragment_;
  const arrow::StopToken& stop_;
  table::FragmentReader reader_;
  const Ranges all_rows_;
  const bool may_be_sparse_;
  Ranges damaged_;
  Findings findings_;
};

struct CheckTask {
  static constexpr std::string_view kName = "check";
  task::Excerpt excerpt;

  Result<Findings> Run(const task::Context& context) const {
    return CheckDataFiles(*context.Open(excerpt), excerpt.fragments[0], {}, context.stop);
  }
};

}  // namespace

Result<Findings> CheckDataFiles(const table::Snapshot& snapshot, const table::Fragment& fragment,
                                const Executor& executor, const arrow::StopToken& stop) {
  if (!executor) return FragmentChecker(snapshot, fragment, stop).Run();
  return task::Delegate(executor, CheckTask{task::Excerpt::Of(snapshot, {fragment})}, stop);
}

const task::Kind kCheckTask = task::Kind::Of<CheckTask>();

}  // namespace lance_nd::maintenance
