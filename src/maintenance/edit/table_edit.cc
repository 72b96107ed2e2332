#include "maintenance/edit/table_edit.h"

#include <algorithm>

#include "maintenance/edit/schema_names.h"
#include "read/plan/row_names.h"

namespace lance_nd::edit {
namespace {

/// A note on its way from a task.
struct SentNote {
  sql::Note::Kind kind{};
  std::optional<std::string> source;
  uint32_t text_number = 0;
  uint32_t offset = 0;
  std::string text;
  model::Units units;
  std::string guard;
  Ranges rows;

  static SentNote Of(const sql::Note& note, const Ranges& rows) {
    const sql::Site& site = note.site;
    return {note.kind,        site.source ? std::optional(*site.source) : std::nullopt,
            site.text_number, site.offset,
            note.text,        note.units,
            note.guard,       rows};
  }

  sql::Note AsNote() const {
    const auto shared = source ? std::make_shared<const std::string>(*source) : nullptr;
    return {kind, {shared, text_number, offset}, text, units, guard};
  }
};

struct EditTask {
  struct Reply {
    std::optional<Patch> patch;
    Tally tally;
    std::vector<std::vector<SentNote>> notes;
  };

  static constexpr std::string_view kName = "edit";
  task::Excerpt excerpt;
  Edit edit;
  EditSettings settings;

  Result<Reply> Run(const task::Context& context) const {
    const table::SnapshotPointer snapshot = context.Open(excerpt);
    ARROW_ASSIGN_OR_RAISE(const auto editor,
                          FragmentEditor::Make(*snapshot, edit, settings, context.stop));
    ARROW_ASSIGN_OR_RAISE(FragmentOutcome outcome, editor->PlanSplitRows(0));
    ARROW_RETURN_NOT_OK(editor->Run(0, context.files, outcome));
    context.files.HandOverAll();
    Reply reply{std::move(outcome.patch), std::move(outcome.tally)};
    for (const sql::Notes& notes : outcome.notes) {
      std::vector<SentNote>& sent = reply.notes.emplace_back();
      for (const auto& [note, rows] : notes) sent.push_back(SentNote::Of(note, rows));
    }
    return reply;
  }
};

/// Whether each field is still what it was.
bool HasOnlyGrown(const file::Schema& before, const file::Schema& now) {
  std::unordered_map<int32_t, const file::Field*> by_id;
  file::ForEachField(now.fields, [&](const file::Field& field) { by_id[field.id] = &field; });
  bool has_all = true;
  file::ForEachField(before.fields, [&](const file::Field& field) {
    const file::Field* same = by_id[field.id];
    has_all = has_all && same != nullptr &&
              std::tie(same->name, same->type, same->metadata) ==
                  std::tie(field.name, field.type, field.metadata);
  });
  return has_all;
}

}  // namespace

const task::Kind kEditTask = task::Kind::Of<EditTask>();

void TableEdit::ForgetIfStale(const table::Snapshot& latest, const Edit& edit) {
  if (schema_ && (edit != edit_ || !HasOnlyGrown(*schema_, latest.schema()))) known_.clear();
  edit_ = edit;
  schema_ = latest.manifest().schema;
  settings_.first_new_id = latest.manifest().NextFieldId();
}

Status TableEdit::RunElsewhere(const table::Snapshot& latest, size_t fragment,
                               FragmentOutcome& outcome) const {
  const EditTask task{task::Excerpt::Of(latest, {latest.manifest().fragments[fragment]}), edit_,
                      settings_};
  ARROW_ASSIGN_OR_RAISE(EditTask::Reply reply,
                        settings_.dry_run ? task::Delegate(files_.executor(), task, control_.stop)
                                          : task::Delegate(files_, task, control_.stop));
  if (reply.notes.size() != outcome.notes.size()) return GarbledMessage();
  if (reply.patch) files_.Adopt(reply.patch->file);
  outcome.patch = std::move(reply.patch);
  outcome.tally = std::move(reply.tally);
  for (size_t index = 0; index < reply.notes.size(); ++index) {
    for (const SentNote& sent : reply.notes[index])
      sql::AddNote(outcome.notes[index], sent.AsNote(), sent.rows);
  }
  return Status::OK();
}

Result<std::vector<FragmentOutcome>> TableEdit::Run(const table::Snapshot& latest) {
  ARROW_ASSIGN_OR_RAISE(const auto editor,
                        FragmentEditor::Make(latest, edit_, settings_, control_.stop));
  const std::vector<table::Fragment>& fragments = latest.manifest().fragments;
  std::vector<FragmentOutcome> outcomes(fragments.size());
  ARROW_RETURN_NOT_OK(table::OverlapCalls(latest.store(), fragments.size(), [&](size_t index) {
    return editor->PlanSplitRows(index).Value(&outcomes[index]);
  }));
  ProgressMeter meter(control_, latest.manifest().CountRows());
  std::mutex mutex;
  const auto run = [&](size_t index) -> Status {
    const table::Fragment& fragment = fragments[index];
    FragmentOutcome& outcome = outcomes[index];
    ARROW_ASSIGN_OR_RAISE(const table::FragmentParts* parts, table::PartsIn(latest, fragment));
    // The parts of a file depend on each other, so this process makes them all, and each time anew.
    if (!parts->leaders.empty() || !parts->followers.empty())
      return editor->Run(index, files_, outcome);
    std::unique_lock lock(mutex);
    const auto known = known_.find(fragment.DataKey());
    if (known != known_.end() && known->second.fragment.files == fragment.files &&
        known->second.fragment.deletions == fragment.deletions) {
      outcome = known->second.outcome;
      return Status::OK();
    }
    lock.unlock();
    ARROW_RETURN_NOT_OK(files_.executor() ? RunElsewhere(latest, index, outcome)
                                          : editor->Run(index, files_, outcome));
    lock.lock();
    known_[fragment.DataKey()] = {fragment, outcome};
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(task::ForEachTask(
      files_.executor(), fragments.size(),
      [&](size_t index) {
        ARROW_RETURN_NOT_OK(run(index));
        return meter.Advance(fragments[index].live_rows() - fragments[index].further_parts);
      },
      table::FragmentsAtOnce(latest.store())));
  return outcomes;
}

Status TableEdit::Judge(const table::Snapshot& latest,
                        const std::vector<FragmentOutcome>& outcomes) {
  tally_ = {};
  units_ = {};
  for (size_t text = 0; text <= edit_.set.size(); ++text) {
    sql::Ledger ledger;
    for (size_t fragment = 0; fragment < outcomes.size(); ++fragment) {
      ledger.Add(static_cast<int64_t>(fragment), outcomes[fragment].notes[text]);
      units_.Add(outcomes[fragment].notes[text]);
    }
    ARROW_RETURN_NOT_OK(ledger.Judge(read::NamerOf(latest)));
  }
  for (const FragmentOutcome& outcome : outcomes) tally_.Add(outcome.tally);
  std::ranges::stable_sort(tally_.samples, {}, [&](const UpdateSample& sample) {
    return std::ranges::find(edit_.set, sample.target,
                             [](const Assignment& one) { return one.target.Spelling(); });
  });
  return Status::OK();
}

Result<std::optional<table::Manifest>> TableEdit::On(const table::Snapshot& latest,
                                                     const Edit& edit) {
  ForgetIfStale(latest, edit);
  ARROW_ASSIGN_OR_RAISE(const std::vector<FragmentOutcome> outcomes, Run(latest));
  ARROW_RETURN_NOT_OK(Judge(latest, outcomes));
  if (tally_.rows == 0 && edit.kind == Edit::Kind::kUpdate) return std::nullopt;
  std::vector<const Patch*> patches;
  patches.reserve(outcomes.size());
  for (const FragmentOutcome& outcome : outcomes)
    patches.push_back(outcome.patch ? &*outcome.patch : nullptr);
  ARROW_ASSIGN_OR_RAISE(table::Manifest next, WithPatches(latest, patches));
  if (!edit.names.empty()) ARROW_RETURN_NOT_OK(ChangeNamesInSchema(edit, latest, next));
  return next;
}

}  // namespace lance_nd::edit
