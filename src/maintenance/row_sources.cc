#include "maintenance/row_sources.h"

#include <algorithm>

#include "model/columns.h"
#include "model/values/numbers.h"

namespace lance_nd::maintenance {
namespace {

// A global attribute of some rows with its siblings, or a hidden column.
class AttributeColumn {
 public:
  static Result<AttributeColumn> Read(const table::Snapshot& snapshot,
                                      table::FragmentReader& fragment, RangeSpan rows,
                                      std::string_view name, OnDamage on_damage) {
    std::vector<table::FieldPath> paths;
    if (name == model::kStampColumn) {
      if (const file::Field* hidden = snapshot.FindColumn(name)) paths.push_back({hidden});
    } else if (const file::Field* attributes = snapshot.FindColumn(model::kGlobalAttrs)) {
      for (const file::Field& attribute : attributes->children) {
        if (model::LogicalName(attribute) == name) paths.push_back({attributes, &attribute});
      }
    }
    AttributeColumn column;
    for (const table::FieldPath& path : paths) {
      if (rows.empty() || !fragment.Has(*path.back())) continue;
      const auto field = fragment.OpenField(path);
      auto values = field.ok() ? field->Read(rows) : field.status();
      if (!values.ok() && on_damage == OnDamage::kLeaveEmpty) continue;
      ARROW_ASSIGN_OR_RAISE(column.fields_.emplace_back(), std::move(values));
    }
    if (column.fields_.size() == 1) {
      const arrow::ArrayData& values = *column.fields_[0]->data();
      if (arrow::is_integer(values.type->id()) && values.type->byte_width() == 8) {
        column.integers_ = values.GetValues<int64_t>(1);
        column.has_nulls_ = values.GetNullCount() > 0;
      }
    }
    return column;
  }

  bool HasEveryRow() const {
    return fields_.size() == 1 && fields_[0]->null_count() == 0 && model::TextAt(*fields_[0], 0);
  }

  std::string_view Text(int64_t row) const {
    for (const auto& values : fields_) {
      if (const auto text = model::TextAt(*values, row)) return *text;
    }
    return {};
  }

  std::optional<int64_t> Integer(int64_t row) const {
    if (integers_ == nullptr) return AnyInteger(row);
    return has_nulls_ && fields_[0]->IsNull(row) ? std::nullopt : std::optional(integers_[row]);
  }

 private:
  std::optional<int64_t> AnyInteger(int64_t row) const {
    std::optional<int64_t> integer;
    for (const auto& values : fields_) {
      if (!arrow::is_integer(values->type_id()) || values->IsNull(row)) continue;
      model::VisitNumbers(*values,
                          [&](const auto& at) { integer = static_cast<int64_t>(at(row)); });
    }
    return integer;
  }

  arrow::ArrayVector fields_;
  /// Set in the usual case: one field of 64-bit integers.
  const int64_t* integers_ = nullptr;
  bool has_nulls_ = false;
};

struct Columns {
  AttributeColumn file, uri, mtime, size, checksum, stamp;

  // Paths take longest to decode, so what a ban does not need is left out unless `needs_all`.
  static Result<Columns> Read(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                              RangeSpan rows, bool needs_all, OnDamage on_damage) {
    const auto read = [&](std::string_view name, AttributeColumn& column) {
      return AttributeColumn::Read(snapshot, fragment, rows, name, on_damage).Value(&column);
    };
    Columns all;
    ARROW_RETURN_NOT_OK(read(model::kSourceUri, all.uri));
    ARROW_RETURN_NOT_OK(read(model::kSourceSize, all.size));
    ARROW_RETURN_NOT_OK(read(model::kSourceChecksum, all.checksum));
    ARROW_RETURN_NOT_OK(read(model::kStampColumn, all.stamp));
    if (needs_all || !all.checksum.HasEveryRow())
      ARROW_RETURN_NOT_OK(read(model::kSourceMtime, all.mtime));
    if (needs_all || !all.uri.HasEveryRow())
      ARROW_RETURN_NOT_OK(read(model::kSourceFile, all.file));
    return all;
  }

  uint64_t Stamp(int64_t row) const {
    return static_cast<uint64_t>(stamp.Integer(row).value_or(0));
  }

  Ban BanOf(std::string_view path, int64_t row, model::PlaceFinder& places) const {
    const uint64_t content = model::ContentFingerprint(checksum.Text(row));
    const std::optional<int64_t> bytes = size.Integer(row);
    return {places.Of(path), content,
            content != 0 ? Stamp(row) : model::TimeFingerprint(path, mtime.Integer(row), bytes),
            static_cast<uint32_t>(bytes.value_or(0))};
  }
};

}  // namespace

Result<std::vector<model::Source>> ReadSources(const table::Snapshot& snapshot,
                                               table::FragmentReader& fragment, RangeSpan rows,
                                               OnDamage on_damage) {
  ARROW_ASSIGN_OR_RAISE(const Columns all,
                        Columns::Read(snapshot, fragment, rows, true, on_damage));
  std::vector<model::Source> sources(Count(rows));
  for (int64_t row = 0; row < std::ssize(sources); ++row) {
    sources[row] = {std::string(all.file.Text(row)),
                    std::string(all.uri.Text(row)),
                    all.mtime.Integer(row),
                    all.size.Integer(row),
                    std::string(all.checksum.Text(row)),
                    all.Stamp(row)};
  }
  return sources;
}

Result<bool> AllSourcesAre(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                           RangeSpan rows, const std::function<bool(const SourceState&)>& test) {
  ARROW_ASSIGN_OR_RAISE(Columns all,
                        Columns::Read(snapshot, fragment, rows, false, OnDamage::kFail));
  ARROW_ASSIGN_OR_RAISE(all.mtime, AttributeColumn::Read(snapshot, fragment, rows,
                                                         model::kSourceMtime, OnDamage::kFail));
  for (int64_t row = 0, count = Count(rows); row < count; ++row) {
    if (!test({all.uri.Text(row), all.mtime.Integer(row), all.size.Integer(row), all.Stamp(row),
               !all.checksum.Text(row).empty()}))
      return false;
  }
  return true;
}

Result<SourceList> SourceList::Read(const table::Snapshot& snapshot,
                                    table::FragmentReader& fragment, RangeSpan rows,
                                    Names with_names, OnDamage on_damage) {
  ARROW_ASSIGN_OR_RAISE(const Columns all, Columns::Read(snapshot, fragment, rows,
                                                         with_names == Names::kWith, on_damage));
  SourceList list;
  list.bans.reserve(Count(rows));
  model::PlaceFinder places;
  for (int64_t row = 0, count = Count(rows); row < count; ++row) {
    const std::string_view file = all.file.Text(row);
    const std::string_view uri = all.uri.Text(row);
    if (file.empty() && uri.empty()) continue;
    const Ban ban =
        uri.empty() ? all.BanOf(model::NormalPath(file), row, places) : all.BanOf(uri, row, places);
    if (ban.content != 0 || ban.state != 0) list.bans.push_back(ban);
    if (with_names == Names::kWith) list.names.emplace_back(file.empty() ? uri : file);
  }
  return list;
}

void SourceList::Add(SourceList more) {
  if (bans.empty()) bans.swap(more.bans);
  std::ranges::move(more.names, std::back_inserter(names));
  bans.insert(bans.end(), more.bans.begin(), more.bans.end());
}

}  // namespace lance_nd::maintenance
