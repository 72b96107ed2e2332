#include <arrow/type.h>

#include "lance_nd/writer.h"
#include "nd/layout.h"
#include "nd/merge.h"

namespace lance_nd {

Status Widen(Table& table, std::string_view variable, const std::shared_ptr<arrow::DataType>& to,
             const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto base, nd::SnapshotToChange(table));
  table::NewFiles files(base->environment().store);
  const auto propose =
      [&](const table::SnapshotPointer& latest) -> Result<std::optional<table::Proposal>> {
    ARROW_RETURN_NOT_OK(nd::CheckLayout(*latest));
    nd::Merge merge(*latest, files, {}, stop);
    ARROW_ASSIGN_OR_RAISE(const auto homes, merge.router().FindVariable(std::string(variable)));
    if (homes.empty()) return InvalidArgument("{} has no variable '{}'", table.uri(), variable);
    nd::Home& home = *homes.front();
    if (home.type->Equals(to)) return std::nullopt;
    bool is_safe = nd::IsSafeCast(*home.type, *to);
    if (is_safe && !nd::IsExactCast(*home.type, *to)) {
      ARROW_ASSIGN_OR_RAISE(is_safe, nd::BaseValuesFit(*latest, merge.router(), home, to));
    }
    if (!is_safe) {
      return InvalidArgument("cannot widen '{}' from {} to {}, which does not hold all its values",
                             variable, home.type->ToString(), to->ToString());
    }
    ARROW_RETURN_NOT_OK(merge.router().Retype(home, to));
    ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, merge.Finish());
    proposal.manifest.operation = table::Operation::kAlter;
    return proposal;
  };
  ARROW_ASSIGN_OR_RAISE(auto committed, table::Commit(base->environment(), files,
                                                      {.base = base, .stop = stop}, propose));
  table = Table(std::move(committed));
  return Status::OK();
}

}  // namespace lance_nd
