#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/values/subject.h"
#include "sql/evaluation/node.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

/// Whether it is written as a time, so that what it meets should be one too.
bool SpellsTime(const Syntax& syntax);

using model::Form;

/// The names that a question uses.
class Subjects {
 public:
  /// Where an expression stands.
  struct Place {
    bool at_points;
    /// The case of a name matters there.
    bool in_call;
    model::Subject::Use use;
  };

  /// Resolves each name in `syntax`, which must then stay where it is.
  Status Add(const Syntax& syntax, const Site& text, model::Names& names, Place place);
  /// No test of stats is about the names that are new from now on.
  void StopWantingBounds() { wants_bounds_ = false; }

  size_t size() const { return subjects_.size(); }
  const model::Subject& operator[](size_t index) const { return subjects_[index]; }
  /// For a path that was added.
  size_t IndexOf(const Syntax& path) const { return index_of_path_.at(&path); }

 private:
  std::vector<model::Subject> subjects_;
  std::map<std::pair<std::string, model::Subject::Use>, size_t> index_of_spelling_;
  std::unordered_map<const Syntax*, size_t> index_of_path_;
  bool wants_bounds_ = true;
};

/// The fields that a path leads to. With `exact_case`, the case of its first name matters.
Result<model::Reference> Resolve(const Syntax& path, const Site& text, model::Names& names,
                                 bool exact_case);

/// The inputs of a question, for rows in which each subject has one form.
class Scope {
 public:
  enum class Slot { kValues, kDimNames, kDimSizes, kMin, kMax };

  /// `subjects` must outlive this object.
  Scope(const Subjects& subjects, std::vector<Form> forms)
      : subjects_(subjects), forms_(std::move(forms)) {}

  const Subjects& subjects() const { return subjects_; }
  const std::vector<Form>& forms() const { return forms_; }
  const Form& form(size_t subject) const { return forms_[subject]; }
  const Form& FormOf(const Syntax& path) const { return forms_[subjects_.IndexOf(path)]; }
  const model::Subject& SubjectOf(const Syntax& path) const {
    return subjects_[subjects_.IndexOf(path)];
  }

  NodePtr InputOf(size_t subject, Slot slot);

  /// `parts` has one for each subject.
  NodeValues Load(std::span<const model::Part> parts) const;

 private:
  const Subjects& subjects_;
  const std::vector<Form> forms_;
  std::map<std::pair<size_t, Slot>, NodePtr> inputs_;
};

}  // namespace lance_nd::sql
