#include <algorithm>
#include <map>

#include <arrow/array/array_nested.h>
#include <arrow/array/builder_base.h>
#include <arrow/scalar.h>

#include "model/values/missing.h"
#include "model/values/subject.h"
#include "model/values/types.h"
#include "model/values/values.h"

namespace lance_nd::model {
namespace {

bool IsLimit(std::string_view name) {
  return name == "valid_min" || name == "valid_max" || name == "valid_range";
}

/// A negative scale makes the greatest stored number the least value.
std::string_view OtherLimit(std::string_view name) {
  return name == "valid_min" ? "valid_max" : name == "valid_max" ? "valid_min" : name;
}

bool IsList(const TypePtr& type) { return type->id() == arrow::Type::LIST; }

TypePtr TypeOfItems(const TypePtr& type) { return IsList(type) ? ItemType(type) : type; }

TypePtr OwnType(const AttributeTypes& types, std::string_view name, const TypePtr& stored) {
  const auto found = types.find(name);
  return found == types.end() ? TypeOfItems(stored) : found->second;
}

class AttributeReader final : public PartReader {
 public:
  AttributeReader(Names& names, const Reference& reference)
      : fields_(reference.fields), name_(fields_.empty() ? reference.last_name : fields_[0].name) {
    const bool of_variable =
        !reference.owners.empty() &&
        (fields_.empty() ? IsMovedByDecoding(name_) : fields_[0].is_attribute());
    if (!of_variable) return;
    variable_ = reference.owners[0].name;
    for (const Field& owner : reference.owners) {
      const Fields values = names.FindChild({owner}, kValues);
      const bool has_times = !values.empty() && IsList(values[0].type) &&
                             (ItemType(values[0].type)->id() == arrow::Type::TIMESTAMP ||
                              ItemType(values[0].type)->id() == arrow::Type::DURATION);
      if (IsMovedByDecoding(name_) && (has_times || (name_ != "units" && name_ != "calendar"))) {
        owners_with_moved_.push_back({owner.path[0], std::string(kDimSizes)});
      }
      if (!IsLimit(name_)) continue;
      std::ranges::move(names.FindAttribute(owner, OtherLimit(name_)),
                        std::back_inserter(other_limit_));
    }
  }

  void AddColumns(Depth, std::vector<ColumnPath>& columns) const override {
    for (const Field& field : fields_) columns.push_back(field.path);
    columns.insert(columns.end(), owners_with_moved_.begin(), owners_with_moved_.end());
    if (std::ranges::any_of(fields_, MayBeWidened)) columns.push_back(PlainPath());
  }

  void AddLikelyForms(std::vector<Form>& forms) const override {
    for (const Field& field : fields_) forms.push_back({Form::Kind::kValue, field.type});
    if (owners_with_moved_.empty()) return;
    forms.push_back({Form::Kind::kValue, arrow::utf8()});
    forms.push_back({Form::Kind::kValue, arrow::float64()});
  }

  Status Read(Rows& rows, RangeSpan open, Depth, Parts& parts) const override {
    ARROW_ASSIGN_OR_RAISE(Ranges told, FindRowsToLookUp(rows));
    told = Intersection(told, open);
    Ranges left = Intersection(open, Complement(told, rows.size()));
    for (const Field& field : fields_) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, rows.Get(field.path));
      if (!values) continue;
      Ranges having = Intersection(left, ValidPositions(*values));
      if (&field != &fields_.back()) left = Intersection(left, Complement(having, rows.size()));
      if (having.empty()) continue;
      ARROW_RETURN_NOT_OK(AddPart(values, std::move(having), parts));
      if (field.is_raw && !field.is_alone && field.variable.empty()) {
        parts.back().form.fault = "its stats are of undecoded values";
      }
    }
    return told.empty() ? Status::OK() : ReadWithRecords(rows, told, parts);
  }

 private:
  /// 0.1 widened attributes too. A wider integer changes no answer.
  static bool MayBeWidened(const Field& field) {
    return field.is_attribute() && arrow::is_floating(TypeOfItems(field.type)->id());
  }

  Result<Ranges> FindRowsToLookUp(Rows& rows) const {
    Ranges told;
    Ranges held;
    if (IsLimit(name_) || !owners_with_moved_.empty()) {
      for (const Field& field : fields_) {
        ARROW_ASSIGN_OR_RAISE(const Ranges having, rows.Having(field.path));
        held = Union(held, having);
      }
    }
    for (const ColumnPath& owner : owners_with_moved_) {
      ARROW_ASSIGN_OR_RAISE(const Ranges having, rows.Having(owner));
      told = Union(told, Intersection(having, Complement(held, rows.size())));
    }
    if (!variable_.empty() && IsLimit(name_)) told = held;
    for (const Field& field : other_limit_) {
      ARROW_ASSIGN_OR_RAISE(const Ranges having, rows.Having(field.path));
      told = Union(told, having);
    }
    for (const Field& field : fields_) {
      if (!MayBeWidened(field)) continue;
      ARROW_ASSIGN_OR_RAISE(const Ranges narrow, FindMaybeNarrower(rows, field));
      told = Union(told, narrow);
    }
    return told;
  }

  static Result<Ranges> FindMaybeNarrower(Rows& rows, const Field& field) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, rows.Get(field.path));
    ARROW_ASSIGN_OR_RAISE(const Ranges plain, rows.Plain());
    if (!values) return Ranges();
    Ranges doubtful = Intersection(ValidPositions(*values), Complement(plain, rows.size()));
    if (IsList(field.type)) return doubtful;
    return RowsWhere(doubtful, [&](int64_t row) {
      return FitInto(*values, {row, row + 1}, *arrow::float32()) ||
             FitInto(*values, {row, row + 1}, *arrow::int64());
    });
  }

  /// Null if the row has none.
  Result<ScalarPtr> LookUp(Rows& rows, int64_t row) const {
    ARROW_ASSIGN_OR_RAISE(ScalarPtr value, rows.ValueAt(fields_, name_, row));
    const Record* record = rows.record(row);
    const VariableRecord* variable = record != nullptr ? record->Find(variable_) : nullptr;
    if (record == nullptr || (!variable_.empty() && variable == nullptr)) return value;
    if (variable != nullptr && IsLimit(name_)) {
      ARROW_ASSIGN_OR_RAISE(const auto limit, UnpackLimit(rows, row, *variable));
      if (limit) return *limit;
    }
    if (!value) return variable ? FindAttribute(variable->moved_attributes, name_) : nullptr;
    const TypePtr own =
        OwnType(variable ? variable->attribute_types : record->attribute_types, name_, value->type);
    const ArrayPtr items = ItemsOf(value);
    const bool narrows = IsNarrower(*own, *items->type()) && own->id() != arrow::Type::HALF_FLOAT &&
                         items->null_count() == 0 && FitInto(*items, {0, items->length()}, *own);
    return narrows ? MakeAttribute(own, NumbersOf(value), IsList(value->type)) : value;
  }

  /// Nothing if the limit stays as it is written.
  Result<std::optional<ScalarPtr>> UnpackLimit(Rows& rows, int64_t row,
                                               const VariableRecord& variable) const {
    if (variable.is_undecoded || !variable.own_type) return std::nullopt;
    const Unpacking unpacking = Unpacking::Of(
        variable.stored_type ? variable.stored_type : variable.own_type, variable.moved_attributes);
    if ((!unpacking.is_packed && !unpacking.flips_sign) || !unpacking.is_sound) return std::nullopt;
    // Floats beside packed integers are in the units of the values already.
    const auto is_packed = [&](const ScalarPtr& limit, std::string_view name) {
      if (!limit) return false;
      const TypePtr type = OwnType(variable.attribute_types, name, limit->type);
      return arrow::is_integer(type->id()) || type == variable.stored_type;
    };
    ARROW_ASSIGN_OR_RAISE(ScalarPtr limit, rows.ValueAt(fields_, name_, row));
    bool unpacks = is_packed(limit, name_);
    if (unpacking.scale < 0 && (unpacks || !limit)) {
      ARROW_ASSIGN_OR_RAISE(limit, rows.ValueAt(other_limit_, OtherLimit(name_), row));
      if (!is_packed(limit, OtherLimit(name_))) return std::optional(ScalarPtr());
      unpacks = true;
    }
    if (!unpacks) return std::nullopt;
    const TypePtr& type =
        variable.own_type->id() == arrow::Type::FLOAT ? variable.own_type : arrow::float64();
    std::vector<Number> numbers = NumbersOf(limit);
    for (Number& number : numbers) number = unpacking.Scale(unpacking.WithSign(number), *type);
    if (unpacking.scale < 0) std::ranges::reverse(numbers);
    return MakeAttribute(type, numbers, IsList(limit->type));
  }

  Status ReadWithRecords(Rows& rows, RangeSpan told, Parts& parts) const {
    struct Column {
      std::unique_ptr<arrow::ArrayBuilder> values;
      Ranges rows;
    };
    ARROW_RETURN_NOT_OK(rows.LoadRecords(told));
    std::map<std::string, Column> by_type;
    ARROW_RETURN_NOT_OK(ForEachRow(told, [&](int64_t row) -> Status {
      ARROW_ASSIGN_OR_RAISE(const ScalarPtr value, LookUp(rows, row));
      if (!value) return Status::OK();
      Column& column = by_type[value->type->fingerprint()];
      if (!column.values)
        ARROW_RETURN_NOT_OK(arrow::MakeBuilder(value->type).Value(&column.values));
      ARROW_RETURN_NOT_OK(column.values->AppendNulls(row - column.values->length()));
      Extend(column.rows, {row, row + 1});
      return column.values->AppendScalar(*value);
    }));
    for (auto& [type, column] : by_type) {
      ARROW_RETURN_NOT_OK(column.values->AppendNulls(rows.size() - column.values->length()));
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, column.values->Finish());
      ARROW_RETURN_NOT_OK(AddPart(values, std::move(column.rows), parts));
    }
    return Status::OK();
  }

  /// A float that was worked out from unwritten values has their default fill. That of an integer
  /// is an ordinary limit or count.
  Status AddPart(const ArrayPtr& values, Ranges having, Parts& parts) const {
    const bool is_list = IsList(values->type());
    const ArrayPtr items =
        is_list ? static_cast<const arrow::ListArray&>(*values).values() : values;
    Meaning meaning{items->type()};
    const std::optional<Number> fill = DefaultFill(*items->type());
    if (fill && arrow::is_floating(items->type_id()) && !IsMovedByDecoding(name_)) {
      meaning.missing.push_back(*fill);
    }
    const Stretch all{{0, items->length()}, &meaning};
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr meant, Interpret(items, {&all, 1}));
    parts.push_back({{Form::Kind::kValue, values->type()},
                     std::move(having),
                     is_list ? WithItems(*values, meant) : meant});
    return Status::OK();
  }

  const Fields fields_;
  const std::string name_;
  /// Empty unless it is an attribute of a variable.
  std::string variable_;
  /// For each column whose rows may have it in their record, a field that all those rows have.
  std::vector<ColumnPath> owners_with_moved_;
  Fields other_limit_;
};

}  // namespace

std::shared_ptr<const PartReader> MakeAttributeReader(Names& names, const Reference& reference) {
  return std::make_shared<AttributeReader>(names, reference);
}

}  // namespace lance_nd::model
