#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "lance_nd/writer.h"
#include "nd/layout.h"
#include "nd/merge.h"

namespace lance_nd {
namespace {

// Changes the router's schema, and says whether there was anything to change.
using Alteration = std::function<Result<bool>(const table::Snapshot& latest,
                                              const table::NewFiles& files, nd::Router& router)>;

Status Alter(Table& table, const arrow::StopToken& stop, const Alteration& alter) {
  ARROW_ASSIGN_OR_RAISE(const auto base, nd::SnapshotToChange(table));
  table::NewFiles files(base->environment());
  const auto propose =
      [&](const table::SnapshotPointer& latest) -> Result<std::optional<table::Proposal>> {
    ARROW_RETURN_NOT_OK(nd::CheckLayout(*latest));
    nd::Merge merge(*latest, files, {}, stop);
    ARROW_ASSIGN_OR_RAISE(const bool changed, alter(*latest, files, merge.router()));
    if (!changed) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, merge.Finish());
    proposal.manifest.operation = table::Operation::kAlter;
    return proposal;
  };
  ARROW_ASSIGN_OR_RAISE(auto committed, table::Commit(base->environment(), files,
                                                      {.base = base, .stop = stop}, propose));
  table = Table(std::move(committed));
  return Status::OK();
}

Status CheckHolds(const table::Snapshot& latest, const table::NewFiles& files,
                  const nd::Router& router, const nd::Home& home, const nd::TypePointer& to,
                  std::string_view variable) {
  bool is_safe = nd::IsSafeCast(*home.type, *to);
  if (is_safe && !nd::IsExactCast(*home.type, *to)) {
    ARROW_ASSIGN_OR_RAISE(is_safe, nd::BaseValuesFit(latest, files, router, home, to));
  }
  if (is_safe) return Status::OK();
  return InvalidArgument("cannot widen '{}' from {} to {}, which does not hold all its values",
                         variable, home.type->ToString(), to->ToString());
}

}  // namespace

Status Widen(Table& table, std::string_view variable, const std::shared_ptr<arrow::DataType>& to,
             const arrow::StopToken& stop) {
  return Alter(table, stop,
               [&](const table::Snapshot& latest, const table::NewFiles& files,
                   nd::Router& router) -> Result<bool> {
                 ARROW_ASSIGN_OR_RAISE(const auto homes,
                                       router.FindVariable(std::string(variable)));
                 if (homes.empty())
                   return InvalidArgument("{} has no variable '{}'", table.uri(), variable);
                 std::vector<nd::Home*> numbers = homes;
                 std::erase_if(numbers, [](const nd::Home* home) {
                   return home->raw || !arrow::is_numeric(nd::ItemType(home->type)->id());
                 });
                 if (numbers.empty()) numbers = {homes.front()};
                 bool is_changed = false;
                 for (nd::Home* home : numbers) {
                   if (home->type->Equals(to)) continue;
                   ARROW_RETURN_NOT_OK(CheckHolds(latest, files, router, *home, to, variable));
                   ARROW_RETURN_NOT_OK(router.Retype(*home, to));
                   is_changed = true;
                 }
                 return is_changed;
               });
}

Status AddStats(Table& table, const arrow::StopToken& stop) {
  return Alter(table, stop,
               [](const table::Snapshot& latest, const table::NewFiles&,
                  nd::Router& router) -> Result<bool> {
                 if (nd::HasStats(latest.schema())) return false;
                 ARROW_RETURN_NOT_OK(router.EnableStats());
                 return true;
               });
}

}  // namespace lance_nd
