#include <algorithm>

#include <arrow/scalar.h>

#include "base/exceptions.h"
#include "base/text.h"
#include "base/wording.h"
#include "lance_nd/edit.h"
#include "lance_nd/scanner.h"
#include "maintenance/edit/row/edited_row.h"
#include "maintenance/edit/table_edit.h"
#include "model/columns.h"
#include "read/plan/row_names.h"
#include "read/plan/scan_plan.h"
#include "read/table.h"
#include "table/deletions.h"
#include "write/routing/validate.h"

namespace lance_nd {
namespace {

/// Like a delete, it trusts no stats.
Result<table::PartPlace> FindOnlyRow(const table::Snapshot& latest, std::string_view filter,
                                     const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, latest.ArrowSchema());
  ARROW_ASSIGN_OR_RAISE(const auto predicate, sql::Predicate::Parse(filter, schema));
  const std::vector<table::Fragment>& fragments = latest.manifest().fragments;
  std::vector<Ranges> matches(fragments.size());
  sql::Ledger ledger;
  ARROW_RETURN_NOT_OK(
      table::OverlapCalls(latest.store(), fragments.size(), [&](size_t index) -> Status {
        read::FragmentColumns columns(latest, fragments[index]);
        ARROW_ASSIGN_OR_RAISE(const Ranges live, table::ReadLeadingRows(latest, fragments[index]));
        sql::Notes notes;
        ARROW_ASSIGN_OR_RAISE(matches[index],
                              read::MatchRows(columns, predicate, live, &notes, stop));
        ledger.Add(static_cast<int64_t>(index), notes);
        return Status::OK();
      }));
  ARROW_RETURN_NOT_OK(ledger.Judge(read::NamerOf(latest)));
  int64_t count = 0;
  table::PartPlace place;
  for (size_t index = matches.size(); index-- > 0;) {
    count += Count(matches[index]);
    if (!matches[index].empty()) place = {index, matches[index][0].begin};
  }
  if (count == 1) return place;
  if (count == 0) return InvalidArgument("the filter must pick one row to replace, and picks none");
  return InvalidArgument(
      "the filter must pick one row to replace, and picks {}, such as {}; add a "
      "condition on {}",
      count, read::NameOfRow(latest, place.fragment, place.row).label, model::kSourceFile);
}

Result<Dataset> ReadStoredRow(const table::Snapshot& latest, const table::PartPlace& place) {
  table::FragmentReader source(latest.store(), latest.manifest().fragments[place.fragment]);
  ARROW_ASSIGN_OR_RAISE(const auto reader, read::RowReader::OpenAsStored(latest, source));
  ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> rows, reader.Read(Ranges{{place.row, place.row + 1}}));
  return std::move(rows[0]);
}

const arrow::EqualOptions& SameBits() {
  static const auto options = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  return options;
}

void ShareEqualAttributes(const std::vector<Attribute>& before, std::vector<Attribute>& attrs) {
  for (Attribute& attribute : attrs) {
    const Attribute* old = Find(before, attribute.name);
    if (old != nullptr && old->value->Equals(*attribute.value, SameBits()))
      attribute.value = old->value;
  }
}

/// The dataset with the row's source, and with a record that is true of it.
Result<Dataset> AsSuccessor(const table::Snapshot& latest, std::string_view filter,
                            Dataset dataset) {
  const auto version = std::make_shared<table::Snapshot>(latest.environment(), latest.manifest());
  ARROW_ASSIGN_OR_RAISE(auto scanner,
                        Scanner::Open(read::HandleOn(version), {.filter = std::string(filter)}));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Dataset> row, scanner.Next());
  if (!row) return Corrupt("the stats hide the row to replace; run 'verify'");
  for (const std::string_view name : model::kSourceAttributes) {
    std::erase_if(dataset.attrs, [&](const Attribute& one) { return one.name == name; });
    if (const Attribute* source = Find(row->attrs, name)) dataset.attrs.push_back(*source);
  }
  if (dataset.encoding.empty() || dataset.encoding != row->encoding) return dataset;
  return edit::WithTrueRecord(*row, dataset);
}

/// Gives the dataset the row's own objects for all that is equal, so that this is not written
/// again.
Dataset InPlaceOf(const Dataset& before, Dataset dataset) {
  ShareEqualAttributes(before.attrs, dataset.attrs);
  for (Variable& variable : dataset.variables) {
    const Variable* old = Find(before.variables, variable.name);
    if (old == nullptr) continue;
    ShareEqualAttributes(old->attrs, variable.attrs);
    if (old->values->Equals(*variable.values, SameBits())) variable.values = old->values;
  }
  return dataset;
}

edit::NextVersion WithRowReplaced(const table::Snapshot& latest, const table::PartPlace& place,
                                  const Dataset& dataset, table::NewFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const Dataset before, ReadStoredRow(latest, place));
  const Dataset after = InPlaceOf(before, dataset);
  const bool has_record = !after.encoding.empty();
  const std::vector<table::Fragment>& fragments = latest.manifest().fragments;
  edit::PatchWriter writer(latest, fragments[place.fragment], latest.manifest().NextFieldId(),
                           files);
  ARROW_RETURN_NOT_OK(writer.Change(
      place.row, {before, after, has_record ? arrow::MakeScalar(after.encoding) : nullptr,
                  has_record && model::ParseRecord(after.encoding).is_plain, true}));
  ARROW_ASSIGN_OR_RAISE(const std::optional<edit::Patch> patch, writer.Finish());
  std::vector<const edit::Patch*> patches(fragments.size());
  patches[place.fragment] = &*patch;
  ARROW_ASSIGN_OR_RAISE(table::Manifest next, edit::WithPatches(latest, patches));

  // The row is whole now, so the other parts of a split file go.
  std::vector<Ranges> parts(fragments.size());
  const Ranges head = parts[place.fragment] = {{place.row, place.row + 1}};
  ARROW_ASSIGN_OR_RAISE(const table::PartIndex* index, latest.Parts());
  index->AddOtherParts(parts);
  parts[place.fragment] = Intersection(parts[place.fragment], Complement(head, INT64_MAX));
  ARROW_RETURN_NOT_OK(table::DeleteRows(files, parts, next));
  next.operation = table::Operation::kReplace;
  return next;
}

}  // namespace

Result<EditResult> Replace(Table& table, std::string_view filter, const Dataset& dataset,
                           const EditOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  ARROW_RETURN_NOT_OK(write::Validate(dataset));
  ARROW_RETURN_NOT_OK(write::CheckIsNoPart(dataset));
  ARROW_RETURN_NOT_OK(write::CheckDecoding(dataset, model::IsRawTable(base->schema())));
  ARROW_ASSIGN_OR_RAISE(const std::optional<Dataset> turned, write::Normalize(dataset));
  table::NewFiles files(base->environment());
  const auto propose = [&](const table::Snapshot& latest, EditResult& result) -> edit::NextVersion {
    ARROW_ASSIGN_OR_RAISE(const table::PartPlace place,
                          FindOnlyRow(latest, filter, options.control.stop));
    result.rows_updated = 1;
    ARROW_ASSIGN_OR_RAISE(const Dataset successor,
                          AsSuccessor(latest, filter, turned ? *turned : dataset));
    if (options.dry_run) return latest.manifest();
    return WithRowReplaced(latest, place, successor, files);
  };
  return edit::CommitEdit(table, files, options, propose);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
