#include "sql/evaluation/node.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/compute/exec.h>

#include "sql/limits.h"
#include "sql/syntax/source.h"

namespace lance_nd::sql {
namespace {

Result<NodePtr> FirstCell(const Datum& datum) {
  if (datum.is_scalar()) return Constant(datum.scalar());
  ARROW_ASSIGN_OR_RAISE(auto scalar, datum.make_array()->GetScalar(0));
  return Constant(std::move(scalar));
}

std::shared_ptr<Node> Wrap(NodePtr inner, decltype(Node::evaluate) evaluate) {
  Node node{.type = inner->type,
            .evaluate = std::move(evaluate),
            .is_trimmed = inner->is_trimmed,
            .fallible = inner->fallible,
            .costly = inner->costly};
  node.operands.push_back(std::move(inner));
  return std::make_shared<Node>(std::move(node));
}

/// How many cells after `row` are like it in all operands, and are wanted as it is.
int64_t CountRepeats(Views operands, const DatumView& wanted, int64_t row, int64_t length) {
  // In windows that grow, so that a constant operand is not searched to its end for each cell.
  for (int64_t last = row, window = 2;; window *= 4) {
    const int64_t limit = std::min(last + window, length);
    int64_t end = limit;
    for (size_t i = 0; i < operands.size() && end > last + 1; ++i)
      end = operands[i].EndOfRun(last, end);
    if (end > last + 1) end = wanted.EndOfRun(last, end);
    last = end - 1;
    if (end < limit || end == length) return last - row;
  }
}

}  // namespace

int64_t Batch::RowOf(int64_t position) const {
  if (segments == nullptr) return position;
  return std::prev(std::ranges::upper_bound(*segments, position, {}, &Segment::start))->row;
}

Result<Ranges> Batch::WantedRows() const {
  Ranges rows;
  if (segments != nullptr && wanted.is_scalar() && IsTrue(DatumView(wanted), 0)) {
    for (const Segment& segment : *segments) Extend(rows, {segment.row, segment.row + 1});
    return rows;
  }
  ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(wanted, length));
  if (segments == nullptr) return model::TruePositions(*mask);
  for (const auto& [row, start, count] : *segments) {
    const arrow::BooleanArray own(mask->data()->Slice(start, count));
    if (own.true_count() > 0) Extend(rows, {row, row + 1});
  }
  return rows;
}

Result<Datum> Node::Evaluate(const Batch& batch) const {
  if (value != nullptr) return Datum(value);
  if (evaluate) return evaluate(*this, batch);
  NodeValues& known = *batch.known;
  if (known.fetch && !known.contains(this)) {
    ARROW_ASSIGN_OR_RAISE(Datum fetched, known.fetch(*this));
    known.emplace(this, std::move(fetched));
  }
  return known.at(this);
}

Status Holding::Add(const Node& node, const Datum& value) {
  if (!node.evaluate || node.shared) return Status::OK();
  const int64_t bytes = BytesOfCells(value);
  own_bytes_ += bytes;
  held_bytes_ += bytes;
  if (held_bytes_ <= kMaxHeldBytes) return Status::OK();
  return InvalidArgument("the predicate needs more than {} GiB of computed values at one time",
                         kMaxHeldBytes >> 30U);
}

Result<NodePtr> Finish(Node node) {
  bool constant = true;
  for (const NodePtr& operand : node.operands) {
    constant &= operand->value != nullptr;
    node.fallible |= operand->fallible;
    node.costly |= operand->costly;
  }
  if (!constant) return std::make_shared<const Node>(std::move(node));
  NodeValues known;
  ARROW_ASSIGN_OR_RAISE(const Datum result, node.Evaluate({1, &known}));
  return FirstCell(result);
}

NodePtr Constant(std::shared_ptr<arrow::Scalar> value) {
  auto node = std::make_shared<Node>();
  node->type = value->type;
  node->value = std::move(value);
  return node;
}

NodePtr BooleanConstant(bool value) { return Constant(Datum(value).scalar()); }

NodePtr NullConstant(const TypePtr& type) { return Constant(arrow::MakeNullScalar(type)); }

Result<NodePtr> Constant(CellWriter cell) {
  ARROW_ASSIGN_OR_RAISE(const Datum array, cell.Finish());
  return FirstCell(array);
}

NodePtr Input(TypePtr type, bool is_trimmed) {
  return std::make_shared<Node>(Node{.type = std::move(type), .is_trimmed = is_trimmed});
}

NodePtr WholeList(NodePtr input, size_t subject) {
  Node node{.type = input->type, .is_trimmed = input->is_trimmed, .shared = true};
  node.operands = {std::move(input)};
  node.evaluate = [subject](const Node& self, const Batch& batch) -> Result<Datum> {
    const auto& lazy = batch.evaluation->lazy_values();
    const auto found = lazy.find(subject);
    if (found == lazy.end() || !IsTrue(DatumView(batch.wanted), 0))
      return self.operands[0]->Evaluate(batch);
    ARROW_ASSIGN_OR_RAISE(auto items, found->second.read({0, found->second.length}));
    ARROW_ASSIGN_OR_RAISE(const auto list, arrow::MakeArrayFromScalar(arrow::ListScalar(items), 1));
    return Datum(list);
  };
  return std::make_shared<const Node>(std::move(node));
}

NodePtr Typed(const NodePtr& constant) {
  const auto typed = std::make_shared<Node>(*constant);
  typed->is_typed = true;
  return typed;
}

NodePtr Shared(NodePtr node) {
  if (!node->evaluate || node->shared) return node;
  const auto evaluate = [](const Node& self, const Batch& batch) -> Result<Datum> {
    const auto found = batch.known->find(&self);
    if (found != batch.known->end()) return found->second;
    ARROW_ASSIGN_OR_RAISE(Datum result, self.operands[0]->Evaluate(batch));
    Holding holding(batch);
    ARROW_RETURN_NOT_OK(holding.Add(*self.operands[0], result));
    holding.Keep();
    return (*batch.known)[&self] = std::move(result);
  };
  const std::shared_ptr<Node> once = Wrap(std::move(node), evaluate);
  once->shared = true;
  return once;
}

NodePtr Located(NodePtr node, Site site) {
  if (!node->fallible) return node;
  return Wrap(std::move(node), [site = std::move(site)](const Node& self, Batch batch) {
    batch.site = &site;
    Result<Datum> result = self.operands[0]->Evaluate(batch);
    if (!result.ok()) result = site.Locate(result.status());
    return result;
  });
}

NodePtr Noting(NodePtr node, std::vector<Note> notes) {
  const bool refuses = notes[0].kind == Note::Kind::kRefused;
  const std::shared_ptr<Node> noting = Wrap(
      std::move(node),
      [notes = std::move(notes), refuses](const Node& self, const Batch& batch) -> Result<Datum> {
        if (batch.evaluation != nullptr && (refuses || batch.evaluation->takes_notes())) {
          ARROW_ASSIGN_OR_RAISE(const Ranges rows, batch.WantedRows());
          for (const Note& note : notes) ARROW_RETURN_NOT_OK(batch.evaluation->Add(note, rows));
        }
        return self.operands[0]->Evaluate(batch);
      });
  noting->fallible = true;
  return noting;
}

Result<NodePtr> Apply(TypePtr type, Nodes operands, Kernel kernel, bool fallible) {
  auto evaluate = [kernel = std::move(kernel)](const Node& self,
                                               const Batch& batch) -> Result<Datum> {
    std::vector<Datum> arguments(self.operands.size());
    Holding holding(batch);
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (i > 0) ARROW_RETURN_NOT_OK(holding.Add(*self.operands[i - 1], arguments[i - 1]));
      ARROW_ASSIGN_OR_RAISE(arguments[i], self.operands[i]->Evaluate(batch));
    }
    return kernel(arguments, batch);
  };
  return Finish({.type = std::move(type),
                 .evaluate = std::move(evaluate),
                 .operands = std::move(operands),
                 .fallible = fallible});
}

Result<NodePtr> ApplyArrow(TypePtr type, std::string function, Nodes operands,
                           std::shared_ptr<const arrow::compute::FunctionOptions> options) {
  return Apply(std::move(type), std::move(operands),
               [function = std::move(function), options = std::move(options)](
                   const std::vector<Datum>& arguments, const Batch&) {
                 return CallArrow(function, arguments, options.get());
               });
}

Result<NodePtr> Map(TypePtr type, Nodes operands, CellFunction function, MapOptions options) {
  Kernel kernel = [type, function = std::move(function), options](
                      const std::vector<Datum>& arguments, const Batch& batch) -> Result<Datum> {
    constexpr int64_t kBetweenPolls = 256;
    const std::vector<DatumView> cells(arguments.begin(), arguments.end());
    const DatumView wanted(batch.wanted);
    CellWriter out(type);
    int64_t refused_row = -1;
    for (int64_t row = 0, steps = 0; row < batch.length && !out.failed(); ++row) {
      if (steps++ % kBetweenPolls == 0) ARROW_RETURN_NOT_OK(batch.Poll());
      const auto is_null = [row](const DatumView& operand) { return operand.IsNull(row); };
      if (!IsTrue(wanted, row) || (!options.sees_nulls && std::ranges::any_of(cells, is_null))) {
        out.Null();
      } else {
        function(cells, row, out);
      }
      // The time and place of a profile repeat at each of its points.
      if (batch.segments != nullptr && !out.has_refusal()) {
        const int64_t repeats = CountRepeats(cells, wanted, row, batch.length);
        out.RepeatLast(repeats);
        row += repeats;
      }
      if (!out.has_refusal() || batch.evaluation == nullptr) continue;
      const Note note{.site = batch.site != nullptr ? *batch.site : Site(),
                      .text = out.TakeRefusal()};
      if (batch.RowOf(row) == refused_row) continue;
      refused_row = batch.RowOf(row);
      ARROW_RETURN_NOT_OK(batch.evaluation->Add(note, Ranges{{refused_row, refused_row + 1}}));
    }
    return out.Finish();
  };
  return Apply(std::move(type), std::move(operands), std::move(kernel), options.fallible);
}

Result<std::shared_ptr<arrow::Array>> ToArray(const Datum& datum, int64_t length) {
  if (datum.is_scalar()) return arrow::MakeArrayFromScalar(*datum.scalar(), length);
  return datum.make_array();
}

}  // namespace lance_nd::sql
