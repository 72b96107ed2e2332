#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "lance_nd/writer.h"
#include "table/fragment_reader.h"
#include "write/routing/casts.h"

namespace lance_nd::write {

struct Destination;

/// The fields among which a name is looked up: the variables, or the attributes of one owner.
struct FieldsByName {
  struct Name {
    /// The first, and its siblings.
    std::vector<Destination*> destinations;
    uint64_t last_row = 0;
    /// The name that came after it last time.
    std::pair<const std::string, Name>* next = nullptr;
  };

  /// Rows repeat their names in one order, so the hash table is seldom needed.
  Name& Find(const std::string& name);

  bool is_loaded = false;
  Name* last = nullptr;
  std::unordered_map<std::string, Name> names;
  /// Of attributes only: the names of the fields that are known by another.
  std::unordered_set<std::string> renamed;
};

/// A field that takes a variable or an attribute, or the column of all global attributes.
struct Destination {
  /// Null for a top-level column.
  Destination* owner = nullptr;
  /// Among the schema's columns, or the owner's attributes.
  size_t position = 0;
  /// Of the values, or of the attribute; null until it is needed, and for the global attributes.
  TypePointer type;
  bool raw = false;
  /// Whether rows written so far keep the type from widening to double.
  bool has_large_integers = false;
  FieldsByName attrs;
};

/// Decides which field each variable and attribute goes to, and grows a schema to match.
class Router {
 public:
  /// Whether some values convert to a type without rounding.
  using Fits = std::function<Result<bool>(const TypePointer& to)>;
  /// The same for all that a destination holds so far.
  using StoredFits =
      std::function<Result<bool>(const Destination& destination, const TypePointer& to)>;

  struct Settings {
    Casting casting = Casting::kNo;
    proto::StringMap column_defaults;
    std::map<std::string, proto::StringMap> column_options;
  };

  Router(std::shared_ptr<const file::Schema> schema, int32_t next_id, Settings settings,
         StoredFits stored_fits);

  const file::Schema& schema() const { return *schema_; }
  /// The very schema that the router began with, unless something has changed.
  std::shared_ptr<const file::Schema> ShareSchema();

  /// Within one row each name may come once.
  void StartRow() { ++row_; }

  Result<Destination*> RouteVariable(const std::string& name, bool raw, const TypePointer& type,
                                     const Fits& fits);
  Result<Destination*> RouteAttribute(Destination& owner, const std::string& name,
                                      const TypePointer& type, const Fits& fits);
  Destination& GlobalAttrs();
  /// The column of that name, which is added if need be.
  const file::Field& HiddenColumn(file::Field wanted);

  /// The destinations of a variable: none if it is unknown.
  Result<std::vector<Destination*>> FindVariable(const std::string& name);

  /// Gives a variable's values another type and a new id.
  Status Retype(Destination& destination, const TypePointer& type);
  /// Says that the column's type is that of its rows, whatever their files had.
  void MarkWidened(const Destination& variable);

  /// `InvalidArgument` if the schema has grown past the limit.
  Status CheckFieldCount() const;

  /// `Rollback` takes back all that was routed since the last `Checkpoint`.
  void Checkpoint() { undo_.clear(); }
  void Rollback();

  /// Down to the variable's `values`, the attribute, or the column of global attributes. It is
  /// valid until the schema changes.
  table::FieldPath PathOf(const Destination& destination) const;

  /// Null if the variable has none.
  const file::Field* StatsColumn(const Destination& variable) const;

  /// The destinations that have another type than the rows written before.
  const std::vector<Destination*>& changed() const { return changed_; }

 private:
  Result<Destination*> Route(Destination* owner, const std::string& name, bool raw,
                             const TypePointer& type, const Fits& fits);
  Result<bool> Adapt(Destination& destination, const TypePointer& type, const Fits& fits);
  Result<FieldsByName::Name*> Lookup(Destination* owner, const std::string& name);
  Result<Destination*> AddDestination(Destination* owner, const std::string& name, bool raw,
                                      const TypePointer& type, bool is_sibling);
  bool IsTaken(Destination* owner, const std::string& field_name) const;
  std::string FreeName(Destination* owner, const std::string& wanted);
  size_t AddColumn(file::Field column, const proto::StringMap& encoding);
  size_t AddAttribute(Destination& owner, file::Field attribute);
  void Number(file::Field& field, const proto::StringMap& encoding);
  void RememberColumn(size_t position);
  void UpdateStats(const Destination& variable);
  const file::Field* AttrsOf(const Destination& owner) const;
  file::Field& AttrsToChange(const Destination& owner);
  file::Schema& SchemaToChange();
  proto::StringMap EncodingFor(const std::string& variable) const;

  /// Copied at the first change: most appends make none, and a schema can be vast.
  std::shared_ptr<const file::Schema> schema_;
  file::Schema* own_schema_ = nullptr;
  int32_t next_id_;
  const Settings settings_;
  const StoredFits stored_fits_;
  std::unordered_map<std::string, size_t> column_by_name_;
  std::deque<Destination> destinations_;
  FieldsByName variables_;
  Destination* global_attrs_ = nullptr;
  std::vector<Destination*> changed_;
  std::vector<std::function<void()>> undo_;
  uint64_t row_ = 0;
};

}  // namespace lance_nd::write
