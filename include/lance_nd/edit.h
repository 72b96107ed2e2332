#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lance_nd/control.h"
#include "lance_nd/dataset.h"
#include "lance_nd/executor.h"
#include "lance_nd/table.h"

/// Corrections. Each makes at most one version, advances the handle that it is given, and on an
/// error leaves the table as it was. A row keeps its place and its source file.
namespace lance_nd {

struct EditOptions {
  /// Progress counts rows.
  Control control;
  /// Works out the whole result, and writes nothing.
  bool dry_run = false;
  CommitNote note;
  Executor executor;
};

struct UpdateOptions : EditOptions {
  /// A predicate that picks rows. Empty for all.
  std::string filter;
  /// A condition that picks points, as `nd_any` takes it. Empty for all. With one, attributes are
  /// set only in the rows whose values change.
  std::string where;
  /// Also makes it a rule, which every later file passes once on its way in.
  bool standing = false;
};

/// One value that an update changes.
struct UpdateSample {
  /// Its source file, if it has one.
  std::string row;
  std::string target;
  /// Along each dimension of a variable.
  std::vector<int64_t> index;
  /// As text. Empty where the value is missing.
  std::optional<std::string> before, after;
};

struct EditResult {
  uint64_t version = 0;
  /// These count what has changed, and not what was set to the value that it had.
  int64_t rows_updated = 0;
  int64_t points_updated = 0;
  /// The first few of each assignment.
  std::vector<UpdateSample> samples;
  /// The id of the rule that it has made, or 0.
  int64_t rule = 0;
};

/// Each of `set` is "TARGET = EXPRESSION". A target is a variable, which may be new,
/// `variable.attrs.name` or `__global_attrs__.name`. All expressions see the row as it was.
arrow::Result<EditResult> Update(Table& table, const std::vector<std::string>& set,
                                 const UpdateOptions& options = {});

/// These take variables and attributes, named like the targets of an update, and always make a
/// rule. Renaming onto a name that other rows have merges the two.
arrow::Result<EditResult> Rename(Table& table, std::string_view name, std::string_view new_name,
                                 const EditOptions& options = {});
arrow::Result<EditResult> Drop(Table& table, const std::vector<std::string>& names,
                               const EditOptions& options = {});

/// Puts a dataset in the place of the one row for which `filter` is true. No rule applies to it.
arrow::Result<EditResult> Replace(Table& table, std::string_view filter, const Dataset& dataset,
                                  const EditOptions& options = {});

struct RuleInfo {
  int64_t id = 0;
  /// What it does, for people.
  std::string rule;
  std::string message;
  std::string author;
};

/// The standing rules of the handle's version, in the order in which a file passes them.
arrow::Result<std::vector<RuleInfo>> Rules(const Table& table);

/// Rows stay as the rule has made them. The files that it kept away come back with the next sync.
arrow::Result<EditResult> DeleteRule(Table& table, int64_t id, const EditOptions& options = {});

}  // namespace lance_nd
