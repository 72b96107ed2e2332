#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "sql/binding/binder.h"

namespace lance_nd::sql {

using model::ColumnPath;
using model::Depth;
using SchemaPtr = std::shared_ptr<const arrow::Schema>;

/// One of the texts of a question.
struct Statement {
  Syntax syntax;
  Site site;
};

/// A question, for rows in which each subject has one form.
struct Binding {
  Scope scope;
  Binder::Findings findings;
  /// These are for the points of the grid if there is one, and else for rows.
  NodePtr condition;
  Nodes outputs;
  std::optional<Grid> grid;
  /// Conditions on the outlines of rows, or null. A row that fails the gate reaches no term that
  /// takes notes. One that fails the test of its stats cannot match.
  NodePtr gate, stats_test;
};

/// The rows of a batch that share a binding.
struct Group {
  /// The same for all groups of the batch.
  std::shared_ptr<Evaluation> evaluation;
  std::shared_ptr<const Binding> binding;
  Ranges rows;
  /// One for each subject.
  std::vector<model::Part> parts;
  NodeValues inputs;

  /// Wants just these rows. The group must stay where it is meanwhile.
  Result<Batch> BatchOf(RangeSpan wanted);
  /// Those of `wanted` for which a condition on rows is true, or all if there is none.
  Result<Ranges> Where(const NodePtr& condition, const Ranges& wanted);
  /// For a group that was read in outline: takes all the notes that its values could give rise to,
  /// whatever they are, and returns the rows that pass its gate. So stats never hide a refusal.
  Result<Ranges> NoteWhatMayBeReached();
};

/// Binds a question anew for each combination of forms that rows turn out to have. After `Finish`
/// it is safe to share between threads.
class Program {
 public:
  using Bind = std::function<Status(Binder&, Binding&)>;

  explicit Program(SchemaPtr schema) : schema_(std::move(schema)), names_(*schema_) {}

  model::Names& names() { return names_; }
  const arrow::Schema& schema() const { return *schema_; }

  /// `source` is null for a C++ expression. The statement lives as long as the program.
  Result<const Statement*> Add(Syntax syntax, std::shared_ptr<const std::string> source,
                               bool at_points,
                               model::Subject::Use use = model::Subject::Use::kValues);

  /// Call it when all that stats are tested for has been added.
  void StopWantingBounds() { subjects_.StopWantingBounds(); }
  /// Values that cannot be decoded then count as the numbers that are stored.
  void IgnoreFaults() { ignores_faults_ = true; }

  /// Tries the forms that the schema suggests. A term that suits none of them is an error.
  Status Finish(Bind bind);
  /// Those bindings.
  const std::vector<std::shared_ptr<const Binding>>& trials() const { return trials_; }

  bool has_variables() const { return has_variables_; }
  /// Whether rows are likely to give rise to notes.
  bool takes_notes() const { return takes_notes_; }
  /// The fields that it is sure to read, each once.
  const std::vector<ColumnPath>& columns(Depth depth) const {
    return depth == Depth::kOutline ? outline_columns_ : value_columns_;
  }

  /// The program, `stored` and `notes` must outlive the result.
  Result<std::vector<Group>> Split(const model::StoredRows& stored, Depth depth, Notes* notes,
                                   const arrow::StopToken& stop) const;

 private:
  Result<std::shared_ptr<const Binding>> MakeBinding(std::vector<Form> forms, bool is_trial) const;
  Result<std::shared_ptr<const Binding>> FindBinding(const std::vector<model::Part>& parts) const;
  Status CheckTrials(bool are_complete);
  Result<std::span<const model::VariableFields>> AllVariables() const;

  const SchemaPtr schema_;
  std::deque<Statement> statements_;
  Subjects subjects_;
  Bind bind_;
  std::vector<std::shared_ptr<const Binding>> trials_;
  std::vector<ColumnPath> outline_columns_, value_columns_;
  bool ignores_faults_ = false;
  bool has_variables_ = false;
  bool takes_notes_ = false;

  mutable std::mutex mutex_;
  mutable model::Names names_;
  mutable std::vector<std::shared_ptr<const Binding>> bindings_;
  mutable std::optional<std::vector<model::VariableFields>> all_variables_;
  mutable model::RecordCache records_;
};

}  // namespace lance_nd::sql
