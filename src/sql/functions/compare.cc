#include "sql/functions/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <unordered_set>
#include <utility>

#include "sql/binding/literals.h"
#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/logic.h"
#include "sql/functions/masks.h"
#include "sql/functions/times.h"

namespace lance_nd::sql {
namespace {

using enum Comparison;

/// Up to this many items, vectorised comparisons are faster than a hash table.
constexpr size_t kMaxItemsToScan = 8;

struct ComparisonInfo {
  std::string_view symbol;
  const char* kernel;
  Comparison mirror;
  Comparison opposite;
  bool if_less, if_equal, if_greater;
};

constexpr ComparisonInfo kComparisons[] = {
    {"=", "equal", kEqual, kNotEqual, false, true, false},
    {"!=", "not_equal", kNotEqual, kEqual, true, false, true},
    {"<", "less", kGreater, kGreaterEqual, true, false, false},
    {"<=", "less_equal", kGreaterEqual, kGreater, true, true, false},
    {">", "greater", kLess, kLessEqual, false, false, true},
    {">=", "greater_equal", kLessEqual, kLess, false, true, true}};

const ComparisonInfo& InfoOf(Comparison comparison) {
  return kComparisons[static_cast<int>(comparison)];
}

/// Where a constant lies among the values of an integer or time type.
struct Position {
  Int128 floor;
  /// False if it lies between `floor` and the next value.
  bool exact = true;
};

/// A date that the subject's calendar lacks lies between two of its days.
Position PositionInTime(const DatumView& constant, const TypePtr& subject) {
  const model::Calendar calendar = model::CalendarOf(*subject);
  const int64_t tick = NanosPerTick(subject);
  const auto twin =
      SameFields(InstantAt(constant, 0), model::CalendarOf(*constant.type()), calendar);
  if (twin) return {model::FloorDivide(*twin, tick), *twin % tick == 0};
  return {Int128{FirstDayFrom(calendar, CivilTimeAt(constant, 0).date)} * kNanosPerDay / tick - 1,
          false};
}

/// Nothing if `subject` must be converted to be compared with `constant`.
std::optional<Position> PositionOf(const Node& constant, const Node& subject) {
  const Family family = subject.family();
  if (!constant.value || constant.is_null()) return std::nullopt;
  const DatumView cell(constant.value);
  if (IsTemporal(family) && cell.family() == family) return PositionInTime(cell, subject.type);
  if (family != Family::kInteger || !IsNumeric(cell.family())) return std::nullopt;
  if (cell.family() == Family::kInteger) return Position{cell.Integer(0)};
  constexpr double kBeyondIntegers = 1.5e38;
  const double value = std::clamp(cell.Real(0), -kBeyondIntegers, kBeyondIntegers);
  return Position{static_cast<Int128>(std::floor(value)), value == std::floor(value)};
}

Result<NodePtr> IntegerConstant(const TypePtr& type, Int128 value) {
  CellWriter cell(type);
  cell.Integer(value);
  return Constant(std::move(cell));
}

/// Compares without converting `subject`, by moving the constant to a value of its type.
Result<NodePtr> CompareWithPosition(Comparison comparison, NodePtr subject, Position position) {
  const IntegerRange range = RangeOf(subject->type);
  if (!position.exact || !range.Holds(position.floor)) {
    const ComparisonInfo& info = InfoOf(comparison);
    const bool all_greater = position.floor < range.min;
    if (info.if_less != info.if_greater && range.Holds(position.floor)) {
      comparison = info.if_less ? kLessEqual : kGreater;
    } else {
      // Every value gives the same answer, but a null must stay one.
      comparison = (all_greater ? info.if_greater : info.if_less) ? kGreaterEqual : kLess;
      position.floor = range.min;
    }
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr bound, IntegerConstant(subject->type, position.floor));
  return ApplyArrow(arrow::boolean(), InfoOf(comparison).kernel,
                    {std::move(subject), std::move(bound)});
}

/// For two values of one type.
Result<NodePtr> CompareAlike(Comparison comparison, Nodes sides) {
  const ComparisonInfo& info = InfoOf(comparison);
  for (NodePtr& side : sides) {
    ARROW_ASSIGN_OR_RAISE(side, side->type->id() == arrow::Type::HALF_FLOAT
                                    ? Cast(side, arrow::float32())
                                    : WithoutPadding(side));
  }
  if (sides[1]->value && !sides[1]->is_null()) {
    const DatumView constant(sides[1]->value);
    if (constant.family() == Family::kText && info.if_less == info.if_greater) {
      ARROW_ASSIGN_OR_RAISE(NodePtr equal, EqualsText(sides[0], constant.Text(0)));
      return comparison == kEqual ? equal : Not(equal);
    }
    if (constant.family() == Family::kFloat) {
      return CompareWithFloat(sides[0], constant.Real(0),
                              {info.if_less, info.if_equal, info.if_greater});
    }
  }
  return ApplyArrow(arrow::boolean(), info.kernel, std::move(sides));
}

/// A month or a year is its whole period.
Result<NodePtr> CompareWithWrittenTime(Comparison comparison, NodePtr time, const Node& text) {
  ARROW_ASSIGN_OR_RAISE(const WrittenTime written, ReadTime(text));
  if (!written.end || comparison == kLess || comparison == kGreaterEqual) {
    return Compare(comparison, std::move(time), written.start);
  }
  time = Shared(std::move(time));
  ARROW_ASSIGN_OR_RAISE(NodePtr holds, Compare(kLess, time, written.end));
  if (comparison == kEqual || comparison == kNotEqual) {
    ARROW_ASSIGN_OR_RAISE(NodePtr has_begun, Compare(kGreaterEqual, time, written.start));
    ARROW_ASSIGN_OR_RAISE(holds, And({std::move(holds), std::move(has_begun)}));
  }
  return InfoOf(comparison).if_equal ? holds : Not(holds);
}

/// `text` meets a number or a time as what it spells, and is null if that is neither.
Result<NodePtr> CompareWithText(Comparison comparison, NodePtr other, NodePtr text) {
  if (other->family() == Family::kInstant) {
    if (text->value) return CompareWithWrittenTime(comparison, std::move(other), *text);
    ARROW_ASSIGN_OR_RAISE(text,
                          Cast(text, model::TimeType(model::Calendar::kAnyDate), OnFailure::kNull));
    return Compare(comparison, std::move(other), std::move(text));
  }
  other = Shared(std::move(other));
  text = Shared(std::move(text));
  ARROW_ASSIGN_OR_RAISE(NodePtr number, TextAsNumber(text));
  if (!text->value && !other->value && other->family() == Family::kFloat) {
    ARROW_ASSIGN_OR_RAISE(number, Cast(number, other->type));
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr rounded, Compare(comparison, other, std::move(number)));
  if (text->value || other->family() != Family::kInteger) return rounded;
  // A float would round a long id.
  ARROW_ASSIGN_OR_RAISE(NodePtr integer, Cast(text, WideInteger(), OnFailure::kNull));
  ARROW_ASSIGN_OR_RAISE(NodePtr exact, Compare(comparison, other, std::move(integer)));
  return Coalesce({std::move(exact), std::move(rounded)});
}

/// The constant items of an IN list, as values of the subject's type.
class ValueSet {
 public:
  /// Returns false if `item` has to be compared on its own.
  Result<bool> Add(NodePtr item, const Node& subject) {
    const Family family = subject.family();
    if (item->value && item->family() == Family::kText) {
      ARROW_ASSIGN_OR_RAISE(item, IsNumeric(family) ? TextAsNumber(item) : WithoutPadding(item));
    }
    ARROW_ASSIGN_OR_RAISE(item, Adapt(item, subject.type));
    if (!item->value || item->is_null()) return false;
    const DatumView cell(item->value);
    if ((family == Family::kText || family == Family::kBytes) && cell.family() == family) {
      texts_.insert(cell.Text(0));
      owners_.push_back(item->value);
    } else if (family == Family::kFloat && cell.family() == family) {
      numbers_.insert(KeyOf(cell.Real(0)));
    } else {
      const std::optional<Position> position = PositionOf(*item, subject);
      if (!position || subject.type->byte_width() > sizeof(uint64_t)) return false;
      if (position->exact && RangeOf(subject.type).Holds(position->floor)) {
        numbers_.insert(static_cast<uint64_t>(position->floor));
      }
    }
    return true;
  }

  bool Has(const DatumView& cells, int64_t i) const {
    if (cells.family() == Family::kText || cells.family() == Family::kBytes) {
      return texts_.contains(cells.Text(i));
    }
    if (cells.family() == Family::kFloat) return numbers_.contains(KeyOf(cells.Real(i)));
    return numbers_.contains(static_cast<uint64_t>(cells.Integer(i)));
  }

 private:
  /// Adding zero turns -0.0 into 0.0.
  static uint64_t KeyOf(double value) { return std::bit_cast<uint64_t>(value + 0.0); }

  std::unordered_set<uint64_t> numbers_;
  std::unordered_set<std::string_view> texts_;
  std::vector<std::shared_ptr<arrow::Scalar>> owners_;
};

}  // namespace

Comparison ComparisonOf(std::string_view symbol) {
  return static_cast<Comparison>(std::ranges::find(kComparisons, symbol, &ComparisonInfo::symbol) -
                                 kComparisons);
}

Comparison Mirror(Comparison comparison) { return InfoOf(comparison).mirror; }

Comparison Opposite(Comparison comparison) { return InfoOf(comparison).opposite; }

Result<NodePtr> Compare(Comparison comparison, NodePtr left, NodePtr right) {
  const Family first = left->family();
  const Family second = right->family();
  const auto spells = [](Family family) { return IsNumeric(family) || family == Family::kInstant; };
  if (second == Family::kText && spells(first) && !right->is_null()) {
    return CompareWithText(comparison, std::move(left), std::move(right));
  }
  if ((first == Family::kText && spells(second) && !left->is_null()) ||
      (left->value && !right->value && !(second == Family::kText && spells(first)))) {
    return Compare(Mirror(comparison), std::move(right), std::move(left));
  }
  if (left->is_null() || right->is_null()) return NullConstant(arrow::boolean());
  if (first == Family::kList && second == Family::kList) {
    if (comparison > kNotEqual) return InvalidArgument("lists compare only with = and !=");
    ARROW_ASSIGN_OR_RAISE(NodePtr equal, ListsEqual({std::move(left), std::move(right)}));
    return comparison == kEqual ? equal : Not(equal);
  }
  if (const std::optional<Position> position = PositionOf(*right, *left)) {
    return CompareWithPosition(comparison, std::move(left), *position);
  }
  ARROW_ASSIGN_OR_RAISE(Nodes sides, Unify({std::move(left), std::move(right)}));
  if (sides[0]->family() == Family::kNull) return NullConstant(arrow::boolean());
  return CompareAlike(comparison, std::move(sides));
}

Result<NodePtr> Between(NodePtr subject, NodePtr low, NodePtr high) {
  subject = Shared(std::move(subject));
  ARROW_ASSIGN_OR_RAISE(NodePtr above, Compare(kGreaterEqual, subject, std::move(low)));
  ARROW_ASSIGN_OR_RAISE(NodePtr below, Compare(kLessEqual, subject, std::move(high)));
  return And({std::move(above), std::move(below)});
}

Result<NodePtr> In(NodePtr subject, Nodes items) {
  const bool hashed = items.size() > kMaxItemsToScan && !subject->value;
  const auto is_small_number = [](const NodePtr& item) {
    return item->value && IsNumeric(item->family()) && !item->is_null() &&
           std::abs(DatumView(item->value).Real(0)) < 0x1p53;
  };
  if (subject->family() == Family::kText && std::ranges::all_of(items, is_small_number)) {
    ARROW_ASSIGN_OR_RAISE(subject, TextAsNumber(subject));
  }
  ARROW_ASSIGN_OR_RAISE(subject, WithoutPadding(subject).Map(Shared));
  const auto set = std::make_shared<ValueSet>();
  Nodes tests;
  for (const NodePtr& item : items) {
    ARROW_ASSIGN_OR_RAISE(const bool is_in_set, hashed ? set->Add(item, *subject) : false);
    if (is_in_set) continue;
    ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), Compare(kEqual, subject, item));
  }
  if (tests.size() < items.size()) {
    const auto look_up = [set](Views in, int64_t row, CellWriter& out) {
      out.Boolean(set->Has(in[0], row));
    };
    ARROW_ASSIGN_OR_RAISE(NodePtr found, Map(arrow::boolean(), {subject}, look_up));
    tests.insert(tests.begin(), std::move(found));
  }
  return Or(std::move(tests));
}

Result<NodePtr> IsDistinct(NodePtr left, NodePtr right) {
  left = Shared(left);
  right = Shared(right);
  ARROW_ASSIGN_OR_RAISE(NodePtr differ, Compare(kNotEqual, left, right));
  ARROW_ASSIGN_OR_RAISE(left, IsNull(left));
  ARROW_ASSIGN_OR_RAISE(right, IsNull(right));
  // Text that spells no number is distinct from every number.
  ARROW_ASSIGN_OR_RAISE(NodePtr both_null, And({std::move(left), std::move(right)}));
  ARROW_ASSIGN_OR_RAISE(NodePtr otherwise, Not(std::move(both_null)));
  return Coalesce({std::move(differ), std::move(otherwise)});
}

}  // namespace lance_nd::sql
