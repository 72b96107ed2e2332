#include "maintenance/edit/row/values.h"

#include <algorithm>

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "base/user_text.h"
#include "maintenance/edit/row/attributes.h"
#include "maintenance/edit/row/stored_numbers.h"
#include "maintenance/edit/row/xarray_section.h"
#include "model/record/fixes.h"
#include "model/record/packed.h"
#include "model/record/text.h"
#include "model/values/missing.h"
#include "sql/binding/types.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::edit {
namespace {

using model::ArrayPtr;
using model::TypePtr;
using netcdf::FileVariable;

bool IsTime(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP || type.id() == arrow::Type::DURATION;
}

/// Whether `test` holds for each number at these points that is not null.
template <typename Test>
bool AllAt(const arrow::Array& values, RangeSpan points, const Test& test) {
  bool holds = true;
  const Ranges valid = Intersection(points, model::ValidPositions(values));
  model::VisitNumbers(values, [&](const auto& at) {
    for (const Range& range : valid) {
      for (int64_t i = range.begin; holds && i < range.end; ++i) holds = test(Number(at(i)));
    }
  });
  return holds;
}

/// An integer that is the default fill of the type would pass for missing.
bool TypeHolds(const arrow::DataType& type, const arrow::Array& values, RangeSpan points) {
  if (arrow::is_floating(type.id()) && values.type()->Equals(type)) return true;
  const std::optional<Number> unwritten = model::DefaultFill(type);
  bool holds = false;
  model::VisitNativeType(type, [&]<typename T>(T) {
    holds = AllAt(values, points, [&](Number number) {
      return model::StoredAs<T>(number) == number && number != unwritten;
    });
  });
  return holds;
}

/// `least` itself, or the narrowest wider type that holds all values. Null if there is none.
TypePtr TypeToHold(const TypePtr& least, const sql::NewValues& values) {
  const Ranges changed = model::TruePositions(*values.changed);
  if (TypeHolds(*least, *values.after, changed)) return least;
  const Ranges kept = Complement(changed, values.changed->length());
  for (const TypePtr& type :
       {arrow::int16(), arrow::int32(), arrow::int64(), arrow::float32(), arrow::float64()}) {
    if ((model::IsNarrower(*least, *type) || type->id() == arrow::Type::DOUBLE) &&
        TypeHolds(*type, *values.after, changed) && TypeHolds(*type, *values.before, kept))
      return type;
  }
  return nullptr;
}

/// Times in the ticks of `type`.
Result<ArrayPtr> InTicksOf(const TypePtr& type, const ArrayPtr& values) {
  if (!IsTime(*type) || values->type()->Equals(type)) return values;
  const Result<ArrayPtr> cast = sql::CastWithArrow(*values, type);
  if (cast.ok()) return cast;
  return InvalidArgument("a new time is out of the range of {}, or finer", type->ToString());
}

/// The new values, with nulls where nothing changes, since those may be anything.
Result<ArrayPtr> OnlyChanged(const sql::NewValues& values) {
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum picked,
                        sql::CallArrow("if_else", {values.changed, values.after,
                                                   arrow::MakeNullScalar(values.after->type())}));
  return picked.make_array();
}

void SetMovedAttribute(FileVariable& variable, const std::string& name, netcdf::TypeId type,
                       std::string packed) {
  std::erase_if(variable.attrs, [&](const auto& attr) { return attr.name == name; });
  variable.attrs.push_back({name, type, std::move(packed), netcdf::Place::kEncoding, "", true});
}

/// Numbers get an entry, which export needs if they are split. All else is exported without.
Status AddToRecord(const Variable& variable, RecordDraft& record) {
  const std::optional<netcdf::TypeId> type = netcdf::NumberTypeOf(*variable.values->type());
  if (!type || !record.xarray.empty() || record.Find(variable.name) != nullptr) return Status::OK();
  netcdf::File& file = record.file;
  FileVariable entry{.name = variable.name, .type = *type};
  for (int group = 1; group < std::ssize(file.groups); ++group) {
    if (variable.name.starts_with(file.GroupPath(group))) entry.group = group;
  }
  entry.name.erase(0, file.GroupPath(entry.group).size());
  for (const std::string& name : variable.dims) {
    const auto dim = std::ranges::find_if(file.dims, [&](const netcdf::Dimension& one) {
      return file.GroupPath(one.group) + one.name == name;
    });
    if (dim == file.dims.end() || !variable.name.starts_with(file.GroupPath(dim->group)))
      return Status::OK();
    // Only a NetCDF-4 file can have a record dimension behind another.
    if (dim->unlimited && !entry.dims.empty()) file.format = netcdf::Format::kNetcdf4;
    entry.dims.push_back(static_cast<int>(dim - file.dims.begin()));
  }
  record.MakeRoomFor(*type);
  auto place = file.variables.end();
  while (place != file.variables.begin() && place[-1].group > entry.group) --place;
  const auto index = static_cast<int>(place - file.variables.begin());
  for (FileVariable& other : file.variables) {
    if (other.coding.bounds_of >= index) ++*other.coding.bounds_of;
  }
  file.variables.insert(place, std::move(entry));
  return Status::OK();
}

}  // namespace

Status Demands::Add(const Demands& other) {
  if (type && !type->Equals(other.type)) {
    ARROW_ASSIGN_OR_RAISE(type, sql::CommonType(type, other.type));
  }
  if (!type) type = other.type;
  adds_missing |= other.adds_missing;
  has_missing |= other.has_missing;
  breaks_storage |= other.breaks_storage;
  longest_text = std::max(longest_text, other.longest_text);
  return Status::OK();
}

Result<ValueStore> ValueStore::Of(RowDraft& draft, const std::string& name,
                                  const sql::NewValues& values) {
  ValueStore store;
  store.name_ = name;
  store.is_new_ = draft.FindVariable(name) == nullptr;
  if (store.is_new_) {
    if (values.after->type_id() == arrow::Type::NA)
      return InvalidArgument("NULL has no type; write CAST(NULL AS float) for a new variable");
    const Variable& added = draft.row().variables.emplace_back(
        Variable{name, values.dims, values.shape, values.before});
    ARROW_RETURN_NOT_OK(draft.ChangeRecord(
        fmt::format("add {} {} {}", SqlText(name), added.values->type()->ToString(),
                    fmt::join(added.dims, "/")),
        [&](RecordDraft& record) { return AddToRecord(added, record); }));
  }
  const Variable& variable = *draft.FindVariable(name);
  store.type_ = variable.values->type();
  if (store.type_->id() == arrow::Type::LARGE_STRING) store.type_ = arrow::utf8();
  const bool is_number = netcdf::NumberTypeOf(*store.type_).has_value();
  if ((!is_number && !IsTime(*store.type_) && !store.is_text() &&
       store.type_->id() != arrow::Type::BOOL) ||
      IsTime(*store.type_) != IsTime(*values.before->type())) {
    return InvalidArgument("{} is stored as {}, and cannot be updated; replace the row from Python",
                           SqlName(name),
                           variable.raw ? "the numbers of its file" : store.type_->ToString());
  }
  store.fill_ = ValueOf(draft.row(), {name, "_FillValue"});
  if (!store.fill_) store.fill_ = ValueOf(draft.row(), {name, "missing_value"});
  ARROW_ASSIGN_OR_RAISE(store.record_, draft.Record());
  store.in_file_ = store.record_ != nullptr ? store.record_->Find(name) : nullptr;
  return store;
}

size_t ValueStore::TextWidth() const {
  if (in_file_ == nullptr || in_file_->type != netcdf::kChar) return SIZE_MAX;
  return in_file_->coding.joined ? record_->file.dims[in_file_->dims.back()].size : 1;
}

Result<Demands> ValueStore::Examine(const sql::NewValues& values) const {
  const int64_t length = values.changed->length();
  const Ranges changed = model::TruePositions(*values.changed);
  const int64_t set = Count(Intersection(changed, model::ValidPositions(*values.after)));
  const int64_t kept =
      Count(Intersection(Complement(changed, length), model::ValidPositions(*values.before)));
  Demands demands{.type = type_,
                  .adds_missing = is_new_ ? set < length : set < Count(changed),
                  .has_missing = set + kept < length};
  ARROW_RETURN_NOT_OK(is_text() ? ExamineTexts(values, demands) : ExamineNumbers(values, demands));
  return demands;
}

Status ValueStore::ExamineNumbers(const sql::NewValues& values, Demands& demands) const {
  if (type_->id() == arrow::Type::BOOL) {
    if (!demands.adds_missing) return Status::OK();
    return InvalidArgument("{} holds booleans, which cannot be missing", SqlName(name_));
  }
  if (!IsTime(*type_)) demands.type = TypeToHold(type_, values);
  // A byte has no value to spare for what is missing.
  if (demands.type && demands.type->byte_width() == 1 && demands.adds_missing && !fill_ &&
      in_file_ != nullptr)
    demands.type = arrow::int16();
  const Ranges changed = model::TruePositions(*values.changed);
  if (demands.type && demands.type->byte_width() == 8 && !TypeFor(demands)->Equals(demands.type) &&
      !(TypeHolds(*arrow::float64(), *values.after, changed) &&
        TypeHolds(*arrow::float64(), *values.before, Complement({}, values.before->length()))))
    demands.type = nullptr;
  if (!demands.type) {
    return InvalidArgument(
        "no one type holds the old and the new values of {} exactly; set all "
        "of them, with CAST(... AS double)",
        SqlName(name_));
  }
  if (!is_decoded() || !netcdf::IsNumber(record_->file.Underlying(in_file_->type)))
    return Status::OK();
  const StoredNumbers stored(record_->file, *in_file_);
  ArrayPtr after = values.after;
  if (IsTime(*type_)) {
    ARROW_ASSIGN_OR_RAISE(after, OnlyChanged(values));
    ARROW_ASSIGN_OR_RAISE(after, InTicksOf(type_, after));
  }
  const arrow::DataType& type = *demands.type;
  demands.breaks_storage =
      (demands.adds_missing && !stored.has_missing() && !stored.can_add_missing()) ||
      !AllAt(*after, changed, [&](Number number) { return stored.Holds(number, type); });
  return Status::OK();
}

Status ValueStore::ExamineTexts(const sql::NewValues& values, Demands& demands) const {
  const bool is_latin1 = in_file_ != nullptr && in_file_->coding.latin1;
  ARROW_RETURN_NOT_OK(model::ForEachRow(model::TruePositions(*values.changed), [&](int64_t i) {
    const std::string_view text = model::TextAt(*values.after, i).value_or("");
    demands.longest_text = std::max(demands.longest_text, text.size());
    if (!is_latin1 || netcdf::Utf8ToLatin1(text)) return Status::OK();
    return InvalidArgument("the file stores {} in Latin-1, which cannot spell '{}'", SqlName(name_),
                           Printable(text));
  }));
  demands.breaks_storage = demands.longest_text > TextWidth();
  if (!demands.breaks_storage || (is_decoded() && in_file_->coding.joined)) return Status::OK();
  return InvalidArgument(
      "each point of {} holds one character, and a new text has {} bytes; set "
      "a new variable",
      SqlName(name_), demands.longest_text);
}

bool ValueStore::AddsFill(const Demands& demands) const {
  if (!is_decoded()) return false;
  if (is_text()) return demands.adds_missing && !in_file_->coding.missing;
  if (demands.breaks_storage) return demands.has_missing;
  return demands.adds_missing && !StoredNumbers(record_->file, *in_file_).has_missing();
}

bool ValueStore::ChangesFill(const Demands& demands) const {
  return demands.breaks_storage || AddsFill(demands);
}

// Decoding gives floats for integers that have a fill value.
TypePtr ValueStore::TypeFor(const Demands& demands) const {
  const bool is_rebuilt = record_ != nullptr && !is_undecoded();
  const bool needs_nan =
      demands.adds_missing || (demands.has_missing && !demands.type->Equals(type_));
  if (!arrow::is_integer(demands.type->id()) || !needs_nan || !is_rebuilt) return demands.type;
  return demands.type->byte_width() <= 2 ? arrow::float32() : arrow::float64();
}

Result<ArrayPtr> ValueStore::Merge(const arrow::Array& stored, const sql::NewValues& values,
                                   const Demands& demands) const {
  if (is_text()) return MergeTexts(stored, values, demands);
  if (!IsTime(*type_) && type_->id() != arrow::Type::BOOL)
    return MergeNumbers(stored, values, demands);
  ARROW_ASSIGN_OR_RAISE(ArrayPtr after, OnlyChanged(values));
  ARROW_ASSIGN_OR_RAISE(after, InTicksOf(type_, after));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum merged,
                        sql::CallArrow("if_else", {values.changed, after, stored.data()}));
  return merged.make_array();
}

Result<ArrayPtr> ValueStore::MergeNumbers(const arrow::Array& stored, const sql::NewValues& values,
                                          const Demands& demands) const {
  const TypePtr type = TypeFor(demands);
  const int64_t length = stored.length();
  const Ranges changed = model::TruePositions(*values.changed);
  const Ranges set = Intersection(changed, model::ValidPositions(*values.after));
  // In another type or with another fill value, what stood for "missing" would no longer.
  const bool keeps_marks = type->Equals(type_) && !ChangesFill(demands);
  const Ranges kept = Intersection(Complement(changed, length),
                                   model::ValidPositions(keeps_marks ? stored : *values.before));
  std::optional<Number> mark;
  if (arrow::is_floating(type->id())) mark = std::numeric_limits<Number>::quiet_NaN();
  if (is_undecoded() && !mark) mark = model::DefaultFill(*type);
  if (const auto own = model::NumbersOf(fill_); !is_decoded() && !own.empty()) mark = own[0];

  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> numbers,
                        arrow::AllocateBuffer(length * type->byte_width()));
  model::VisitNativeType(*type, [&]<typename T>(T) {
    T* const out = numbers->mutable_data_as<T>();
    const bool is_nan = std::is_floating_point_v<T> && mark && std::isnan(*mark);
    std::fill_n(out, length,
                is_nan ? std::numeric_limits<T>::quiet_NaN()
                       : model::StoredAs<T>(mark.value_or(0)).value_or(T{}));
    for (const auto& [source, points] : {std::pair(&stored, &kept), {values.after.get(), &set}}) {
      model::VisitNumbers(*source, [&, points = points](const auto& at) {
        for (const Range& range : *points) {
          // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers, not characters.
          for (int64_t i = range.begin; i < range.end; ++i) out[i] = static_cast<T>(at(i));
        }
      });
    }
  });
  std::shared_ptr<arrow::Buffer> validity;
  if (!mark) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr valid, model::MaskOf(Union(kept, set), length));
    validity = valid->data()->buffers[1];
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, length, {validity, numbers}));
}

Result<ArrayPtr> ValueStore::MergeTexts(const arrow::Array& stored, const sql::NewValues& values,
                                        const Demands& demands) const {
  const size_t width = demands.breaks_storage ? demands.longest_text : TextWidth();
  const bool pads_with_blanks = width != SIZE_MAX && width > 1 && in_file_->coding.missing == " ";
  const std::string own_fill = model::TextOf(fill_);
  arrow::StringBuilder texts;
  std::string padded;
  for (int64_t i = 0; i < stored.length(); ++i) {
    const bool changes = values.changed->Value(i);
    std::optional<std::string_view> text = model::TextAt(changes ? *values.after : stored, i);
    if (changes && pads_with_blanks) {
      padded = text.value_or("");
      padded.resize(width, ' ');
      text = padded;
    }
    if (changes && !text && is_undecoded()) text = own_fill;
    ARROW_RETURN_NOT_OK(text ? texts.Append(*text) : texts.AppendNull());
  }
  return texts.Finish();
}

Result<std::string> ValueStore::KeptFixes(std::string_view fixes, const sql::NewValues& values,
                                          const Demands& demands) const {
  if (fixes.empty() || demands.breaks_storage || (is_undecoded() && !demands.type->Equals(type_)))
    return std::string();
  const auto width = static_cast<int64_t>(TextWidth() == SIZE_MAX ? 1 : TextWidth());
  netcdf::FixWriter kept;
  ARROW_RETURN_NOT_OK(kept.Copy(fixes, in_file_->type == netcdf::kString, [&](int64_t index) {
    return index / width < values.changed->length() && !values.changed->Value(index / width);
  }));
  return kept.Finish();
}

Status ValueStore::AdaptNumbers(const Demands& demands, RecordDraft& record) const {
  FileVariable& variable = *record.Find(name_);
  netcdf::Coding& coding = variable.coding;
  const std::optional<netcdf::TypeId> wanted = netcdf::NumberTypeOf(*demands.type);
  if (is_undecoded() && !demands.type->Equals(type_)) variable.type = *wanted;
  if (demands.breaks_storage) {
    const bool had_fill = Find(variable.attrs, "_FillValue") != nullptr;
    std::erase_if(variable.attrs, [](const netcdf::FileAttribute& attr) {
      return model::IsMovedByDecoding(attr.name) && attr.name != "units" && attr.name != "calendar";
    });
    variable.type = wanted.value_or(netcdf::kDouble);
    coding.packing.reset();
    coding.missing.reset();
    if (netcdf::IsFloat(variable.type)) coding.missing = PackNumber(NAN, variable.type);
    if (coding.missing && (had_fill || demands.has_missing))
      SetMovedAttribute(variable, "_FillValue", variable.type, *coding.missing);
  }
  const netcdf::TypeId stored = record.file.Underlying(variable.type);
  if (AddsFill(demands) && netcdf::IsInteger(stored)) {
    Number fill = model::DefaultFill(*netcdf::ArrowTypeOf(stored)).value_or(0);
    // xarray overlooks a fill value that the decoded type rounds.
    if (stored == netcdf::kInt && type_->id() == arrow::Type::FLOAT) fill = INT32_MIN;
    coding.missing = PackNumber(fill, stored);
    SetMovedAttribute(variable, "_FillValue", variable.type, *coding.missing);
  }
  record.MakeRoomFor(stored);
  if (ChangesFill(demands))
    ARROW_RETURN_NOT_OK(xarray_section::ForgetPacking(name_, record.xarray));
  const std::optional<netcdf::TypeId> in_row = netcdf::NumberTypeOf(*TypeFor(demands));
  if (!in_row || (TypeFor(demands)->Equals(type_) && !demands.breaks_storage)) return Status::OK();
  coding.dtype = *in_row == stored ? "" : netcdf::TypeName(*in_row);
  return xarray_section::SetNumberType(name_, NumpyName(*in_row), record.xarray);
}

Status ValueStore::AdaptTexts(const Demands& demands, RecordDraft& record) const {
  FileVariable& variable = *record.Find(name_);
  if (demands.breaks_storage) {
    netcdf::UniqueNames names;
    for (const netcdf::Dimension& dim : record.file.dims) names.Reserve(dim.name);
    for (const FileVariable& other : record.file.variables) names.Reserve(other.name);
    variable.dims.back() = static_cast<int>(record.file.dims.size());
    record.file.dims.push_back({names.Take(fmt::format("string{}", demands.longest_text)),
                                variable.group, static_cast<int64_t>(demands.longest_text)});
    ARROW_RETURN_NOT_OK(xarray_section::ForgetPacking(name_, record.xarray));
  }
  if (AddsFill(demands)) {
    std::string fill(variable.type == netcdf::kChar ? 1 : 0, '\0');
    if (variable.type == netcdf::kString) netcdf::AppendPackedString("", fill);
    SetMovedAttribute(variable, "_FillValue", variable.type, std::move(fill));
    variable.coding.missing = "";
    if (variable.coding.dtype.empty())
      variable.coding.dtype = variable.type == netcdf::kChar ? "object:bytes" : "object:str";
  }
  return xarray_section::FitTexts(name_, demands.longest_text, demands.adds_missing, record.xarray);
}

// Limits in packed numbers are unpacked along with the values, and a fill value in the row must
// have their type.
Status ValueStore::AdaptAttributes(RowDraft& draft, const Demands& demands) const {
  if (!netcdf::NumberTypeOf(*demands.type)) return Status::OK();
  std::vector<std::pair<Target, ScalarPtr>> changes;
  for (const Attribute& attribute : draft.FindVariable(name_)->attrs) {
    Target target{name_, attribute.name};
    std::vector<Number> numbers = model::NumbersOf(attribute.value);
    const bool is_list = attribute.value->type->id() == arrow::Type::LIST;
    if (attribute.name == "_FillValue" || attribute.name == "missing_value") {
      if (demands.type->Equals(type_) || numbers.empty()) continue;
    } else if (demands.breaks_storage && attribute.name.starts_with("valid_")) {
      ARROW_ASSIGN_OR_RAISE(const std::vector<Number> unpacked, LimitOf(draft, target));
      if (unpacked.empty() || unpacked == numbers) continue;
      numbers = unpacked;
      if (!is_list && in_file_->coding.packing && in_file_->coding.packing->scale < 0) {
        changes.emplace(changes.begin(), target, nullptr);
        target.attribute = attribute.name == "valid_min" ? "valid_max" : "valid_min";
      }
    } else {
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(auto value, model::MakeAttribute(demands.type, numbers, is_list));
    changes.emplace_back(std::move(target), std::move(value));
  }
  for (const auto& [target, value] : changes)
    ARROW_RETURN_NOT_OK(PutAttribute(draft, target, value));
  return Status::OK();
}

Status ValueStore::Adapt(RowDraft& draft, const Demands& demands, const std::string& fixes) const {
  if (in_file_ == nullptr) return Status::OK();
  ARROW_RETURN_NOT_OK(AdaptAttributes(draft, demands));
  const std::string key =
      fmt::format("store {} {} {} {} {} {} {} {}", SqlText(name_), type_->fingerprint(),
                  demands.type->fingerprint(), demands.adds_missing, demands.has_missing,
                  demands.breaks_storage, demands.longest_text, fixes);
  return draft.ChangeRecord(key, [&](RecordDraft& record) {
    record.Find(name_)->coding.fixes = fixes;
    return is_text() ? AdaptTexts(demands, record) : AdaptNumbers(demands, record);
  });
}

Status ValueStore::Store(RowDraft& draft, const sql::NewValues& values) const {
  ARROW_ASSIGN_OR_RAISE(const Demands demands, Examine(values));
  ArrayPtr& stored = draft.FindVariable(name_)->values;
  ARROW_ASSIGN_OR_RAISE(stored, Merge(*stored, values, demands));
  ARROW_ASSIGN_OR_RAISE(const std::string fixes,
                        KeptFixes(in_file_ ? in_file_->coding.fixes : "", values, demands));
  return Adapt(draft, demands, fixes);
}

}  // namespace lance_nd::edit
