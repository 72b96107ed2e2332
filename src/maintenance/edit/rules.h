#pragma once

#include <map>
#include <string>
#include <vector>

#include "lance_nd/control.h"
#include "maintenance/edit/edit.h"
#include "sql/refusals.h"
#include "table/manifest.h"

/// The standing rules of a version. See docs/format.md.
namespace lance_nd::edit {

/// The units in which a rule has met the variables whose values it uses.
struct UsedUnits {
  std::map<std::string, std::vector<model::Units>> of_variable;

  void Add(const sql::Notes& notes);
  /// `InvalidArgument` if a file has one of them in other units.
  Status CheckFits(const UsedUnits& of_file) const;
};

struct Rule {
  int64_t id = 0;
  Edit edit;
  UsedUnits units;
  CommitNote note;
};

/// In order. Safe on any text.
Result<std::vector<Rule>> ReadRules(const table::Manifest& manifest);

/// Whether the two versions would do the same to a file.
bool HaveSameRules(const table::Manifest& one, const table::Manifest& other);

/// Returns its id, which no earlier rule has had. A delete that stands already is not added again.
Result<int64_t> AddRule(Rule rule, table::Manifest& manifest);
/// Returns the rule.
Result<Rule> RemoveRule(int64_t id, table::Manifest& manifest);

}  // namespace lance_nd::edit
