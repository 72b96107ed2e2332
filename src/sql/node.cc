#include "sql/node.h"

#include <algorithm>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/compute/exec.h>

#include "sql/limits.h"
#include "sql/source.h"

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
            .fallible = inner->fallible,
            .costly = inner->costly};
  node.operands.push_back(std::move(inner));
  return std::make_shared<Node>(std::move(node));
}

}  // namespace

Result<Datum> Node::Evaluate(const Batch& batch) const {
  if (value != nullptr) return Datum(value);
  return evaluate ? evaluate(*this, batch) : batch.known->at(this);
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

NodePtr Input(TypePtr type, ColumnPath column) {
  return std::make_shared<Node>(Node{.type = std::move(type), .column = std::move(column)});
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

NodePtr Located(NodePtr node, std::shared_ptr<const std::string> source, size_t offset) {
  if (!node->fallible) return node;
  return Wrap(std::move(node),
              [source = std::move(source), offset](const Node& self, const Batch& batch) {
                Result<Datum> result = self.operands[0]->Evaluate(batch);
                if (!result.ok()) result = Locate(result.status(), *source, offset);
                return result;
              });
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
                      const std::vector<Datum>& arguments, const Batch& batch) {
    const std::vector<Cells> cells(arguments.begin(), arguments.end());
    const Cells wanted(batch.wanted);
    CellWriter out(type);
    for (int64_t row = 0; row < batch.length && !out.failed(); ++row) {
      const auto is_null = [row](const Cells& operand) { return operand.IsNull(row); };
      if (!IsTrue(wanted, row) || (!options.sees_nulls && std::ranges::any_of(cells, is_null))) {
        out.Null();
      } else {
        function(cells, row, out);
      }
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
