#include "maintenance/delete/replaced_values.h"

#include <algorithm>
#include <map>

#include "maintenance/delete/field_names.h"
#include "table/fragment_reader.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;

/// By their ids, of the leaves that were widened since.
using FormerTypes = std::map<int32_t, std::string>;

Result<std::shared_ptr<const file::FileReader>> OpenDataFile(store::Store& store,
                                                             const table::DataFile& file) {
  return file::FileReader::Open(store, file.name(), file.size, file.fields.size());
}

using FieldIds = std::unordered_set<int32_t>;

// A column that was widened, or that Lance has replaced, stays listed under an id of no field.
std::map<int32_t, int32_t> IdsByColumn(const table::DataFile& file, const FieldIds& known) {
  std::map<int32_t, int32_t> ids;
  for (size_t index = 0; index < std::min(file.fields.size(), file.columns.size()); ++index) {
    if (known.contains(file.fields[index]) && file.columns[index] >= 0)
      ids[file.columns[index]] = file.fields[index];
  }
  return ids;
}

/// Lists all columns of a data file again, as leaves of today's schema.
class Relister {
 public:
  Relister(const table::FragmentReader& today, const FieldIds& known, table::DataFile& file,
           FormerTypes& types)
      : today_(today), listed_(IdsByColumn(file, known)), file_(file), types_(types) {
    file.fields.clear();
    file.columns.clear();
  }

  // `fields` is empty below a field that the table no longer has, and so no predicate can name.
  void Walk(std::span<const Field> written, std::span<const Field> fields) {
    for (const Field& one : written) {
      const Field* field = Successor(one, fields);
      if (!one.is_leaf()) {
        Walk(one.children, field != nullptr ? field->children : std::span<const Field>());
        continue;
      }
      const int32_t column = next_column_++;
      if (listed_.contains(column)) {
        List(listed_.at(column), column);
      } else if (field != nullptr && field->is_leaf()) {
        List(field->id, column);
        types_.erase(field->id);
        if (field->type != one.type) types_[field->id] = one.type;
      }
    }
  }

 private:
  const Field* Successor(const Field& written, std::span<const Field> fields) const {
    const Field* found = nullptr;
    for (const Field& field : fields) {
      if (field.name != written.name && !WasRenamedFrom(field, written.name)) continue;
      if (found == nullptr || (today_.Has(field) && !today_.Has(*found))) found = &field;
    }
    return found;
  }

  void List(int32_t id, int32_t column) {
    file_.fields.push_back(id);
    file_.columns.push_back(column);
  }

  const table::FragmentReader& today_;
  const std::map<int32_t, int32_t> listed_;
  table::DataFile& file_;
  FormerTypes& types_;
  int32_t next_column_ = 0;
};

/// As it was when it had only its first `count` files.
Result<table::Fragment> Earlier(const table::Snapshot& version, const table::Fragment& fragment,
                                size_t count, const FieldIds& known, FormerTypes& types) {
  const table::FragmentReader today(version.store(), fragment);
  table::Fragment earlier = fragment;
  earlier.files.clear();
  for (table::DataFile file : std::span(fragment.files).first(count)) {
    ARROW_ASSIGN_OR_RAISE(const auto reader, OpenDataFile(version.store(), file));
    ARROW_ASSIGN_OR_RAISE(const std::vector<Field> written, reader->ReadFields());
    Relister(today, known, file, types).Walk(written, version.schema().fields);
    earlier.Supersede(std::move(file));
  }
  return earlier;
}

std::shared_ptr<const file::Schema> WithTypes(file::Schema schema, const FormerTypes& types) {
  file::ForEachField(schema.fields, [&](Field& field) {
    if (types.contains(field.id)) field.type = types.at(field.id);
  });
  return std::make_shared<file::Schema>(std::move(schema));
}

}  // namespace

Result<std::vector<table::Manifest>> ReplacedValues::Uncover(const table::Snapshot& version) {
  std::map<std::pair<size_t, FormerTypes>, std::vector<table::Fragment>> layers;
  FieldIds known;
  file::ForEachField(version.schema().fields, [&](const Field& field) { known.insert(field.id); });
  for (const table::Fragment& fragment : version.manifest().fragments) {
    for (size_t count = 1; count <= fragment.files.size(); ++count) {
      const table::DataFile& file = fragment.files[count - 1];
      // Only a later file replaces a column.
      if (!seen_files_.insert(file.path).second || count == fragment.files.size()) continue;
      ARROW_ASSIGN_OR_RAISE(const auto reader, OpenDataFile(version.store(), file));
      if (std::ssize(IdsByColumn(file, known)) >= reader->num_columns()) continue;
      FormerTypes types;
      ARROW_ASSIGN_OR_RAISE(table::Fragment earlier,
                            Earlier(version, fragment, count, known, types));
      layers[{count, types}].push_back(std::move(earlier));
    }
  }
  std::vector<table::Manifest> made;
  for (auto& [layer, fragments] : layers) {
    table::Manifest& manifest = made.emplace_back(version.manifest());
    manifest.schema = WithTypes(version.schema(), layer.second);
    manifest.fragments = std::move(fragments);
  }
  return made;
}

}  // namespace lance_nd::maintenance
