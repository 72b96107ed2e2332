#pragma once

#include <map>
#include <string>
#include <vector>

#include "table/manifest.h"

namespace lance_nd::maintenance {

/// Whether our `rename` has taken this name from the field.
bool WasRenamedFrom(const file::Field& field, const std::string& name);

/// The names that fields have in all versions of a table, so that one predicate fits each version.
class FieldNames {
 public:
  /// Takes each version, the newest first.
  void Add(table::Manifest manifest);

  /// The ways to read a predicate in a version: by the names that it has, and if one of those means
  /// another field today, by today's too. Each knows the names of all versions.
  std::vector<file::Schema> ReadingsOf(const file::Schema& schema) const;

 private:
  void FindRenames(const table::Manifest& older);
  const std::vector<std::string>* NamesOf(const file::Field& field) const;
  file::Field Renamed(file::Field field, const std::string& name) const;
  void AddOtherNames(std::vector<file::Field>& fields) const;
  bool TakeNamesOfToday(std::vector<file::Field>& fields) const;

  table::Manifest newer_;
  std::vector<file::Field> all_fields_;
  /// Of the fields that were renamed, by id, the newest name first.
  std::map<int32_t, std::vector<std::string>> renamed_;
  /// What readers called such a field under each of its names.
  std::map<std::pair<int32_t, std::string>, std::string> logical_names_;
};

}  // namespace lance_nd::maintenance
