#include "maintenance/row_sources.h"

#include <algorithm>
#include <filesystem>

#include "model/numbers.h"
#include "nd/layout.h"

namespace lance_nd::maintenance {
namespace {

std::optional<Fingerprint> FingerprintOf(std::string_view file, std::string_view uri,
                                         std::optional<int64_t> mtime,
                                         std::optional<int64_t> size) {
  if ((file.empty() && uri.empty()) || !mtime || !size) return std::nullopt;
  const std::array<int64_t, 2> state = {*mtime, *size};
  const uint64_t seed = Checksum({reinterpret_cast<const uint8_t*>(state.data()), sizeof(state)});
  if (!uri.empty()) return Checksum(AsBytes(uri), seed);
  return Checksum(AsBytes(std::filesystem::path(file).lexically_normal().native()), seed);
}

// A global attribute of some rows, with its siblings.
class AttributeColumn {
 public:
  static Result<AttributeColumn> Read(const table::Snapshot& snapshot,
                                      table::FragmentReader& fragment, RangeSpan rows,
                                      std::string_view name, OnDamage on_damage) {
    AttributeColumn column;
    const file::Field* attributes = snapshot.FindColumn(nd::kGlobalAttrs);
    if (rows.empty() || attributes == nullptr) return column;
    for (const file::Field& attribute : attributes->children) {
      if (nd::LogicalName(attribute) != name || !fragment.Has(attribute)) continue;
      const auto field = fragment.OpenField({attributes, &attribute});
      auto values = field.ok() ? field->Read(rows) : field.status();
      if (!values.ok() && on_damage == OnDamage::kLeaveEmpty) continue;
      ARROW_ASSIGN_OR_RAISE(column.fields_.emplace_back(), std::move(values));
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
    std::optional<int64_t> integer;
    for (const auto& values : fields_) {
      if (!arrow::is_integer(values->type_id()) || values->IsNull(row)) continue;
      model::VisitNumbers(*values,
                          [&](const auto& at) { integer = static_cast<int64_t>(at(row)); });
    }
    return integer;
  }

 private:
  arrow::ArrayVector fields_;
};

struct Columns {
  AttributeColumn file, uri, mtime, size;

  // Paths take longest to decode, so the second is left out where it adds nothing.
  static Result<Columns> Read(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                              RangeSpan rows, bool needs_file, OnDamage on_damage) {
    const auto read = [&](std::string_view name, AttributeColumn& column) {
      return AttributeColumn::Read(snapshot, fragment, rows, name, on_damage).Value(&column);
    };
    Columns all;
    ARROW_RETURN_NOT_OK(read(kSourceUri, all.uri));
    ARROW_RETURN_NOT_OK(read(kSourceMtime, all.mtime));
    ARROW_RETURN_NOT_OK(read(kSourceSize, all.size));
    if (needs_file || !all.uri.HasEveryRow()) ARROW_RETURN_NOT_OK(read(kSourceFile, all.file));
    return all;
  }
};

}  // namespace

std::optional<Fingerprint> Source::fingerprint() const {
  return FingerprintOf(file, uri, mtime, size);
}

Result<std::vector<Source>> ReadSources(const table::Snapshot& snapshot,
                                        table::FragmentReader& fragment, RangeSpan rows) {
  ARROW_ASSIGN_OR_RAISE(const Columns all,
                        Columns::Read(snapshot, fragment, rows, true, OnDamage::kFail));
  std::vector<Source> sources(Count(rows));
  for (int64_t row = 0; row < std::ssize(sources); ++row) {
    sources[row] = {std::string(all.file.Text(row)), std::string(all.uri.Text(row)),
                    all.mtime.Integer(row), all.size.Integer(row)};
  }
  return sources;
}

Result<SourceList> SourceList::Read(const table::Snapshot& snapshot,
                                    table::FragmentReader& fragment, RangeSpan rows,
                                    Names with_names, OnDamage on_damage) {
  ARROW_ASSIGN_OR_RAISE(const Columns all, Columns::Read(snapshot, fragment, rows,
                                                         with_names == Names::kWith, on_damage));
  SourceList list;
  for (int64_t row = 0, count = Count(rows); row < count; ++row) {
    const std::string_view file = all.file.Text(row);
    const std::string_view uri = all.uri.Text(row);
    const auto fingerprint =
        FingerprintOf(file, uri, all.mtime.Integer(row), all.size.Integer(row));
    if (fingerprint) list.fingerprints.push_back(*fingerprint);
    const std::string_view name = file.empty() ? uri : file;
    if (with_names == Names::kWith && !name.empty()) list.names.emplace_back(name);
  }
  return list;
}

void SourceList::Add(SourceList more) {
  std::ranges::move(more.names, std::back_inserter(names));
  fingerprints.insert(fingerprints.end(), more.fingerprints.begin(), more.fingerprints.end());
}

}  // namespace lance_nd::maintenance
