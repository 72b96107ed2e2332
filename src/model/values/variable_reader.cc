#include "model/values/variable_reader.h"

#include <algorithm>
#include <deque>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>

#include "base/text.h"
#include "model/values/missing.h"
#include "model/values/row_comparer.h"
#include "model/values/types.h"
#include "model/values/values.h"

namespace lance_nd::model {
namespace {

constexpr std::string_view kDescriptions[] = {"standard_name", "long_name"};
constexpr std::string_view kOfAxis[] = {"bounds", "climatology", "units", "calendar"};

Range ItemsOfRows(const arrow::Array& lists, Range rows) {
  const auto& list = static_cast<const arrow::ListArray&>(lists);
  return {list.value_offset(rows.begin), list.value_offset(rows.end)};
}

const ArrayPtr& ItemsOfLists(const arrow::Array& lists) {
  return static_cast<const arrow::ListArray&>(lists).values();
}

class VariableReader final : public PartReader {
 public:
  VariableFields fields;
  Fields descriptions;
  /// The variables that may have this one as their bounds.
  std::vector<VariableFields> axes;
  Evidence::Times times = Evidence::Times::kWhereMeant;

  void AddColumns(Depth depth, std::vector<ColumnPath>& columns) const override {
    columns.insert(columns.end(), {PlainPath(), fields.dim_names});
    for (const Field& attribute : fields.attributes) columns.push_back(attribute.path);
    if (depth == Depth::kValues) {
      columns.insert(columns.end(), {fields.values, fields.dim_sizes});
      return;
    }
    if (!fields.min.empty()) columns.insert(columns.end(), {fields.min, fields.max});
    // Only the values tell whether such times can be decoded.
    if (fields.column.is_raw && times == Evidence::Times::kAlways) columns.push_back(fields.values);
  }

  void AddColumnsOfOthers(std::vector<ColumnPath>& columns) const override {
    for (const VariableFields& axis : axes) {
      for (const Field& attribute : axis.attributes) columns.push_back(attribute.path);
    }
  }

  void AddLikelyForms(std::vector<Form>& forms) const override {
    forms.push_back(FormOf({.type = fields.item_type}));
    const bool may_be_times = times == Evidence::Times::kAlways ||
                              (times == Evidence::Times::kWhereMeant && fields.column.is_raw);
    if (may_be_times && arrow::is_numeric(fields.item_type->id())) {
      forms.push_back(FormOf({.type = TimeType(Calendar::kProleptic), .time_units = TimeUnits()}));
    }
  }

  Status Read(Rows& rows, RangeSpan open, Depth depth, Parts& parts) const override {
    ARROW_ASSIGN_OR_RAISE(Ranges present, rows.Having(fields.dim_names));
    present = Intersection(present, open);
    if (depth == Depth::kValues) ARROW_RETURN_NOT_OK(DropBlanks(rows, present));
    if (present.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Ranges plain, FindPlain(rows, present, depth));
    ARROW_RETURN_NOT_OK(rows.LoadRecords(Intersection(present, Complement(plain, rows.size()))));
    std::deque<Meaning> meanings;
    ARROW_ASSIGN_OR_RAISE(const auto runs, FindMeanings(rows, present, plain, depth, meanings));

    std::vector<Form> forms;
    std::vector<std::vector<Stretch>> runs_of_form;
    for (const Stretch& run : runs) {
      const Form form = FormOf(*run.meaning);
      const size_t index = std::ranges::find(forms, form) - forms.begin();
      if (index == forms.size()) forms.push_back(form);
      runs_of_form.resize(forms.size());
      runs_of_form[index].push_back(run);
    }
    for (size_t i = 0; i < forms.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), MakePart(rows, forms[i], runs_of_form[i], depth));
    }
    return Status::OK();
  }

 private:
  Form FormOf(const Meaning& meaning) const {
    const bool is_usable = meaning.fault.empty();
    return {Form::Kind::kVariable,  is_usable ? meaning.type : fields.item_type,
            meaning.units,          meaning.fault,
            fields.column.position, !fields.min.empty() && is_usable && !meaning.time_units,
            !meaning.is_padded,     meaning.rounds_to_micros};
  }

  Result<ArrayPtr> GetValues(Rows& rows) const {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr lists, rows.Get(fields.values));
    if (lists) return lists;
    return Corrupt("'{}' has dimensions but no values", fields.column.name);
  }

  /// When Lance adds a column, deleted rows get a cell with neither dimensions nor a value. A purge
  /// searches those rows too.
  Status DropBlanks(Rows& rows, Ranges& present) const {
    if (present.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr names, rows.Get(fields.dim_names));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, GetValues(rows));
    const Ranges blanks = RowsWhere(present, [&](int64_t row) {
      const Range one{row, row + 1};
      return ItemsOfRows(*names, one).size() == 0 && ItemsOfRows(*values, one).size() == 0;
    });
    if (!blanks.empty()) present = Intersection(present, Complement(blanks, rows.size()));
    return Status::OK();
  }

  /// Those of `present` that need no record for this variable.
  Result<Ranges> FindPlain(Rows& rows, const Ranges& present, Depth depth) const {
    if (fields.column.is_raw || fields.column.is_widened) return Ranges();
    ARROW_ASSIGN_OR_RAISE(Ranges marked, rows.Plain());
    marked = Intersection(marked, present);
    if (depth == Depth::kOutline || marked.empty()) return marked;
    ARROW_ASSIGN_OR_RAISE(const auto lazy, rows.Lazy(fields.column.path[0]));
    if (lazy) return Ranges();
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr lists, GetValues(rows));
    const arrow::Array& items = *ItemsOfLists(*lists);
    if (!LooksUnwritten(items, {0, items.length()})) return marked;
    return RowsWhere(marked, [&](int64_t row) {
      return !LooksUnwritten(items, ItemsOfRows(*lists, {row, row + 1}));
    });
  }

  /// Stretches of rows, not of items. A row nearly always means what the one before it does.
  Result<std::vector<Stretch>> FindMeanings(Rows& rows, const Ranges& present, const Ranges& plain,
                                            Depth depth, std::deque<Meaning>& meanings) const {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr is_plain, MaskOf(plain, rows.size()));
    const auto plain_at = [bits = is_plain->data()->buffers[1]->data()](int64_t row) {
      return arrow::bit_util::GetBit(bits, row);
    };
    std::vector<RowComparer> attributes;
    for (const Field& attribute : fields.attributes) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, rows.Get(attribute.path));
      if (values && values->null_count() < values->length() && !IsSameInAll(*values, present))
        attributes.emplace_back(*values);
    }
    std::vector<Stretch> runs;
    if (attributes.empty() && plain == present) {
      bool is_shared = true;
      ARROW_ASSIGN_OR_RAISE(meanings.emplace_back(),
                            FindMeaning(rows, present[0].begin, true, depth, is_shared));
      if (is_shared && !meanings.back().time_units) {
        for (const Range& range : present) runs.push_back({range, &meanings.back()});
        return runs;
      }
    }
    int64_t earlier = -1;
    const Meaning* shared = nullptr;
    ARROW_RETURN_NOT_OK(ForEachRow(present, [&](int64_t row) -> Status {
      const auto repeats = [&](const RowComparer& values) { return values.AreSame(row, earlier); };
      if (earlier < 0 || plain_at(row) != plain_at(earlier) ||
          (!plain_at(row) && rows.record(row) != rows.record(earlier)) ||
          !std::ranges::all_of(attributes, repeats)) {
        bool is_shared = true;
        ARROW_ASSIGN_OR_RAISE(meanings.emplace_back(),
                              FindMeaning(rows, row, plain_at(row), depth, is_shared));
        shared = &meanings.back();
        earlier = is_shared ? row : -1;
      }
      const Meaning* meaning = shared;
      if (meaning->time_units || (depth == Depth::kValues && !plain_at(row))) {
        ARROW_ASSIGN_OR_RAISE(auto other, CheckAgainstValues(rows, row, *meaning));
        if (other) meaning = &meanings.emplace_back(std::move(*other));
      }
      if (runs.empty() || runs.back().meaning != meaning || runs.back().items.end != row) {
        runs.push_back({{row, row}, meaning});
      }
      ++runs.back().items.end;
      return Status::OK();
    }));
    return runs;
  }

  /// Clears `is_shared` if it has looked at more than the record and the telling attributes.
  Result<Meaning> FindMeaning(Rows& rows, int64_t row, bool is_plain, Depth depth,
                              bool& is_shared) const {
    const Record* record = is_plain ? nullptr : rows.record(row);
    if (record != nullptr && !record->fault.empty()) return Meaning{.fault = record->fault};
    Evidence evidence{fields.item_type,
                      fields.column.is_raw,
                      fields.column.is_widened,
                      record != nullptr ? record->Find(fields.column.name) : nullptr,
                      is_plain,
                      {},
                      times};
    for (const Field& attribute : fields.attributes) {
      ARROW_ASSIGN_OR_RAISE(auto value, rows.ValueAt({attribute}, attribute.name, row));
      if (value) evidence.attributes.emplace(attribute.name, std::move(value));
    }
    if (!axes.empty() && !evidence.attributes.contains("units")) {
      is_shared = false;
      ARROW_RETURN_NOT_OK(InheritFromAxis(rows, row, evidence.attributes));
    }
    Meaning meaning = MeaningOf(evidence);
    // `FindPlain` has seen that it does not occur.
    if (is_plain && depth == Depth::kValues)
      std::erase(meaning.missing, DefaultFill(*meaning.type));
    if (meaning.units.spelling.empty()) return meaning;
    if (MayBeSalinityUnits(meaning.units.spelling) && !NamesSalinity(fields.column.name)) {
      is_shared = descriptions.empty();
      for (const std::string_view name : kDescriptions) {
        ARROW_ASSIGN_OR_RAISE(evidence.attributes[std::string(name)],
                              rows.ValueAt(descriptions, name, row));
      }
    }
    meaning.units = UnitsOf(fields.column.name, evidence.attributes);
    return meaning;
  }

  Status InheritFromAxis(Rows& rows, int64_t row, Attributes& attributes) const {
    for (const VariableFields& axis : axes) {
      ARROW_ASSIGN_OR_RAISE(ScalarPtr bounds, rows.ValueAt(axis.attributes, "bounds", row));
      if (!bounds)
        ARROW_RETURN_NOT_OK(rows.ValueAt(axis.attributes, "climatology", row).Value(&bounds));
      const std::string& name = axis.column.name;
      const std::string group = name.substr(0, name.rfind('/') + 1);
      if (!bounds || group + std::string(Trimmed(TextOf(bounds))) != fields.column.name) continue;
      ARROW_RETURN_NOT_OK(rows.LoadRecords(Ranges{{row, row + 1}}));
      const VariableRecord* record = rows.record(row) ? rows.record(row)->Find(name) : nullptr;
      Attributes inherited;
      for (const char* key : {"units", "calendar"}) {
        ARROW_ASSIGN_OR_RAISE(ScalarPtr value, rows.ValueAt(axis.attributes, key, row));
        if (!value && record != nullptr) value = FindAttribute(record->moved_attributes, key);
        if (value) inherited.emplace(key, std::move(value));
      }
      if (LooksLikeTimeUnits(TextOf(FindAttribute(inherited, "units"))))
        attributes.merge(inherited);
      break;
    }
    return Status::OK();
  }

  /// Another meaning, if the row's values do not allow this one.
  Result<std::optional<Meaning>> CheckAgainstValues(Rows& rows, int64_t row,
                                                    const Meaning& meaning) const {
    const bool narrows = meaning.fault.empty() && IsNarrower(*meaning.type, *fields.item_type);
    if (!narrows && !meaning.time_units) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr lists, GetValues(rows));
    const ArrayPtr& items = ItemsOfLists(*lists);
    const Range range = ItemsOfRows(*lists, {row, row + 1});
    if (narrows) {
      if (FitInto(*items, range, *meaning.type)) return std::nullopt;
      Meaning wide = meaning;
      wide.type = fields.item_type;
      return wide;
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr decoded,
                          DecodeStoredTimes(items->Slice(range.begin, range.size()), meaning));
    if (decoded) return std::nullopt;
    return Meaning{.fault = "a time is out of range"};
  }

  Result<Part> MakePart(Rows& rows, const Form& form, std::vector<Stretch>& runs,
                        Depth depth) const {
    Part part{form};
    for (const Stretch& run : runs) Extend(part.rows, run.items);
    ARROW_ASSIGN_OR_RAISE(part.dim_names, rows.Get(fields.dim_names));
    if (depth == Depth::kOutline) {
      if (!form.has_bounds) return part;
      ARROW_ASSIGN_OR_RAISE(part.min, ReadBounds(rows, fields.min, runs, false));
      ARROW_ASSIGN_OR_RAISE(part.max, ReadBounds(rows, fields.max, runs, true));
      return part;
    }
    ARROW_ASSIGN_OR_RAISE(part.dim_sizes, rows.Get(fields.dim_sizes));
    if (!part.dim_sizes) return Corrupt("cells of '{}' lack their dimensions", fields.column.name);
    ARROW_ASSIGN_OR_RAISE(part.values, GetValues(rows));
    if (!form.fault.empty()) return part;
    for (Stretch& run : runs) {
      if (run.meaning->time_units && !run.meaning->unpacking.is_packed)
        part.counted_times.emplace_back(run.items, *run.meaning->time_units);
      run.items = ItemsOfRows(*part.values, run.items);
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr items, Interpret(ItemsOfLists(*part.values), runs));
    part.values = WithItems(*part.values, items);
    ARROW_ASSIGN_OR_RAISE(part.lazy, rows.Lazy(fields.column.path[0]));
    if (part.lazy) part.lazy->read = Interpreting(part.lazy->read, *runs[0].meaning);
    return part;
  }

  using ReadItems = decltype(LazyValues::read);
  ReadItems Interpreting(const ReadItems& read, const Meaning& meaning) const {
    return [this, read, meaning](Range range) -> Result<ArrayPtr> {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr items, read(range));
      const Stretch all{{0, items->length()}, &meaning};
      if (IsNarrower(*meaning.type, *fields.item_type) &&
          !FitInto(*items, all.items, *meaning.type))
        return Corrupt("another program has changed a part of '{}'", fields.column.name);
      return Interpret(items, {&all, 1});
    };
  }

  Result<ArrayPtr> ReadBounds(Rows& rows, const ColumnPath& path, std::span<const Stretch> runs,
                              bool is_max) const {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr bounds, rows.Get(path));
    return bounds && rows.HasTrueStats(fields.column.path[0])
               ? InterpretBounds(bounds, runs, is_max)
               : arrow::MakeArrayOfNull(runs[0].meaning->type, rows.size());
  }
};

}  // namespace

Result<std::shared_ptr<const PartReader>> MakeVariableReader(Names& names, const Field& column,
                                                             bool wants_times, bool wants_bounds) {
  auto reader = std::make_shared<VariableReader>();
  ARROW_ASSIGN_OR_RAISE(reader->fields, names.Describe(column, kTellingAttributes));
  if (!wants_bounds) reader->fields.min = reader->fields.max = {};
  for (const std::string_view name : kDescriptions) {
    std::ranges::move(names.FindAttribute(column, name), std::back_inserter(reader->descriptions));
  }
  if (column.is_raw && column.is_alone) {
    reader->times = Evidence::Times::kAsStored;
  } else if ((wants_times || column.is_raw) && arrow::is_numeric(reader->fields.item_type->id())) {
    reader->times = Evidence::Times::kAlways;
    for (const Field& axis : names.AllVariables()) {
      if (names.FindAttribute(axis, "bounds").empty() &&
          names.FindAttribute(axis, "climatology").empty()) {
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(reader->axes.emplace_back(), names.Describe(axis, kOfAxis));
    }
  }
  return reader;
}

Units UnitsOf(std::string_view variable, const Attributes& attributes) {
  Units units{std::string(Trimmed(TextOf(FindAttribute(attributes, "units"))))};
  const auto describes_salinity = [&](std::string_view name) {
    return NamesSalinity(TextOf(FindAttribute(attributes, name)));
  };
  units.of_salinity =
      MayBeSalinityUnits(units.spelling) &&
      (NamesSalinity(variable) || std::ranges::any_of(kDescriptions, describes_salinity));
  return units;
}

}  // namespace lance_nd::model
