#include "lance_nd/describe.h"

#include <deque>
#include <set>

#include "base/exceptions.h"
#include "base/user_text.h"
#include "base/wording.h"
#include "model/columns.h"
#include "read/describe/attribute_tally.h"
#include "read/describe/extents.h"
#include "read/describe/locate.h"
#include "read/describe/variable_tally.h"
#include "read/plan/row_batches.h"
#include "read/plan/scan_plan.h"
#include "read/table.h"

namespace lance_nd::read {
namespace {

/// Up to this size on disk, values take the place of stats that are lacking.
constexpr int64_t kLargestTableToRead = int64_t{256} << 20;

constexpr std::string_view kKindsByWeight[] = {"units",     "duplicates", "overlaps",  "gaps",
                                               "positions", "stats",      "undecoded", "types"};

class Describer {
 public:
  Describer(const ScanPlan& plan, const arrow::Schema& schema, const Control& control)
      : plan_(plan), snapshot_(*plan.snapshot()), control_(control), names_(schema) {}

  Result<Description> Run() {
    ARROW_RETURN_NOT_OK(Prepare());
    ProgressMeter meter(control_, std::ssize(plan_.fragments()));
    ARROW_RETURN_NOT_OK(plan_.ForEachSelected([&](size_t fragment, Selected& selected) {
      ARROW_RETURN_NOT_OK(AddFragment(fragment, selected));
      return meter.Advance(1);
    }));
    std::ranges::sort(located_.extents, {}, &RowExtent::location);
    Description description{.version = snapshot_.version(), .rows = std::ssize(located_.extents)};
    ARROW_RETURN_NOT_OK(FinishVariables(description));
    ARROW_RETURN_NOT_OK(snapshot_.Explain(FinishAttributes(description)));
    FinishExtents(description);
    std::ranges::stable_sort(description.warnings, {}, [](const Finding& finding) {
      return std::ranges::find(kKindsByWeight, finding.kind);
    });
    return description;
  }

 private:
  struct Column {
    model::Field field;
    /// Made when a fragment has the column, and when a row has times as numbers in it.
    std::optional<ColumnSurveyor> surveyor, of_times;
  };

  Status Prepare() {
    for (model::Field& field : names_.AllVariables())
      columns_[field.position].field = std::move(field);
    std::set<std::string_view> seen = {model::kEncodingAttribute, table::kPartAttribute};
    if (const file::Field* globals = snapshot_.FindColumn(model::kGlobalAttrs)) {
      for (const file::Field& attribute : globals->children) {
        const std::string& name = model::LogicalName(attribute);
        model::Fields fields = names_.FindGlobalAttribute(name);
        if (!fields.empty() && seen.insert(name).second)
          attributes_.emplace_back(names_, std::move(fields));
      }
    }
    int64_t bytes = 0;
    for (const size_t fragment : plan_.fragments()) {
      ARROW_ASSIGN_OR_RAISE(const int64_t more,
                            snapshot_.DataBytes(snapshot_.manifest().fragments[fragment]));
      bytes += more;
    }
    is_small_ = bytes <= kLargestTableToRead;
    return Status::OK();
  }

  Result<std::vector<Column*>> ColumnsIn(const table::Fragment& fragment) {
    std::vector<Column*> held;
    const std::scoped_lock lock(names_mutex_);
    for (const size_t position : snapshot_.ColumnsOf(fragment)) {
      const auto found = columns_.find(position);
      if (found == columns_.end()) continue;
      Column& column = *held.emplace_back(&found->second);
      if (!column.surveyor) {
        ARROW_ASSIGN_OR_RAISE(column.surveyor, ColumnSurveyor::Make(names_, column.field));
      }
    }
    return held;
  }

  Result<const ColumnSurveyor*> SurveyorFor(Column& column, model::Rows& rows) {
    if (!column.surveyor->MayHoldTimesAsNumbers(rows)) return &*column.surveyor;
    const std::scoped_lock lock(names_mutex_);
    if (!column.of_times) {
      ColumnSurveyor surveyor = *column.surveyor;
      ARROW_RETURN_NOT_OK(surveyor.AddTimeReader(names_));
      column.of_times = std::move(surveyor);
    }
    return &*column.of_times;
  }

  Status AddFragment(size_t fragment, Selected& selected) {
    constexpr int64_t kBatchRows = 8'192;
    constexpr int64_t kBatchBytes = 32 << 20;
    FragmentColumns& stored = *selected.columns;
    ARROW_ASSIGN_OR_RAISE(const auto columns, ColumnsIn(snapshot_.manifest().fragments[fragment]));
    std::vector<ColumnPath> paths;
    for (const Column* column : columns) column->surveyor->AddColumns(paths);
    std::vector<AttributeTally*> attributes;
    for (AttributeTally& attribute : attributes_) {
      const auto is_held = [&](const model::Field& field) { return stored.Holds(field.path); };
      if (std::ranges::none_of(attribute.fields(), is_held)) continue;
      attributes.push_back(&attribute);
      for (const model::Field& field : attribute.fields()) paths.push_back(field.path);
    }
    std::ranges::sort(paths);
    paths.erase(std::ranges::unique(paths).begin(), paths.end());
    ARROW_ASSIGN_OR_RAISE(const table::RowWeights weights, stored.Weigh(paths));
    ARROW_ASSIGN_OR_RAISE(
        const std::vector<Ranges> batches,
        WithHeadsAlone(stored, paths, weights.Batches(selected.rows, kBatchRows, kBatchBytes)));
    const auto add_batch = [&](size_t index) -> Status {
      ARROW_RETURN_NOT_OK(control_.stop.Poll());
      const StoredBatch some(stored, batches[index]);
      model::Rows rows(some, records_);
      ARROW_RETURN_NOT_OK(rows.Load(paths));
      SurveyedBatch batch{rows};
      for (const Range& range : some.rows()) {
        for (int64_t row = range.begin; row < range.end; ++row)
          batch.locations.push_back({static_cast<uint32_t>(fragment), static_cast<uint32_t>(row)});
      }
      for (AttributeTally* attribute : attributes) ARROW_RETURN_NOT_OK(attribute->Add(batch));
      return AddVariables(stored, some.rows(), columns, batch);
    };
    return ParallelFor(batches.size(), add_batch, BatchesAtOnce(snapshot_.store()));
  }

  Status AddVariables(FragmentColumns& stored, const Ranges& rows, std::span<Column* const> columns,
                      SurveyedBatch& batch) {
    SurveyedVariables variables{batch};
    variables.read = [&](const ColumnSurveyor& column, RangeSpan positions,
                         const ColumnSurveyor::VisitValues& visit) {
      std::vector<int64_t> in_batch;
      for (const Range& range : positions) {
        for (int64_t row = range.begin; row < range.end; ++row) in_batch.push_back(row);
      }
      return column.ReadValues(stored, Pick(rows, positions), records_, control_.stop,
                               [&](int64_t position, const arrow::Array& values, Range some) {
                                 visit(in_batch[position], values, some);
                               });
    };
    for (Column* column : columns) {
      ARROW_ASSIGN_OR_RAISE(const ColumnSurveyor* surveyor, SurveyorFor(*column, batch.rows));
      ARROW_ASSIGN_OR_RAISE(std::vector<VariableGroup> groups, surveyor->Survey(batch.rows));
      for (VariableGroup& group : groups) variables.entries.push_back({surveyor, std::move(group)});
    }
    std::vector<std::optional<ValueRange>> ranges;
    for (const SurveyedVariables::Entry& entry : variables.entries) {
      ARROW_ASSIGN_OR_RAISE(ranges.emplace_back(), RangeOf(variables, entry));
    }
    ARROW_ASSIGN_OR_RAISE(const LocatedRows located, LocateRows(variables));
    const std::scoped_lock lock(tally_mutex_);
    located_.Add(located);
    for (size_t index = 0; index < ranges.size(); ++index) {
      const auto& [column, group] = variables.entries[index];
      variables_[column->name()].Add(group, batch.Of(group.part.rows), ranges[index]);
    }
    return Status::OK();
  }

  /// Empty if only a long read would tell. In a raw table, most stats are fill values.
  Result<std::optional<ValueRange>> RangeOf(const SurveyedVariables& variables,
                                            const SurveyedVariables::Entry& entry) const {
    const VariableGroup& group = entry.group;
    if (!group.has_order()) return ValueRange();
    const bool is_long_read = group.lacks_stats || model::IsRawTable(snapshot_.schema());
    if (!group.unknown.empty() && is_long_read && !is_small_ && !group.evidence.holds_times)
      return std::nullopt;
    ValueRange range = group.RangeIn(
        Intersection(group.part.rows, Complement(group.unknown, variables.batch.rows.size())));
    const auto add = [&](int64_t, const arrow::Array& values, Range some) {
      ForEachNumber(values, some, [&](model::Number stored) { range.Add(group.Unpacked(stored)); });
    };
    ARROW_RETURN_NOT_OK(variables.read(*entry.column, group.unknown, add));
    return range;
  }

  Status FinishVariables(Description& description) {
    int64_t without_range = 0;
    for (const auto& [position, column] : columns_) {
      const auto tally = variables_.extract(column.field.name);
      if (!tally) continue;
      ARROW_ASSIGN_OR_RAISE(description.variables.emplace_back(),
                            tally.mapped().Finish(tally.key(), snapshot_, description.warnings));
      if (tally.mapped().lacks_range()) ++without_range;
    }
    if (without_range == 0) return Status::OK();
    description.warnings.push_back(
        {"stats", "", description.rows,
         fmt::format("no range is given for {}, since {}", Counted(without_range, "variable"),
                     model::IsRawTable(snapshot_.schema())
                         ? "the stats of a raw table count fill values"
                         : "stats are lacking; 'lance-nd add-stats' computes them")});
    return Status::OK();
  }

  Status FinishAttributes(Description& description) {
    // Most attributes have their common values in the first fragment.
    std::map<size_t, std::shared_ptr<FragmentColumns>> kept;
    const auto open = [&](size_t fragment) {
      const std::scoped_lock lock(tally_mutex_);
      if (std::ssize(kept) == kMostOpenFragments) kept.clear();
      std::shared_ptr<FragmentColumns>& columns = kept[fragment];
      if (!columns) columns = plan_.Open(fragment);
      return columns;
    };
    description.attributes.resize(attributes_.size());
    const auto finish = [&](size_t index) {
      ARROW_RETURN_NOT_OK(control_.stop.Poll());
      return attributes_[index].Finish(open, records_).Value(&description.attributes[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(attributes_.size(), finish, plan_.threads()));
    std::erase_if(description.attributes,
                  [](const AttributeSummary& one) { return one.rows == 0; });
    // Tables of 0.1 have no checksums.
    if (!WarnOfRepeats(model::kSourceChecksum, "the same bytes as", description))
      WarnOfRepeats(model::kSourceUri, "the same source as", description);
    return Status::OK();
  }

  bool WarnOfRepeats(std::string_view attribute, std::string_view likeness,
                     Description& description) const {
    const auto tally = std::ranges::find(attributes_, attribute, &AttributeTally::name);
    if (tally == attributes_.end() || tally->repeats().rows == 0) return false;
    const auto [rows, original, repeat] = tally->repeats();
    description.warnings.push_back(
        {"duplicates", "", rows,
         fmt::format("{} with {} another row, such as {} and {}", Counted(rows, "duplicate"),
                     likeness, LabelOfRow(snapshot_, original), LabelOfRow(snapshot_, repeat))});
    return true;
  }

  void FinishExtents(Description& description) const {
    std::vector<Finding>& warnings = description.warnings;
    for (const auto& [name, seen] : located_.undated) {
      warnings.push_back(
          {"undecoded", name, seen.rows,
           fmt::format(
               "{} cannot be decoded in {}, such as {}: its units name no date to count from",
               Printable(name), Counted(seen.rows, "row"), LabelOfRow(snapshot_, seen.first))});
    }
    if (const auto [rows, first] = located_.off_earth; rows > 0) {
      warnings.push_back(
          {"positions", "", rows,
           fmt::format("impossible positions are left out of the area in {}, such as {}",
                       Counted(rows, "row"), LabelOfRow(snapshot_, first))});
    }
    SumUpPeriods(located_.extents, description);
    SumUpPlaces(located_.extents, description);
    CheckSeries(located_.extents, snapshot_, warnings);
  }

  const ScanPlan& plan_;
  const table::Snapshot& snapshot_;
  const Control& control_;
  bool is_small_ = false;
  model::RecordCache records_;
  std::deque<AttributeTally> attributes_;

  std::mutex names_mutex_;
  model::Names names_;
  /// By their positions in the schema.
  std::map<size_t, Column> columns_;

  std::mutex tally_mutex_;
  std::map<std::string, VariableTally> variables_;
  LocatedRows located_;
};

}  // namespace
}  // namespace lance_nd::read

namespace lance_nd {

Result<Description> Describe(const Table& table, const DescribeOptions& options) try {
  const table::SnapshotPointer& snapshot = read::SnapshotOf(table);
  ARROW_ASSIGN_OR_RAISE(const auto plan,
                        read::ScanPlan::Make(snapshot, options.filter, "", options.control.stop));
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot->ArrowSchema());
  return read::Describer(plan, *schema, options.control).Run();
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
