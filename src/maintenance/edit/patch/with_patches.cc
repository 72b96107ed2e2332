#include <algorithm>

#include <arrow/type.h>

#include "maintenance/edit/patch/patch.h"
#include "model/columns.h"
#include "write/merge.h"

namespace lance_nd::edit {
namespace {

using file::Field;
using write::Destination;

/// Gives the new fields of a patch their places in the table.
class PatchPlacer {
 public:
  PatchPlacer(write::Router& router, const Patch& patch) : router_(router), patch_(patch) {}

  Result<table::DataFile> Place() {
    for (const Field& column : patch_.schema.fields) {
      if (column.name == model::kGlobalAttrs) {
        ARROW_RETURN_NOT_OK(PlaceAttributes(router_.GlobalAttrs(), &column));
      } else if (model::IsVariable(column)) {
        ARROW_ASSIGN_OR_RAISE(Destination* const destination, PlaceVariable(column));
        ARROW_RETURN_NOT_OK(PlaceAttributes(*destination, model::FindChild(column, model::kAttrs)));
      } else if (IsNew(column) && column.is_leaf()) {
        write::MapLeaves(column, router_.HiddenColumn(column), ids_);
      }
    }
    for (const int32_t id : patch_.file.fields) {
      if (id < patch_.first_new_id) ids_.emplace(id, id);
    }
    return write::Renumbered(patch_.file, ids_);
  }

 private:
  bool IsNew(const Field& field) const { return field.id >= patch_.first_new_id; }

  Result<Destination*> PlaceVariable(const Field& column) {
    const std::string& name = model::LogicalName(column);
    if (!IsNew(column)) {
      ARROW_ASSIGN_OR_RAISE(const auto siblings, router_.FindVariable(name));
      for (Destination* one : siblings) {
        if (router_.PathOf(*one).front()->id == column.id) return one;
      }
      return Status::UnknownError("the column of '", name, "' is gone");
    }
    ARROW_ASSIGN_OR_RAISE(const auto values, file::ToArrow(model::ValueField(column)));
    ARROW_ASSIGN_OR_RAISE(
        Destination* const destination,
        router_.RouteVariable(name, model::HoldsRawValues(column), values->type(), nullptr));
    const Field& target = *router_.PathOf(*destination).front();
    for (const std::string_view child : {model::kValues, model::kDimNames, model::kDimSizes})
      write::MapLeaves(*model::FindChild(column, child), *model::FindChild(target, child), ids_);
    const auto own_stats =
        std::ranges::find(patch_.schema.fields, model::StatsColumnName(column.name), &Field::name);
    const Field* stats = router_.StatsColumn(*destination);
    if (stats != nullptr && own_stats != patch_.schema.fields.end())
      write::MapLeaves(*own_stats, *stats, ids_);
    return destination;
  }

  Status PlaceAttributes(Destination& owner, const Field* attrs) {
    if (attrs == nullptr) return Status::OK();
    for (const Field& attribute : attrs->children) {
      if (!IsNew(attribute)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto field, file::ToArrow(attribute));
      ARROW_ASSIGN_OR_RAISE(
          const Destination* destination,
          router_.RouteAttribute(owner, model::LogicalName(attribute), field->type(), nullptr));
      write::MapLeaves(attribute, *router_.PathOf(*destination).back(), ids_);
    }
    return Status::OK();
  }

  write::Router& router_;
  const Patch& patch_;
  write::IdMap ids_;
};

}  // namespace

Result<table::Manifest> WithPatches(const table::Snapshot& latest,
                                    std::span<const Patch* const> patches) {
  table::Manifest next = latest.manifest();
  ARROW_ASSIGN_OR_RAISE(auto defaults, model::ColumnDefaults(latest.schema()));
  write::Router router(next.schema, next.NextFieldId(), {Casting::kAuto, std::move(defaults)},
                       nullptr);
  for (size_t position = 0; position < patches.size(); ++position) {
    if (patches[position] == nullptr) continue;
    ARROW_ASSIGN_OR_RAISE(table::DataFile file, PatchPlacer(router, *patches[position]).Place());
    next.fragments[position].Supersede(std::move(file));
    next.fragments[position].Forget(patches[position]->forgotten);
  }
  ARROW_RETURN_NOT_OK(router.CheckFieldCount());
  next.schema = router.ShareSchema();
  write::KeepReadable(latest, next);
  return next;
}

}  // namespace lance_nd::edit
