#include "maintenance/row_sources.h"

#include <filesystem>

#include "maintenance/values.h"
#include "nd/layout.h"

namespace lance_nd::maintenance {
namespace {

void Take(const arrow::Array& values, int64_t row, std::string& out) {
  if (const auto text = TextAt(values, row)) out = *text;
}

void Take(const arrow::Array& values, int64_t row, std::optional<int64_t>& out) {
  if (!arrow::is_integer(values.type_id())) return;
  const auto number = NumberAt(values, row);
  if (number && *number <= INT64_MAX) out = static_cast<int64_t>(*number);
}

}  // namespace

std::optional<Fingerprint> Source::fingerprint() const {
  if (name().empty() || !mtime || !size) return std::nullopt;
  const std::array<int64_t, 2> state = {*mtime, *size};
  const uint64_t seed = Checksum({reinterpret_cast<const uint8_t*>(state.data()), sizeof(state)});
  if (!uri.empty()) return Checksum(AsBytes(uri), seed);
  return Checksum(AsBytes(std::filesystem::path(file).lexically_normal().native()), seed);
}

std::vector<table::FieldPath> AttributeFields(table::FieldPath owner, std::string_view name) {
  std::vector<table::FieldPath> paths;
  if (owner.back() == nullptr) return paths;
  for (const file::Field& attribute : owner.back()->children) {
    if (nd::LogicalName(attribute) == name) paths.emplace_back(owner).push_back(&attribute);
  }
  return paths;
}

std::vector<table::FieldPath> GlobalAttributeFields(const table::Snapshot& snapshot,
                                                    std::string_view name) {
  return AttributeFields({snapshot.FindColumn(nd::kGlobalAttrs)}, name);
}

Result<std::vector<Source>> ReadSources(const table::Snapshot& snapshot,
                                        table::FragmentReader& fragment, RangeSpan rows,
                                        OnDamage on_damage) {
  std::vector<Source> sources(Count(rows));
  if (rows.empty()) return sources;
  const auto read = [&](const char* name, auto Source::* member) -> Status {
    for (const table::FieldPath& path : GlobalAttributeFields(snapshot, name)) {
      if (!fragment.Has(*path.back())) continue;
      const auto field = fragment.OpenField(path);
      const auto values = field.ok() ? field->Read(rows) : field.status();
      if (!values.ok() && on_damage == OnDamage::kLeaveEmpty) continue;
      ARROW_RETURN_NOT_OK(values);
      for (int64_t row = 0; row < std::ssize(sources); ++row) {
        Take(**values, row, sources[row].*member);
      }
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(read(kSourceFile, &Source::file));
  ARROW_RETURN_NOT_OK(read(kSourceUri, &Source::uri));
  ARROW_RETURN_NOT_OK(read(kSourceMtime, &Source::mtime));
  ARROW_RETURN_NOT_OK(read(kSourceSize, &Source::size));
  return sources;
}

void SourceList::Add(std::vector<Source> sources) {
  for (Source& source : sources) {
    if (const auto fingerprint = source.fingerprint()) fingerprints.push_back(*fingerprint);
    std::string& name = source.file.empty() ? source.uri : source.file;
    if (!name.empty()) names.push_back(std::move(name));
  }
}

}  // namespace lance_nd::maintenance
