#include "sql/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <unordered_set>
#include <utility>

#include "sql/casts.h"
#include "sql/lists.h"
#include "sql/logic.h"
#include "sql/masks.h"
#include "sql/times.h"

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

/// Nothing if `subject` must be converted to be compared with `constant`.
std::optional<Position> PositionOf(const Node& constant, const Node& subject, Matching matching) {
  const Family family = subject.family();
  if (!constant.value || constant.is_null()) return std::nullopt;
  const Cells cell(constant.value);
  if (IsTemporal(family) && cell.family() == family) {
    const Int128 nanos = cell.Integer(0) * NanosPerTick(constant.type);
    const int64_t tick = NanosPerTick(subject.type);
    // Lance cuts a time to the unit of the timestamps that it is compared with.
    if (matching != Matching::kPoints && subject.type->id() == arrow::Type::TIMESTAMP) {
      return Position{nanos / tick};
    }
    return Position{FloorDivide(nanos, tick), nanos % tick == 0};
  }
  if (family != Family::kInteger) return std::nullopt;
  if (cell.family() == Family::kInteger) return Position{cell.Integer(0)};
  if (cell.family() != Family::kFloat || matching == Matching::kCommonType) return std::nullopt;
  constexpr double kBeyondIntegers = 1.5e38;
  const double value = std::isnan(cell.Real(0))
                           ? kBeyondIntegers
                           : std::clamp(cell.Real(0), -kBeyondIntegers, kBeyondIntegers);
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

Result<NodePtr> CompareFloatsWith(Comparison comparison, NodePtr values, double bound) {
  if (values->type->id() == arrow::Type::HALF_FLOAT) {
    ARROW_ASSIGN_OR_RAISE(values, Cast(values, arrow::float32()));
  }
  // A NaN is above every number, and fails each test of the processor's. So test for the opposite.
  const bool inverted = InfoOf(comparison).if_greater;
  const ComparisonInfo& info = InfoOf(inverted ? Opposite(comparison) : comparison);
  ARROW_ASSIGN_OR_RAISE(NodePtr test, CompareWithFloat(std::move(values), bound,
                                                       {info.if_less, info.if_equal, false}));
  return inverted ? Not(test) : test;
}

Result<NodePtr> CompareAlike(Comparison comparison, Nodes sides, Matching matching) {
  const Family family = sides[0]->family();
  const ComparisonInfo& info = InfoOf(comparison);
  if (family == Family::kNull) return NullConstant(arrow::boolean());
  if (family == Family::kList) {
    if (info.if_less != info.if_greater) return InvalidArgument("lists compare only with = and !=");
    ARROW_ASSIGN_OR_RAISE(NodePtr equal, ListsEqual(std::move(sides)));
    return comparison == kEqual ? equal : Not(equal);
  }
  if (sides[1]->value && !sides[1]->is_null()) {
    const Cells constant(sides[1]->value);
    if (family == Family::kText && info.if_less == info.if_greater) {
      ARROW_ASSIGN_OR_RAISE(NodePtr equal, EqualsText(sides[0], constant.Text(0)));
      return comparison == kEqual ? equal : Not(equal);
    }
    if (family == Family::kFloat && !std::isnan(constant.Real(0))) {
      return CompareFloatsWith(comparison, sides[0], constant.Real(0));
    }
  }
  if (family == Family::kFloat && matching != Matching::kPoints) {
    return Map(
        arrow::boolean(), std::move(sides),
        [&info](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
          const int order = CompareCells(in[0], row, in[1], row);
          out.Boolean(order < 0 ? info.if_less : order > 0 ? info.if_greater : info.if_equal);
        });
  }
  if (sides[0]->type->id() == arrow::Type::HALF_FLOAT) {
    for (NodePtr& side : sides) {
      ARROW_ASSIGN_OR_RAISE(side, Cast(side, arrow::float32()));
    }
  }
  return ApplyArrow(arrow::boolean(), info.kernel, std::move(sides));
}

/// Converts `nodes[0]` to the type that it shares with all others, unless it meets them exactly.
Status ConvertSubject(Nodes& nodes, Matching matching) {
  NodePtr& subject = nodes[0];
  TypePtr type = subject->type;
  for (size_t i = 1; i < nodes.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(nodes[i], TextAsTime(nodes[i], subject->type));
    if (matching != Matching::kPoints && !PositionOf(*nodes[i], *subject, matching)) {
      ARROW_ASSIGN_OR_RAISE(type, CommonType(type, nodes[i]->type));
    }
  }
  ARROW_ASSIGN_OR_RAISE(subject, Cast(subject, type));
  return Status::OK();
}

/// Whether Lance finds 0.0 in `(-0.0, ...)`, or a NaN in a list with another NaN, depends on the
/// length of the list when that item is not a constant. Such a row is refused.
Result<NodePtr> EqualsComputedItem(const NodePtr& subject, const NodePtr& item) {
  ARROW_ASSIGN_OR_RAISE(Nodes sides, Unify({subject, item}));
  const auto equals = [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
    const bool equal = CompareCells(in[0], row, in[1], row) == 0;
    if (!equal || CompareStrictly(in[0], row, in[1], row) == 0) return out.Boolean(equal);
    out.Fail("IN met zeros or NaNs of both signs; write it with = and OR");
  };
  return Map(arrow::boolean(), std::move(sides), equals, {.fallible = true});
}

/// The constant items of an IN list, as values of the subject's type.
class ValueSet {
 public:
  /// Returns false if `item` has to be compared on its own.
  bool Add(const NodePtr& item, const Node& subject, Matching matching) {
    if (!item->value || item->is_null()) return false;
    const Cells cell(item->value);
    const Family family = subject.family();
    if ((family == Family::kText || family == Family::kBytes) && cell.family() == family) {
      texts_.insert(cell.Text(0));
      owners_.push_back(item->value);
    } else if (family == Family::kFloat && IsNumeric(cell.family())) {
      const double rounded = RoundTo(subject.type, cell.Real(0));
      if (rounded != cell.Real(0) || std::abs(rounded) >= 0x1p53) {
        if (cell.family() == Family::kInteger || !item->type->Equals(subject.type)) return false;
      }
      numbers_.insert(KeyOf(rounded));
    } else {
      const std::optional<Position> position = PositionOf(*item, subject, matching);
      if (!position || subject.type->byte_width() > sizeof(uint64_t)) return false;
      if (position->exact && RangeOf(subject.type).Holds(position->floor)) {
        numbers_.insert(static_cast<uint64_t>(position->floor));
      }
    }
    return true;
  }

  bool Has(const Cells& cells, int64_t i) const {
    if (cells.family() == Family::kText || cells.family() == Family::kBytes) {
      return texts_.contains(cells.Text(i));
    }
    if (cells.family() == Family::kFloat) return numbers_.contains(KeyOf(cells.Real(i)));
    return numbers_.contains(static_cast<uint64_t>(cells.Integer(i)));
  }

 private:
  /// Adding zero turns -0.0 into 0.0.
  static uint64_t KeyOf(double value) {
    return std::isnan(value) ? UINT64_MAX : std::bit_cast<uint64_t>(value + 0.0);
  }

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

Result<NodePtr> WidenToMeet(NodePtr node, const Node& other) {
  if (node->family() != Family::kFloat || other.family() != Family::kInteger || other.value ||
      other.type->byte_width() < node->type->byte_width()) {
    return node;
  }
  return Cast(std::move(node), other.type->byte_width() <= 2 ? arrow::float32() : arrow::float64());
}

Result<NodePtr> Compare(Comparison comparison, NodePtr left, NodePtr right, Matching matching) {
  if (left->value && !right->value) return Compare(Mirror(comparison), right, left, matching);
  ARROW_ASSIGN_OR_RAISE(right, TextAsTime(right, left->type));
  if (!left->value) {
    if (const std::optional<Position> position = PositionOf(*right, *left, matching)) {
      return CompareWithPosition(comparison, std::move(left), *position);
    }
  }
  if (matching == Matching::kPoints) {
    ARROW_ASSIGN_OR_RAISE(left, WidenToMeet(left, *right));
    ARROW_ASSIGN_OR_RAISE(right, WidenToMeet(right, *left));
  }
  ARROW_ASSIGN_OR_RAISE(Nodes sides, Unify({std::move(left), std::move(right)}));
  return CompareAlike(comparison, std::move(sides), matching);
}

Result<NodePtr> Between(NodePtr subject, NodePtr low, NodePtr high, Matching matching) {
  Nodes nodes = {std::move(subject), std::move(low), std::move(high)};
  // A time meets each bound by itself.
  if (!IsTemporal(nodes[0]->family())) ARROW_RETURN_NOT_OK(ConvertSubject(nodes, matching));
  nodes[0] = Shared(nodes[0]);
  ARROW_ASSIGN_OR_RAISE(NodePtr above, Compare(kGreaterEqual, nodes[0], nodes[1], matching));
  ARROW_ASSIGN_OR_RAISE(NodePtr below, Compare(kLessEqual, nodes[0], nodes[2], matching));
  return And({std::move(above), std::move(below)});
}

Result<NodePtr> In(NodePtr subject, Nodes items, Matching matching) {
  items.insert(items.begin(), std::move(subject));
  ARROW_RETURN_NOT_OK(ConvertSubject(items, matching));
  subject = Shared(items[0]);
  const bool may_differ =
      items.size() > 2 && subject->family() == Family::kFloat && matching != Matching::kPoints;
  const bool hashed = items.size() - 1 > kMaxItemsToScan;
  const auto set = std::make_shared<ValueSet>();
  Nodes tests;
  for (size_t i = 1; i < items.size(); ++i) {
    if (hashed && set->Add(items[i], *subject, matching)) continue;
    ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), may_differ && !items[i]->value
                                                    ? EqualsComputedItem(subject, items[i])
                                                    : Compare(kEqual, subject, items[i], matching));
  }
  if (tests.size() + 1 < items.size()) {
    const auto look_up = [set](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
      out.Boolean(set->Has(in[0], row));
    };
    ARROW_ASSIGN_OR_RAISE(NodePtr found, Map(arrow::boolean(), {subject}, look_up));
    tests.insert(tests.begin(), std::move(found));
  }
  return Or(std::move(tests));
}

Result<NodePtr> Identical(NodePtr left, NodePtr right) {
  if (left->family() != Family::kFloat) return Compare(kEqual, left, right, Matching::kCommonType);
  return Map(arrow::boolean(), {std::move(left), std::move(right)},
             [](const std::vector<Cells>& in, int64_t row, CellWriter& out) {
               out.Boolean(CompareStrictly(in[0], row, in[1], row) == 0);
             });
}

Result<NodePtr> IsDistinct(NodePtr left, NodePtr right, Matching matching) {
  left = Shared(left);
  right = Shared(right);
  ARROW_ASSIGN_OR_RAISE(NodePtr differ, Compare(kNotEqual, left, right, matching));
  ARROW_ASSIGN_OR_RAISE(left, IsNull(left));
  ARROW_ASSIGN_OR_RAISE(right, IsNull(right));
  ARROW_ASSIGN_OR_RAISE(NodePtr one_null, ApplyArrow(arrow::boolean(), "xor", {left, right}));
  return Coalesce({std::move(differ), std::move(one_null)});
}

}  // namespace lance_nd::sql
