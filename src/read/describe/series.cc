// A series is the rows that have the same calendar and place, such as the files of a model's grid
// or of a mooring. Only within one is a gap or an overlap worth a warning.

#include <tuple>

#include "base/wording.h"
#include "read/describe/extents.h"

namespace lance_nd::read {
namespace {

using Series = std::span<const RowExtent* const>;

auto KindOfSeries(const RowExtent* row) { return std::pair(row->variables, row->period->calendar); }

auto PlaceOfSeries(const RowExtent* row) {
  const BoundingBox box = row->box.value_or(BoundingBox());
  return std::tuple(row->period->calendar, row->box.has_value(), box.west, box.south, box.east,
                    box.north);
}

// Whether rows with different variables cover the same time, as a model's files for each do.
bool RunSideBySide(Series rows) {
  const RowExtent* furthest = rows[0];
  for (const RowExtent* row : rows) {
    if (row->period->start <= furthest->period->end && row->variables != furthest->variables)
      return true;
    if (row->period->end > furthest->period->end) furthest = row;
  }
  return false;
}

// Calls `visit` with the rows of each key, in the order of time.
template <typename Key, typename Visit>
void ForEachSeries(std::vector<const RowExtent*> rows, const Key& key, const Visit& visit) {
  std::ranges::sort(rows, {}, [&](const RowExtent* row) {
    return std::tuple(key(row), row->period->start, row->period->end, row->location);
  });
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end = std::find_if(first, rows.end(),
                                  [&](const RowExtent* row) { return key(row) != key(*first); });
    visit(Series(first, end));
    first = end;
  }
}

// The lower one of two.
double MedianOf(std::vector<double> numbers) {
  if (numbers.empty()) return 0;
  const auto middle = numbers.begin() + (std::ssize(numbers) - 1) / 2;
  std::ranges::nth_element(numbers, middle);
  return *middle;
}

/// A row, and the earlier one that reaches furthest.
struct Succession {
  const RowExtent* earlier = nullptr;
  const RowExtent* later = nullptr;

  double pause() const { return static_cast<double>(later->period->start - earlier->period->end); }
};

/// Counts those of one kind, and keeps the one with the longest pause or overlap.
struct SuccessionTally {
  int64_t count = 0;
  Succession worst;

  void Add(const Succession& one) {
    if (count++ == 0 || std::abs(one.pause()) > std::abs(worst.pause())) worst = one;
  }
};

class SeriesCheck {
 public:
  void AddFixed(Series rows) {
    std::vector<Succession> pauses;
    const RowExtent* furthest = rows[0];
    for (size_t index = 1; index < rows.size(); ++index) {
      const RowExtent::Period& previous = *rows[index - 1]->period;
      const RowExtent::Period& period = *rows[index]->period;
      if (period.start == previous.start && period.end == previous.end) {
        duplicates_.Add({rows[index - 1], rows[index]});
      } else if (period.start <= furthest->period->end) {
        overlaps_.Add({furthest, rows[index]});
      } else {
        pauses.push_back({furthest, rows[index]});
      }
      if (period.end > furthest->period->end) furthest = rows[index];
    }
    AddGaps(rows, pauses);
  }

  /// Rows that each lie elsewhere may be of many platforms. Only a steady beat makes them a series.
  void AddMoving(Series rows) {
    std::vector<Succession> pauses;
    std::vector<double> beats;
    for (size_t index = 1; index < rows.size(); ++index) {
      pauses.push_back({rows[index - 1], rows[index]});
      if (pauses.back().pause() <= 0) return;
      beats.push_back(
          static_cast<double>(rows[index]->period->start - rows[index - 1]->period->start));
    }
    const double usual = MedianOf(beats);
    const auto steady = std::ranges::count_if(
        beats, [&](double beat) { return std::abs(beat - usual) <= 0.11 * usual; });
    if (steady >= 2 && 3 * steady >= 2 * std::ssize(beats)) AddGaps(rows, pauses);
  }

  void Report(const table::Snapshot& snapshot, std::vector<Finding>& warnings) const {
    const auto label = [&](const RowExtent* row) { return LabelOfRow(snapshot, row->location); };
    const auto to_the_second = [](const RowExtent* row, int64_t micros) {
      const std::string text = row->period->At(micros).Text();
      return text.substr(0, text.find('.'));
    };
    const auto start = [&](const RowExtent* row) { return to_the_second(row, row->period->start); };
    const auto end = [&](const RowExtent* row) { return to_the_second(row, row->period->end); };
    if (const auto [earlier, later] = gaps_.worst; gaps_.count > 0) {
      warnings.push_back({"gaps", "", gaps_.count,
                          fmt::format("{} in time; the longest is from {} in {} to {} in {}",
                                      Counted(gaps_.count, "gap"), end(earlier), label(earlier),
                                      start(later), label(later))});
    }
    if (const auto [earlier, later] = overlaps_.worst; overlaps_.count > 0) {
      warnings.push_back({"overlaps", "", overlaps_.count,
                          fmt::format("{} in time; {} ends at {}, and {} starts at {}",
                                      Counted(overlaps_.count, "overlap"), label(earlier),
                                      end(earlier), label(later), start(later))});
    }
    if (const auto [earlier, later] = duplicates_.worst; duplicates_.count > 0) {
      warnings.push_back(
          {"duplicates", "", duplicates_.count,
           fmt::format("{} with the variables, place and time of another row, such as {} and {}",
                       Counted(duplicates_.count, "possible duplicate"), label(earlier),
                       label(later))});
    }
  }

 private:
  void AddGaps(Series rows, const std::vector<Succession>& pauses) {
    // A month may be a tenth longer than another, and a missing step doubles the pause.
    constexpr double kLongestPauseInSteps = 1.5;
    // With this many, the usual pause counts even if it is longer than the steps within rows.
    constexpr size_t kPausesThatShowAHabit = 5;
    std::vector<double> within, between;
    for (const RowExtent* row : rows) {
      const auto [calendar, start, end, steps] = *row->period;
      if (steps > 1 && end > start)
        within.push_back(static_cast<double>(end - start) / static_cast<double>(steps - 1));
    }
    for (const Succession& one : pauses) between.push_back(one.pause());
    double step = MedianOf(within);
    if (within.empty() || between.size() >= kPausesThatShowAHabit)
      step = std::max(step, MedianOf(between));
    for (const Succession& one : pauses) {
      if (one.pause() > kLongestPauseInSteps * step) gaps_.Add(one);
    }
  }

  SuccessionTally gaps_, overlaps_, duplicates_;
};

}  // namespace

void CheckSeries(std::span<const RowExtent> extents, const table::Snapshot& snapshot,
                 std::vector<Finding>& warnings) {
  std::vector<const RowExtent*> timed, moving;
  for (const RowExtent& extent : extents) {
    if (extent.period) timed.push_back(&extent);
  }
  SeriesCheck check;
  const auto add_fixed = [&](Series rows) {
    if (rows.size() > 1) check.AddFixed(rows);
    // A profile and its duplicate are still one step of a moving platform.
    if (rows.front()->period->start == rows.back()->period->start) moving.push_back(rows[0]);
  };
  ForEachSeries(std::move(timed), PlaceOfSeries, [&](Series rows) {
    if (!RunSideBySide(rows)) return add_fixed(rows);
    ForEachSeries({rows.begin(), rows.end()}, KindOfSeries, add_fixed);
  });
  ForEachSeries(std::move(moving), KindOfSeries, [&](Series rows) { check.AddMoving(rows); });
  check.Report(snapshot, warnings);
}

}  // namespace lance_nd::read
