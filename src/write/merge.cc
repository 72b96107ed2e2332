#include "write/merge.h"

#include <algorithm>
#include <unordered_set>

#include <arrow/type.h>

#include "model/columns.h"
#include "table/features.h"

namespace lance_nd::write {
namespace {

using file::Field;
using table::FieldPath;
using table::Fragment;

void DropUnusedFiles(const file::Schema& schema, std::vector<Fragment>& fragments) {
  std::unordered_set<int32_t> ids;
  file::ForEachField(schema.fields, [&](const Field& field) { ids.insert(field.id); });
  for (Fragment& fragment : fragments) {
    fragment.DropBounds([&](int32_t id) { return !ids.contains(id); });
    const auto is_unused = [&](const table::DataFile& file) {
      return std::ranges::none_of(file.fields, [&](int32_t id) { return ids.contains(id); });
    };
    // A fragment without any file would not open.
    if (std::ranges::all_of(fragment.files, is_unused)) continue;
    std::erase_if(fragment.files, is_unused);
  }
}

// The ids of the fields that must become nullable. Lance cannot read a fragment that has a variable
// but no leaf of its non-nullable `attrs`.
std::unordered_set<int32_t> FindTooStrict(const table::Snapshot& base, size_t first_new_fragment,
                                          std::span<const Fragment> fragments,
                                          const file::Schema& schema) {
  std::unordered_set<int32_t> too_strict;
  std::unordered_map<int32_t, const Field*> attrs_by_variable;
  bool old_fragments_matter = false;
  for (const Field& column : schema.fields) {
    // Our rows may lack any column or global attribute, such as one that Lance has added.
    if (first_new_fragment < fragments.size() && !column.nullable) too_strict.insert(column.id);
    if (column.name == model::kGlobalAttrs) {
      for (const Field& attribute : column.children) {
        if (!attribute.nullable) too_strict.insert(attribute.id);
      }
    }
    const Field* attrs =
        model::IsVariable(column) ? model::FindChild(column, model::kAttrs) : nullptr;
    if (attrs == nullptr || attrs->nullable) continue;
    attrs_by_variable.emplace(model::FindChild(column, model::kDimSizes)->children[0].id, attrs);
    const Field* before = base.FindColumn(column.name);
    old_fragments_matter |=
        before != nullptr && model::FindChild(*before, model::kAttrs) == nullptr;
  }
  for (const Fragment& fragment :
       fragments.subspan(old_fragments_matter ? 0 : first_new_fragment)) {
    const table::FragmentReader reader(base.store(), fragment);
    for (const table::DataFile& file : fragment.files) {
      for (const int32_t id : file.fields) {
        const auto found = attrs_by_variable.find(id);
        if (found != attrs_by_variable.end() && !reader.Has(*found->second)) {
          too_strict.insert(found->second->id);
        }
      }
    }
  }
  return too_strict;
}

void Loosen(const table::Snapshot& base, size_t first_new_fragment, table::Manifest& next) {
  const auto ids = FindTooStrict(base, first_new_fragment, next.fragments, *next.schema);
  if (ids.empty()) return;
  auto loosened = std::make_shared<file::Schema>(*next.schema);
  file::ForEachField(loosened->fields,
                     [&](Field& field) { field.nullable |= ids.contains(field.id); });
  next.schema = std::move(loosened);
}

}  // namespace

void MapLeaves(const Field& from, const Field& to, IdMap& ids) {
  if (from.is_leaf()) ids.emplace(from.id, to.id);
  for (size_t i = 0; i < std::min(from.children.size(), to.children.size()); ++i) {
    MapLeaves(from.children[i], to.children[i], ids);
  }
}

table::DataFile Renumbered(const table::DataFile& written, const IdMap& ids) {
  table::DataFile file = written;
  file.fields.clear();
  file.columns.clear();
  for (size_t i = 0; i < written.fields.size(); ++i) {
    const auto found = ids.find(written.fields[i]);
    if (found == ids.end()) continue;
    file.fields.push_back(found->second);
    file.columns.push_back(written.columns[i]);
  }
  return file;
}

void KeepReadable(const table::Snapshot& base, table::Manifest& next) {
  DropUnusedFiles(*next.schema, next.fragments);
  Loosen(base, 0, next);
}

FieldPath FindInBase(const table::Snapshot& base, const FieldPath& path) {
  FieldPath found;
  for (const Field* field : path) {
    found.push_back(found.empty() ? base.FindColumn(field->name)
                                  : model::FindChild(*found.back(), field->name));
    if (found.back() == nullptr) return {};
  }
  return found;
}

Result<bool> BaseValuesFit(const table::Snapshot& base, const table::NewFiles& files,
                           const Router& router, const Destination& destination,
                           const TypePointer& to) {
  const FieldPath path = FindInBase(base, router.PathOf(destination));
  if (path.empty()) return true;
  for (const Fragment& fragment : base.manifest().fragments) {
    ARROW_ASSIGN_OR_RAISE(const bool fits, StoredValuesFit(files, fragment, path, to));
    if (!fits) return false;
  }
  return true;
}

Merge::Merge(const table::Snapshot& base, table::NewFiles& files, Router::Settings settings,
             arrow::StopToken stop)
    : base_(base),
      files_(files),
      convert_options_{
          table::FileMinorVersion(base.manifest()),
          settings.casting == Casting::kSameKind ? Rounding::kAllow : Rounding::kRefuse,
          std::move(stop)},
      router_(base.manifest().schema, base.manifest().NextFieldId(), std::move(settings),
              [this](const Destination& destination, const TypePointer& to) {
                return StoredFits(destination, to);
              }) {}

Result<bool> Merge::StoredFits(const Destination& destination, const TypePointer& to) const {
  for (const Addition& addition : additions_) {
    for (const Placement& placement : addition.placements) {
      if (placement.destination != &destination) continue;
      ARROW_ASSIGN_OR_RAISE(
          const bool fits, StoredValuesFit(files_, addition.added->fragment, placement.source, to));
      if (!fits) return false;
    }
  }
  return BaseValuesFit(base_, files_, router_, destination, to);
}

Status Merge::Add(const NewFragment& added) {
  Addition& addition = additions_.emplace_back(Addition{&added});
  for (const Field& column : added.schema.fields) {
    if (column.name == model::kGlobalAttrs) {
      ARROW_RETURN_NOT_OK(PlaceAttrs(addition, router_.GlobalAttrs(), {&column}));
    } else if (column.name == model::kMemoryColumn || column.name == model::kPlainColumn ||
               column.name == model::kStampColumn) {
      router_.HiddenColumn(column);
    } else if (model::IsVariable(column)) {
      ARROW_RETURN_NOT_OK(
          Place(addition, nullptr, {&column, model::FindChild(column, model::kValues)}));
      if (model::IsWidened(column)) router_.MarkWidened(*addition.placements.back().destination);
      if (const Field* attrs = model::FindChild(column, model::kAttrs)) {
        ARROW_RETURN_NOT_OK(
            PlaceAttrs(addition, *addition.placements.back().destination, {&column, attrs}));
      }
    }
  }
  router_.Checkpoint();
  std::unordered_set<const Destination*> taken;
  for (const Placement& placement : addition.placements) {
    if (taken.insert(placement.destination).second) continue;
    return Error(ErrorKind::kCommitConflict,
                 "the types of '{}' were changed meanwhile; nothing has changed, try again",
                 model::LogicalName(*placement.source.front()));
  }
  return Status::OK();
}

Status Merge::PlaceAttrs(Addition& addition, Destination& owner, const FieldPath& attrs) {
  for (const Field& attribute : attrs.back()->children) {
    FieldPath path = attrs;
    path.push_back(&attribute);
    ARROW_RETURN_NOT_OK(Place(addition, &owner, std::move(path)));
  }
  return Status::OK();
}

Status Merge::Place(Addition& addition, Destination* owner, FieldPath path) {
  const Field& column = *path.front();
  ARROW_ASSIGN_OR_RAISE(const auto field,
                        file::ToArrow(owner ? *path.back() : model::ValueField(column)));
  const Router::Fits fits = [&](const TypePointer& to) {
    return StoredValuesFit(files_, addition.added->fragment, path, to);
  };
  ARROW_ASSIGN_OR_RAISE(
      Destination* const destination,
      owner ? router_.RouteAttribute(*owner, model::LogicalName(*path.back()), field->type(), fits)
            : router_.RouteVariable(model::LogicalName(column), model::HoldsRawValues(column),
                                    field->type(), fits));
  addition.placements.push_back({std::move(path), destination});
  return Status::OK();
}

Conversion Merge::ConversionTo(const Destination& destination, const FieldPath& source) const {
  return {ToLeaf(source), ToLeaf(router_.PathOf(destination)),
          destination.owner == nullptr ? router_.StatsColumn(destination) : nullptr};
}

Status Merge::ConvertOldFragments(std::vector<Fragment>& fragments) {
  std::vector<Conversion> all;
  for (const Destination* destination : router_.changed()) {
    const FieldPath source = FindInBase(base_, router_.PathOf(*destination));
    if (!source.empty()) all.push_back(ConversionTo(*destination, source));
  }
  if (all.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(
      task::ForEachTask(files_.executor(), fragments.size(), [&](size_t index) -> Status {
        Fragment& fragment = fragments[index];
        std::vector<Conversion> own = all;
        const table::FragmentReader reader(base_.store(), fragment);
        std::erase_if(own, [&](const Conversion& one) { return !reader.Has(*one.from.back()); });
        if (own.empty()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(auto file, WriteConverted(files_, fragment, own, convert_options_));
        fragment.files.push_back(std::move(file));
        return Status::OK();
      }));
  DropUnusedFiles(router_.schema(), fragments);
  return Status::OK();
}

Fragment Merge::Renumber(const Addition& addition, std::vector<Conversion>& conversions) {
  const NewFragment& added = *addition.added;
  IdMap ids;
  bool keeps_types = true;
  std::unordered_map<std::string, const Field*> stats_by_name;
  for (const Field& column : added.schema.fields) {
    if (column.name.starts_with(model::kStatsOfPrefix)) stats_by_name.emplace(column.name, &column);
  }
  for (const auto& [source, destination] : addition.placements) {
    const FieldPath target = router_.PathOf(*destination);
    const Field* stats =
        destination->owner == nullptr ? router_.StatsColumn(*destination) : nullptr;
    const Field* own_stats =
        stats ? stats_by_name[model::StatsColumnName(source[0]->name)] : nullptr;
    const bool lacks_stats = stats != nullptr && own_stats == nullptr;
    const bool same_type = ToLeaf(source).back()->type == ToLeaf(target).back()->type;
    keeps_types &= same_type;
    if (same_type) MapLeaves(*source.back(), *target.back(), ids);
    if (!same_type || lacks_stats) {
      conversions.push_back(ConversionTo(*destination, source));
    } else if (stats != nullptr) {
      MapLeaves(*own_stats, *stats, ids);
    }
    if (destination->owner != nullptr) continue;
    for (const std::string_view name : {model::kDimNames, model::kDimSizes}) {
      MapLeaves(*model::FindChild(*source.front(), name), *model::FindChild(*target.front(), name),
                ids);
    }
  }
  for (const Field& column : added.schema.fields) {
    // The type of a converted row is in its record.
    if (column.name == model::kMemoryColumn || column.name == model::kStampColumn ||
        (column.name == model::kPlainColumn && keeps_types)) {
      MapLeaves(column, router_.HiddenColumn(column), ids);
    }
  }
  Fragment fragment = added.fragment;
  fragment.files[0] = Renumbered(added.fragment.files[0], ids);
  return fragment;
}

Status Merge::AddNewFragments(table::Manifest& next) {
  const size_t first = next.fragments.size();
  std::vector<std::vector<Conversion>> conversions(additions_.size());
  for (size_t index = 0; index < additions_.size(); ++index) {
    Fragment fragment = Renumber(additions_[index], conversions[index]);
    fragment.id = next.NewFragmentId();
    next.fragments.push_back(std::move(fragment));
  }
  return task::ForEachTask(files_.executor(), additions_.size(), [&](size_t index) {
    if (conversions[index].empty()) return Status::OK();
    return WriteConverted(files_, additions_[index].added->fragment, conversions[index],
                          convert_options_)
        .Value(&next.fragments[first + index].files.emplace_back());
  });
}

Result<table::Proposal> Merge::Finish() {
  table::Manifest next = base_.manifest();
  const size_t old_count = next.fragments.size();
  ARROW_RETURN_NOT_OK(ConvertOldFragments(next.fragments));
  ARROW_RETURN_NOT_OK(AddNewFragments(next));
  next.schema = router_.ShareSchema();
  Loosen(base_, old_count, next);
  // Rivals must see a commit that adds fields as a change of schema, or they would reuse its ids.
  const bool same_schema = next.schema == base_.manifest().schema || *next.schema == base_.schema();
  auto transaction = same_schema
                         ? table::Transaction::Append(std::span(next.fragments).subspan(old_count))
                         : table::Transaction::Merge(next);
  return table::Proposal{std::move(next), std::move(transaction)};
}

}  // namespace lance_nd::write
