#pragma once

#include <map>
#include <string>

#include "sql/binding/scope.h"
#include "sql/functions/compare.h"
#include "sql/functions/logic.h"
#include "sql/grid/grid_builder.h"
#include "sql/grid/reductions.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

class Area;

/// Gives syntax its types, for rows in which each subject has one form. A term that makes no sense
/// for these forms becomes a node that refuses the rows that reach it.
class Binder {
 public:
  /// What a binding has found besides its nodes.
  struct Findings {
    /// All that its nodes may take whatever the values.
    std::vector<Note> notes;
    /// Of the terms that make no sense for these forms, by their texts and places.
    std::map<std::pair<uint32_t, uint32_t>, Status> errors;
    /// The variables of each grid that has several.
    std::vector<std::pair<Site, std::vector<size_t>>> grids;
    int64_t parts = 0;
  };

  /// `scope` must outlive the binder. In a trial its forms are guesses, and have no units.
  Binder(Scope& scope, bool is_trial) : scope_(scope), is_trial_(is_trial) {}

  Scope& scope() { return scope_; }
  Findings& findings() { return findings_; }
  bool is_trial() const { return is_trial_; }

  /// The text of the syntax that is bound next.
  void SetText(Site text) { text_ = std::move(text); }
  Site SiteOf(const Syntax& syntax) const { return text_.At(syntax.offset); }

  /// What the syntax of the kind `kOfGroup` stands for.
  void SetGroupColumns(Nodes columns) { group_columns_ = std::move(columns); }

  /// A condition on rows, or on the points of `grid`, to which it adds its variables.
  Result<NodePtr> Condition(const Syntax& syntax, Outcome outcome, GridBuilder* grid = nullptr);
  /// One that is the same for a whole row, though it may stand among conditions on points.
  Result<NodePtr> RowCondition(const Syntax& syntax, bool at_points);
  /// A value for rows or points. With `is_measured`, its variables must have the same units in all
  /// rows.
  Result<NodePtr> Value(const Syntax& syntax, bool is_measured, GridBuilder* grid = nullptr);
  /// The value of a constant that is compared with values of this type.
  Result<NodePtr> ConstantBeside(const Syntax& syntax, const TypePtr& other);

  /// From the text that `within` takes.
  Result<std::shared_ptr<const Area>> AreaOf(const Syntax& literal);

  /// Stands in for a term that makes no sense for these forms.
  NodePtr Refuse(const Syntax& term, const Status& error);

  /// Makes `node` note the units of the variable that `path` names.
  NodePtr NoteUnits(NodePtr node, const Syntax& path);
  Grid FinishGrid(GridBuilder& builder);

  /// Within an array function: whether the value differs from point to point.
  bool VariesByPoint(const Syntax& syntax) const;

 private:
  /// Where an expression stands.
  struct Context {
    Outcome outcome = Outcome::kBoth;
    /// Lance's plain `timestamp` is in nanoseconds there.
    bool in_call = false;
    /// A number that the user wrote is on either side of the comparison, so units matter.
    bool meets_number = false;
    /// One side is nothing but such a number.
    bool is_number = false;
    /// Of the time that a constant meets.
    model::Calendar calendar = model::Calendar::kProleptic;
    /// Set for an expression on points.
    GridBuilder* grid = nullptr;

    Context Inner() const {
      return {Outcome::kBoth, in_call, meets_number, is_number, calendar, grid};
    }
    Context Meeting(bool number) const {
      return {Outcome::kBoth, in_call, number, false, calendar, grid};
    }
  };

  /// Turns the error of a term into a refusal.
  Result<NodePtr> OrRefusal(Result<NodePtr> bound, const Syntax& term, const TypePtr& type,
                            GridBuilder* grid);
  NodePtr AddRefusal(const Syntax& term, const Site& site, const Status& error,
                     const TypePtr& type);
  Status AddVariables(const Syntax& syntax, GridBuilder& grid);

  Result<NodePtr> BindCondition(const Syntax& syntax, Context context);
  Result<NodePtr> Bind(const Syntax& syntax, Context context);
  Result<NodePtr> BindKind(const Syntax& syntax, Context context);
  /// The constants come last, and are worked out in the calendar of what they meet.
  Result<Nodes> BindSides(const Syntax& syntax, Context context);
  Result<NodePtr> BindLogic(const Syntax& syntax, Context context);
  Result<NodePtr> BindPath(const Syntax& syntax, Context context);
  Result<NodePtr> BindIsNull(const Syntax& syntax, Context context);
  Result<NodePtr> BindComparison(const Syntax& syntax, Context context);
  /// The notes for those of its dates that are not Gregorian.
  Result<std::vector<Note>> CheckDates(const Syntax& comparison, const Nodes& sides);
  Result<NodePtr> BindArithmetic(const Syntax& syntax, Context context);
  Result<NodePtr> BindCase(const Syntax& syntax, Context context);
  Result<NodePtr> BindCast(const Syntax& syntax, Context context);
  Result<NodePtr> BindCall(const Syntax& syntax, Context context);
  Result<NodePtr> BindInUnits(const Syntax& syntax, Context context);
  Result<NodePtr> BindPlace(const Syntax& syntax, Context context);
  /// Refuses a variable whose units show that it is not that coordinate, in degrees.
  Status CheckCoordinate(const Syntax& argument, bool is_longitude);
  Result<NodePtr> BindIsDecoded(const Syntax& syntax);
  Result<NodePtr> BindReduction(Reduction reduction, const Syntax& syntax, Context context);

  /// Constants are worked out here, so a short text can ask for much.
  Status Count(const Node& bound);
  /// Marks an error that no form of the rows could mend.
  Status Fatal(const Status& status, const Syntax& syntax);

  Scope& scope_;
  const bool is_trial_;
  Site text_;
  Nodes group_columns_;
  std::map<const Syntax*, std::shared_ptr<const Area>> areas_;
  Findings findings_;
  int64_t constant_bytes_ = 0;
  bool is_fatal_ = false;
  /// Where the latest error arose, and a condition that leaves its rows out.
  std::optional<Site> error_site_;
  std::string guard_;
};

}  // namespace lance_nd::sql
