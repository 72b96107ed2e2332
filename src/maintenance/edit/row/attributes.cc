#include "maintenance/edit/row/attributes.h"

#include <algorithm>

#include <arrow/scalar.h>

#include "base/user_text.h"
#include "maintenance/edit/row/stored_numbers.h"
#include "maintenance/edit/row/xarray_section.h"
#include "model/values/missing.h"
#include "model/values/types.h"

namespace lance_nd::edit {
namespace {

using netcdf::FileAttribute;

bool IsList(const arrow::Scalar& value) { return value.type->id() == arrow::Type::LIST; }

const model::TypePtr& TypeOfItems(const arrow::Scalar& value) {
  return IsList(value) ? model::ItemType(value.type) : value.type;
}

bool HasNumbers(const ScalarPtr& value) {
  return value && netcdf::NumberTypeOf(*TypeOfItems(*value));
}

std::vector<Attribute>* AttrsOf(RowDraft& draft, const Target& target) {
  if (target.variable.empty()) return &draft.row().attrs;
  Variable* variable = draft.FindVariable(target.variable);
  return variable == nullptr ? nullptr : &variable->attrs;
}

/// The list in a record that has an attribute or would take it, and the path of its group.
std::pair<std::vector<FileAttribute>*, std::string> ListInRecord(RecordDraft& record,
                                                                 const Target& target) {
  if (!target.variable.empty()) {
    netcdf::FileVariable* variable = record.Find(target.variable);
    return {variable == nullptr ? nullptr : &variable->attrs, ""};
  }
  int deepest = 0;
  for (int group = 1; group < std::ssize(record.file.groups); ++group) {
    if (target.attribute.starts_with(record.file.GroupPath(group))) deepest = group;
  }
  return {&record.file.groups[deepest].attrs, record.file.GroupPath(deepest)};
}

Status NoteInRecord(const Target& target, const arrow::Scalar& value, RecordDraft& record) {
  const std::optional<netcdf::TypeId> number = netcdf::NumberTypeOf(*TypeOfItems(value));
  const bool lists_coordinates = target.attribute == "coordinates" && !record.file.raw;
  if (const auto [attrs, path] = ListInRecord(record, target); attrs != nullptr) {
    auto attr = std::ranges::find_if(*attrs, [&, &path = path](const FileAttribute& one) {
      return one.NameInRow(path) == target.attribute;
    });
    if (attr == attrs->end()) attr = attrs->insert(attr, {target.attribute.substr(path.size())});
    const bool is_string = IsList(value) || attr->type == netcdf::kString;
    *attr = {.name = attr->name,
             .type = number.value_or(is_string ? netcdf::kString : netcdf::kChar),
             .row_name = attr->row_name};
    if (lists_coordinates) {
      *attr = {attr->name,
               netcdf::kChar,
               value.ToString(),
               target.variable.empty() ? netcdf::Place::kHidden : netcdf::Place::kEncoding,
               "",
               true};
    }
    record.MakeRoomFor(attr->type);
  }
  if (lists_coordinates) return Status::OK();
  return xarray_section::SetAttribute(target, number ? NumpyName(*number) : "", record.xarray);
}

/// The record has only the name of a text, unless the row holds a mere likeness of its bytes.
bool NeedsRecord(const Target& target, const ScalarPtr& before, const arrow::Scalar& after) {
  if (!before || before->type->id() != arrow::Type::STRING ||
      after.type->id() != arrow::Type::STRING || target.attribute == "coordinates")
    return true;
  return static_cast<const arrow::StringScalar&>(*before).view().find("\uFFFD") !=
         std::string_view::npos;
}

bool HoldsAll(const arrow::DataType& type, const std::vector<Number>& numbers, bool may_round) {
  bool holds = false;
  model::VisitNativeType(type, [&]<typename T>(T) {
    holds = std::ranges::all_of(numbers, [&](Number number) {
      const std::optional<T> stored = model::StoredAs<T>(number);
      return stored && (*stored == number || may_round);
    });
  });
  return holds;
}

/// Null unless the variable is decoded from numbers.
Result<std::optional<StoredNumbers>> StorageOf(RowDraft& draft, const std::string& variable) {
  ARROW_ASSIGN_OR_RAISE(const RecordDraft* record, draft.Record());
  const netcdf::FileVariable* in_file = record != nullptr ? record->Find(variable) : nullptr;
  if (in_file == nullptr || !record->IsDecoded(*in_file) ||
      !netcdf::IsNumber(record->file.Underlying(in_file->type)))
    return std::nullopt;
  return StoredNumbers(record->file, *in_file);
}

bool IsValidLimit(const Target& target) {
  return !target.variable.empty() && target.attribute.starts_with("valid_") &&
         std::ranges::count(kLimitAttributes, target.attribute) > 0;
}

Result<ScalarPtr> InFittingType(RowDraft& draft, const Target& target, const ScalarPtr& value,
                                const ScalarPtr& before, bool is_literal) {
  std::vector<Number> numbers = model::NumbersOf(value);
  std::vector<model::TypePtr> wanted;
  if (IsValidLimit(target)) {
    ARROW_ASSIGN_OR_RAISE(const auto stored, StorageOf(draft, target.variable));
    if (stored && stored->IsPackedLimit(*stored->type())) {
      if (stored->reverses_order())
        return model::MakeAttribute(arrow::float64(), numbers, IsList(*value));
      if (!before || stored->IsPackedLimit(*TypeOfItems(*before))) {
        for (Number& number : numbers) number = stored->PackLimit(number);
        return model::MakeAttribute(stored->type(), numbers, IsList(*value));
      }
    } else if (stored && !before) {
      wanted.push_back(stored->type());
    }
  }
  if (HasNumbers(before)) wanted.push_back(TypeOfItems(*before));
  // Every NetCDF format has this type.
  if (TypeOfItems(*value)->id() == arrow::Type::INT64) wanted.push_back(arrow::int32());
  for (const model::TypePtr& type : wanted) {
    if (HoldsAll(*type, numbers, is_literal))
      return model::MakeAttribute(type, numbers, IsList(*value));
  }
  return value;
}

std::string WayOut(const Target& target, bool is_time) {
  const std::string name = SqlName(target.variable);
  if (is_time) return fmt::format("{0} = {0} + INTERVAL '1 day'", name);
  if (target.attribute == "scale_factor" || target.attribute == "add_offset")
    return fmt::format("{0} = {0} * 10", name);
  return fmt::format("{0} = NULL where {0} = -999", name);
}

}  // namespace

ScalarPtr ValueOf(const Dataset& row, const Target& attribute) {
  const Variable* variable = Find(row.variables, attribute.variable);
  if (variable == nullptr && !attribute.variable.empty()) return nullptr;
  const Attribute* found = Find(variable ? variable->attrs : row.attrs, attribute.attribute);
  return found == nullptr ? nullptr : found->value;
}

Status CheckIsNotForDecoding(RowDraft& draft, const Target& target, const ScalarPtr& value) {
  if (target.variable.empty() || !model::IsMovedByDecoding(target.attribute)) return Status::OK();
  const bool is_about_time = target.attribute == "units" || target.attribute == "calendar";
  const bool makes_time =
      target.attribute == "units" && model::LooksLikeTimeUnits(model::TextOf(value));
  if (is_about_time && !makes_time && ValueOf(draft.row(), target)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const RecordDraft* record, draft.Record());
  const netcdf::FileVariable* in_file = record != nullptr ? record->Find(target.variable) : nullptr;
  if (in_file == nullptr || !record->IsDecoded(*in_file)) return Status::OK();
  const bool is_time = in_file->coding.time.has_value();
  if (is_about_time && !is_time && !makes_time) return Status::OK();
  if (makes_time && !is_time) {
    return InvalidArgument(
        "these units would turn the numbers of {} into times; mend the file, "
        "and sync it again",
        SqlName(target.variable));
  }
  return InvalidArgument(
      "{} says how a file stores its values, and the table holds them decoded; update the values "
      "instead, as in {}",
      Escape(target.Spelling()), WayOut(target, is_time));
}

Status RenameInRecord(RowDraft& draft, const Target& attribute, const std::string& name) {
  const auto rename = [&](RecordDraft& record) {
    if (const auto [attrs, path] = ListInRecord(record, attribute); attrs != nullptr) {
      const auto is_called = [&path = path](const std::string& wanted) {
        return [&](const FileAttribute& one) { return one.NameInRow(path) == wanted; };
      };
      std::erase_if(*attrs, is_called(name.empty() ? attribute.attribute : name));
      const auto found = std::ranges::find_if(*attrs, is_called(attribute.attribute));
      if (found != attrs->end())
        std::tie(found->name, found->row_name) = std::pair(name.substr(path.size()), "");
    }
    return xarray_section::Rename(attribute, name, record.xarray);
  };
  return draft.ChangeRecord(fmt::format("rename {} {}", attribute.Spelling(), name), rename);
}

Status PutAttribute(RowDraft& draft, const Target& target, const ScalarPtr& value) {
  std::vector<Attribute>& attrs = *AttrsOf(draft, target);
  const auto held = std::ranges::find(attrs, target.attribute, &Attribute::name);
  if (!value) {
    if (held != attrs.end()) attrs.erase(held);
    return RenameInRecord(draft, target, "");
  }
  const ScalarPtr before = held == attrs.end() ? nullptr : std::exchange(held->value, value);
  if (!before) attrs.push_back({target.attribute, value});
  if (!NeedsRecord(target, before, *value)) return Status::OK();
  const std::string key = fmt::format("set {} {} {}", target.Spelling(), value->type->fingerprint(),
                                      target.attribute == "coordinates" ? value->ToString() : "");
  return draft.ChangeRecord(
      key, [&](RecordDraft& record) { return NoteInRecord(target, *value, record); });
}

Result<bool> SetAttribute(RowDraft& draft, const Target& target, ScalarPtr value, bool is_literal) {
  if (AttrsOf(draft, target) == nullptr) return false;
  ARROW_RETURN_NOT_OK(CheckIsNotForDecoding(draft, target, value));
  const ScalarPtr before = ValueOf(draft.row(), target);
  if (value && IsList(*value)) {
    const model::ArrayPtr items = model::ItemsOf(value);
    if (items->length() == 0 || items->null_count() > 0)
      return InvalidArgument("the list for {} is empty or has a null", Escape(target.Spelling()));
    // A file does not tell a list of one from its item.
    if (items->length() == 1) ARROW_RETURN_NOT_OK(items->GetScalar(0).Value(&value));
  }
  if (HasNumbers(value))
    ARROW_RETURN_NOT_OK(InFittingType(draft, target, value, before, is_literal).Value(&value));
  if (value && before ? value->Equals(*before) : value == before) return false;
  ARROW_RETURN_NOT_OK(PutAttribute(draft, target, value));
  return true;
}

Result<std::vector<Number>> LimitOf(RowDraft& draft, const Target& limit) {
  const ScalarPtr value = ValueOf(draft.row(), limit);
  if (!HasNumbers(value)) return std::vector<Number>();
  std::vector<Number> numbers = model::NumbersOf(value);
  ARROW_ASSIGN_OR_RAISE(const auto stored, StorageOf(draft, limit.variable));
  if (!stored || !IsValidLimit(limit) || !stored->IsPackedLimit(*TypeOfItems(*value)))
    return numbers;
  for (Number& number : numbers) number = stored->Unpack(number);
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace lance_nd::edit
