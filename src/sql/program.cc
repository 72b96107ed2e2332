#include "sql/program.h"

#include <algorithm>
#include <utility>

#include "model/values/values.h"

namespace lance_nd::sql {
namespace {

constexpr size_t kMostTrials = 64;
constexpr size_t kMostKeptBindings = 256;

/// Parts the groups by the forms of one more subject.
std::vector<Group> SplitFurther(std::vector<Group> groups, const model::Parts& parts,
                                int64_t size) {
  std::vector<Group> result;
  for (Group& group : groups) {
    model::Part last;
    for (const model::Part& part : parts) {
      Ranges shared = Intersection(group.rows, part.rows);
      if (shared.empty()) continue;
      if (shared == group.rows) {
        last = part;
        break;
      }
      group.rows = Intersection(group.rows, Complement(shared, size));
      result.push_back({.rows = std::move(shared), .parts = group.parts});
      result.back().parts.push_back(part);
    }
    group.parts.push_back(std::move(last));
    result.push_back(std::move(group));
  }
  return result;
}

/// Has the model judge each row in which none of the variables spans the dimensions of the others.
Status CheckDimensions(const Group& group, const Site& site, const std::vector<size_t>& subjects,
                       RangeSpan rows) {
  std::vector<std::pair<DatumView, DatumView>> lists;
  bool are_alike = true;
  for (const size_t subject : subjects) {
    are_alike = are_alike && model::IsSameInAll(*group.parts[subject].dim_names, rows);
    const DatumView names(group.parts[subject].dim_names);
    lists.emplace_back(names, DatumView(names.Items()));
  }
  std::vector<std::string_view> all;
  const auto needs_joining = [&](int64_t row) {
    int64_t highest_rank = 0;
    all.clear();
    for (const auto& [names, items] : lists) {
      const auto [begin, end] = names.Span(row);
      highest_rank = std::max(highest_rank, end - begin);
      for (int64_t i = begin; i < end; ++i) {
        if (std::ranges::find(all, items.Text(i)) == all.end()) all.push_back(items.Text(i));
      }
    }
    return std::ssize(all) > highest_rank;
  };
  if (rows.empty() || (are_alike && !needs_joining(rows[0].begin))) return Status::OK();
  return model::ForEachRow(rows, [&](int64_t row) {
    return needs_joining(row) ? group.evaluation->Join(row, all, site).status() : Status::OK();
  });
}

}  // namespace

Result<Batch> Group::BatchOf(RangeSpan wanted) {
  Batch batch{
      .length = evaluation->rows().size(), .known = &inputs, .evaluation = evaluation.get()};
  if (Count(wanted) < batch.length) {
    ARROW_ASSIGN_OR_RAISE(batch.wanted, model::MaskOf(wanted, batch.length));
  }
  return batch;
}

Result<Ranges> Group::Where(const NodePtr& condition, const Ranges& wanted) {
  if (!condition || wanted.empty()) return wanted;
  ARROW_ASSIGN_OR_RAISE(Batch batch, BatchOf(wanted));
  // What is shared in this evaluation is right only for these rows.
  NodeValues known = inputs;
  batch.known = &known;
  ARROW_ASSIGN_OR_RAISE(const Datum holds, condition->Evaluate(batch));
  ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(holds, batch.length));
  return Intersection(model::TruePositions(*mask), wanted);
}

Result<Ranges> Group::NoteWhatMayBeReached() {
  ARROW_ASSIGN_OR_RAISE(Ranges passed, Where(binding->gate, rows));
  if (!evaluation->takes_notes()) return passed;
  for (const Note& note : binding->findings.notes) {
    ARROW_RETURN_NOT_OK(evaluation->Add(note, passed));
  }
  for (const auto& [site, subjects] : binding->findings.grids) {
    ARROW_RETURN_NOT_OK(CheckDimensions(*this, site, subjects, passed));
  }
  return passed;
}

Result<const Statement*> Program::Add(Syntax syntax, std::shared_ptr<const std::string> source,
                                      bool at_points, model::Subject::Use use) {
  const Site site{std::move(source), static_cast<uint32_t>(statements_.size())};
  const Statement& statement = statements_.emplace_back(Statement{std::move(syntax), site});
  ARROW_RETURN_NOT_OK(subjects_.Add(statement.syntax, site, names_, {at_points, at_points, use}));
  return &statement;
}

Status Program::Finish(Bind bind) {
  bind_ = std::move(bind);
  std::vector<std::vector<Form>> likely;
  size_t combinations = 1;
  for (size_t i = 0; i < subjects_.size(); ++i) {
    likely.push_back(subjects_[i].LikelyForms());
    combinations = std::min(combinations * likely.back().size(), kMostTrials + 1);
    has_variables_ |= subjects_[i].is_variable();
    subjects_[i].AddColumns(Depth::kOutline, outline_columns_);
    subjects_[i].AddColumns(Depth::kValues, value_columns_);
  }
  for (std::vector<ColumnPath>* columns : {&outline_columns_, &value_columns_}) {
    std::ranges::sort(*columns);
    columns->erase(std::ranges::unique(*columns).begin(), columns->end());
  }
  const bool are_complete = combinations <= kMostTrials;
  for (size_t trial = 0; trial < (are_complete ? combinations : 1); ++trial) {
    std::vector<Form> forms;
    for (size_t rest = trial; const std::vector<Form>& choices : likely) {
      forms.push_back(choices[rest % choices.size()]);
      rest /= choices.size();
    }
    // Only the forms of variables are guesses.
    ARROW_ASSIGN_OR_RAISE(trials_.emplace_back(), MakeBinding(std::move(forms), has_variables_));
  }
  if (!has_variables_) bindings_ = trials_;
  return CheckTrials(are_complete);
}

Status Program::CheckTrials(bool are_complete) {
  takes_notes_ =
      has_variables_ || !are_complete || std::ranges::any_of(trials_, [](const auto& trial) {
        return trial->condition && trial->condition->fallible;
      });
  if (!are_complete) return Status::OK();
  for (const auto& [term, error] : trials_[0]->findings.errors) {
    const auto fails_too = [wanted = term](const std::shared_ptr<const Binding>& trial) {
      return trial->findings.errors.contains(wanted);
    };
    if (std::ranges::all_of(trials_, fails_too)) return error;
  }
  return Status::OK();
}

Result<std::shared_ptr<const Binding>> Program::MakeBinding(std::vector<Form> forms,
                                                            bool is_trial) const {
  auto binding = std::make_shared<Binding>(Binding{Scope(subjects_, std::move(forms))});
  Binder binder(binding->scope, is_trial);
  ARROW_RETURN_NOT_OK(bind_(binder, *binding));
  binding->findings = std::move(binder.findings());
  return binding;
}

Result<std::shared_ptr<const Binding>> Program::FindBinding(
    const std::vector<model::Part>& parts) const {
  std::vector<Form> forms(parts.size());
  std::ranges::transform(parts, forms.begin(), &model::Part::form);
  for (size_t i = 0; ignores_faults_ && i < forms.size(); ++i) forms[i].fault.clear();
  const std::scoped_lock lock(mutex_);
  for (const auto& binding : bindings_) {
    if (binding->scope.forms() == forms) return binding;
  }
  if (bindings_.size() == kMostKeptBindings) bindings_.clear();
  ARROW_ASSIGN_OR_RAISE(auto binding, MakeBinding(std::move(forms), false));
  return bindings_.emplace_back(std::move(binding));
}

Result<std::span<const model::VariableFields>> Program::AllVariables() const {
  const std::scoped_lock lock(mutex_);
  if (!all_variables_) {
    ARROW_ASSIGN_OR_RAISE(all_variables_, model::DescribeDimensions(names_));
  }
  return std::span<const model::VariableFields>(*all_variables_);
}

Result<std::vector<Group>> Program::Split(const model::StoredRows& stored, Depth depth,
                                          Notes* notes, const arrow::StopToken& stop) const {
  const auto evaluation = std::make_shared<Evaluation>(
      stored, records_, [this] { return AllVariables(); }, notes, stop);
  model::Rows& rows = evaluation->rows();
  std::vector<Group> groups;
  if (rows.size() == 0) return groups;
  ARROW_RETURN_NOT_OK(evaluation->Poll());
  ARROW_RETURN_NOT_OK(rows.Load(columns(depth)));
  groups.push_back({.rows = Complement({}, rows.size())});
  for (size_t i = 0; i < subjects_.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const model::Parts parts, subjects_[i].Read(rows, depth));
    if (!parts.empty() && parts[0].lazy) evaluation->lazy_values()[i] = *parts[0].lazy;
    groups = SplitFurther(std::move(groups), parts, rows.size());
  }
  for (Group& group : groups) {
    group.evaluation = evaluation;
    ARROW_ASSIGN_OR_RAISE(group.binding, FindBinding(group.parts));
    group.inputs = group.binding->scope.Load(group.parts);
  }
  return groups;
}

}  // namespace lance_nd::sql
