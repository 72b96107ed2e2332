#include "read/describe/locate.h"

#include <sstream>

#include "model/time/ticks.h"
#include "read/describe/longitudes.h"

namespace lance_nd::read {
namespace {

using model::Axis;
using model::Number;
using SurveyedEntry = SurveyedVariables::Entry;

// Model grids start at any longitude, such as -280 or 20. Files that misstate their fill value have
// -999 and the like.
constexpr double kFarthestLongitude = 540;

struct AxisCandidate {
  const SurveyedEntry* entry;
  model::AxisMatch match;
  Ranges rows;
};

std::string_view WithoutGroup(std::string_view name) { return name.substr(name.rfind('/') + 1); }

// By name, the rows in which a `coordinates` attribute lists it.
std::map<std::string, Ranges, std::less<>> ListedCoordinates(const SurveyedVariables& variables) {
  std::map<std::string_view, Ranges> by_list;
  for (const auto& [column, group] : variables.entries) {
    if (group.coordinates.empty()) continue;
    Ranges& rows = by_list[group.coordinates];
    rows = Union(rows, group.part.rows);
  }
  std::map<std::string, Ranges, std::less<>> listed;
  for (const auto& [list, rows] : by_list) {
    std::istringstream names{std::string(list)};
    for (std::string name; names >> name;) {
      Ranges& known = listed[std::string(WithoutGroup(name))];
      known = Union(known, rows);
    }
  }
  return listed;
}

bool IsLocating(const model::AxisMatch& match) {
  return match.axis != Axis::kNone && match.axis != Axis::kVertical;
}

// For each row and axis, the variables of the highest rank.
std::vector<AxisCandidate> ChooseAxes(const SurveyedVariables& variables) {
  const int64_t size = variables.batch.rows.size();
  const auto listed = ListedCoordinates(variables);
  std::vector<AxisCandidate> candidates;
  for (const SurveyedEntry& entry : variables.entries) {
    const VariableGroup& group = entry.group;
    if (!group.has_order() && !arrow::is_numeric(group.part.form.type->id())) continue;
    model::AxisEvidence evidence = group.evidence;
    const model::AxisMatch plain = model::MatchAxis(evidence);
    evidence.is_coordinate = true;
    const model::AxisMatch of_coordinate = model::MatchAxis(evidence);
    if (!IsLocating(plain) && !IsLocating(of_coordinate)) continue;
    const std::string_view name = WithoutGroup(group.evidence.name);
    Ranges as_coordinate;
    if (group.dims.size() == 1 && WithoutGroup(group.dims[0]) == name) {
      as_coordinate = group.part.rows;
    } else if (const auto found = listed.find(name); found != listed.end()) {
      as_coordinate = Intersection(group.part.rows, found->second);
    }
    candidates.push_back(
        {&entry, plain, Intersection(group.part.rows, Complement(as_coordinate, size))});
    candidates.push_back({&entry, of_coordinate, std::move(as_coordinate)});
  }
  for (AxisCandidate& candidate : candidates) {
    for (const AxisCandidate& rival : candidates) {
      if (rival.match.axis == candidate.match.axis && rival.match.rank > candidate.match.rank)
        candidate.rows = Intersection(candidate.rows, Complement(rival.rows, size));
    }
  }
  std::erase_if(candidates, [](const AxisCandidate& one) {
    return one.rows.empty() || !IsLocating(one.match);
  });
  return candidates;
}

class RowLocator {
 public:
  explicit RowLocator(const SurveyedVariables& variables)
      : variables_(variables),
        size_(variables.batch.rows.size()),
        latitudes_(size_),
        longitudes_(size_),
        is_off_earth_(size_) {
    for (const RowLocation& location : variables.batch.locations)
      located_.extents.push_back({location});
  }

  Result<LocatedRows> Run() && {
    for (const auto& [column, group] : variables_.entries) {
      const uint64_t hash = Checksum(AsBytes(column->name()));
      for (const Range& range : group.part.rows) {
        for (int64_t row = range.begin; row < range.end; ++row)
          located_.extents[row].variables += hash;
      }
    }
    for (const AxisCandidate& axis : ChooseAxes(variables_)) {
      if (!axis.entry->group.has_order()) continue;
      ARROW_RETURN_NOT_OK(axis.match.axis == Axis::kTime       ? AddTimes(axis)
                          : axis.match.axis == Axis::kLatitude ? AddLatitudes(axis)
                                                               : AddLongitudes(axis));
    }
    for (int64_t row = 0; row < size_; ++row) {
      RowExtent& extent = located_.extents[row];
      if (is_off_earth_[row]) located_.off_earth.Add({1, extent.location});
      if (latitudes_[row].empty() || !longitudes_[row]) continue;
      extent.box = {longitudes_[row]->first, static_cast<double>(latitudes_[row].low),
                    longitudes_[row]->second, static_cast<double>(latitudes_[row].high)};
    }
    return std::move(located_);
  }

 private:
  /// Offers `take` the range of each row that has stats. Reads the values of the other rows, and of
  /// those for which it returns false.
  Status Measure(const AxisCandidate& axis,
                 const std::function<bool(int64_t row, const ValueRange&)>& take,
                 const ColumnSurveyor::VisitValues& visit) const {
    const VariableGroup& group = axis.entry->group;
    const Ranges known = Intersection(axis.rows, Complement(group.unknown, size_));
    const Ranges taken = model::RowsWhere(known, [&](int64_t row) {
      const ValueRange range = group.RangeIn(row);
      return range.empty() || take(row, range);
    });
    return variables_.read(*axis.entry->column, Intersection(axis.rows, Complement(taken, size_)),
                           visit);
  }

  Status AddTimes(const AxisCandidate& axis) {
    const auto& [column, group] = *axis.entry;
    if (!group.evidence.holds_times) {
      located_.undated[column->name()].Add(variables_.batch.Of(axis.rows));
      return Status::OK();
    }
    const auto take = [&](int64_t row, const ValueRange& range) {
      AddPeriod(row, range, *group.part.form.type);
      return true;
    };
    ARROW_RETURN_NOT_OK(
        Measure(axis, take, [&](int64_t row, const arrow::Array& values, Range some) {
          ValueRange range;
          ForEachNumber(values, some, [&](Number ticks) { range.Add(ticks); });
          if (!range.empty()) AddPeriod(row, range, *values.type());
        }));
    return model::ForEachRow(axis.rows, [&](int64_t row) -> Status {
      auto& period = located_.extents[row].period;
      ARROW_ASSIGN_OR_RAISE(const int64_t steps,
                            axis.entry->column->CountValues(variables_.batch.rows, row));
      if (period) period->steps = std::max(period->steps, steps);
      return Status::OK();
    });
  }

  void AddPeriod(int64_t row, const ValueRange& range, const arrow::DataType& type) {
    // A quarter of the range of microseconds, so that differences cannot overflow.
    constexpr model::Int128 kFarthest = model::Int128{1} << 61;
    const auto micros = [&](Number ticks) {
      const model::Int128 nanos = CalendarTime::Of(ticks, type).nanos;
      return static_cast<int64_t>(
          std::clamp(model::FloorDivide(nanos, 1'000), -kFarthest, kFarthest));
    };
    const RowExtent::Period found{CalendarTime::Of(0, type).calendar, micros(range.low),
                                  micros(range.high), 1};
    auto& period = located_.extents[row].period;
    if (!period) period = found;
    if (period->calendar != found.calendar) return;
    period->start = std::min(period->start, found.start);
    period->end = std::max(period->end, found.end);
  }

  /// Passes on the degrees that lie within `farthest`.
  template <typename Add>
  void ForEachDegree(const VariableGroup& group, int64_t row, const arrow::Array& values,
                     Range some, double farthest, const Add& add) {
    ForEachNumber(values, some, [&](Number stored) {
      const Number degrees = group.Unpacked(stored);
      if (std::abs(degrees) <= farthest) add(degrees);
      if (std::abs(degrees) > farthest) is_off_earth_[row] = true;
    });
  }

  Status AddLatitudes(const AxisCandidate& axis) {
    const VariableGroup& group = axis.entry->group;
    const model::TypePtr type = group.type();
    const auto take = [&](int64_t row, const ValueRange& range) {
      if (range.low < -90 || range.high > 90) return false;
      latitudes_[row].Add(ValueRange{AsPrinted(range.low, *type), AsPrinted(range.high, *type)});
      return true;
    };
    return Measure(axis, take, [&](int64_t row, const arrow::Array& values, Range some) {
      ValueRange range;
      ForEachDegree(group, row, values, some, 90, [&](Number degrees) { range.Add(degrees); });
      if (!range.empty()) take(row, range);
    });
  }

  // Where the least and the greatest are over half of the globe apart, the row may cross the date
  // line or the prime meridian, and only its values tell.
  Status AddLongitudes(const AxisCandidate& axis) {
    const VariableGroup& group = axis.entry->group;
    const model::TypePtr type = group.type();
    const auto take = [&](int64_t row, const ValueRange& range) {
      if (range.high - range.low >= 180 || std::max(-range.low, range.high) > kFarthestLongitude)
        return false;
      AddStretch(row, LongitudeCover::BoundsOfStretch(AsPrinted(range.low, *type),
                                                      AsPrinted(range.high, *type)));
      return true;
    };
    return Measure(axis, take, [&](int64_t row, const arrow::Array& values, Range some) {
      // The ends of each degree stand for the values between them.
      std::vector<ValueRange> cells(2 * static_cast<size_t>(kFarthestLongitude) + 1);
      ForEachDegree(group, row, values, some, kFarthestLongitude, [&](Number degrees) {
        cells[static_cast<size_t>(static_cast<double>(degrees) + kFarthestLongitude)].Add(degrees);
      });
      LongitudeCover cover;
      for (const ValueRange& cell : cells) {
        if (cell.empty()) continue;
        cover.Add(AsPrinted(cell.low, *type));
        cover.Add(AsPrinted(cell.high, *type));
      }
      if (const auto bounds = cover.Bounds()) AddStretch(row, *bounds);
    });
  }

  void AddStretch(int64_t row, std::pair<double, double> stretch) {
    std::optional<std::pair<double, double>>& known = longitudes_[row];
    if (!known) {
      known = stretch;
      return;
    }
    LongitudeCover cover;
    for (const auto& [west, east] : {*known, stretch}) cover.AddStretch(west, east);
    known = cover.Bounds();
  }

  const SurveyedVariables& variables_;
  const int64_t size_;
  std::vector<ValueRange> latitudes_;
  std::vector<std::optional<std::pair<double, double>>> longitudes_;
  std::vector<bool> is_off_earth_;
  LocatedRows located_;
};

}  // namespace

void LocatedRows::Add(const LocatedRows& more) {
  extents.insert(extents.end(), more.extents.begin(), more.extents.end());
  off_earth.Add(more.off_earth);
  for (const auto& [name, seen] : more.undated) undated[name].Add(seen);
}

Result<LocatedRows> LocateRows(const SurveyedVariables& variables) {
  return RowLocator(variables).Run();
}

}  // namespace lance_nd::read
