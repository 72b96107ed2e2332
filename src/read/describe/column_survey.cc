#include "read/describe/column_survey.h"

#include <arrow/array/array_nested.h>

#include "model/values/missing.h"
#include "model/values/variable_reader.h"

namespace lance_nd::read {
namespace {

constexpr int64_t kSurveyedBytesAtOnce = 16 << 20;
constexpr int64_t kSurveyedValuesAtOnce = 1 << 21;

std::vector<std::string_view> DescribingAttributes() {
  std::vector<std::string_view> names = {"long_name", "coordinates", "scale_factor", "add_offset",
                                         "_Unsigned"};
  names.insert(names.end(), model::kAxisAttributes.begin(), model::kAxisAttributes.end());
  return names;
}

Range ItemsInRow(const arrow::ListArray& lists, int64_t row) {
  return {lists.value_offset(row), lists.value_offset(row + 1)};
}

Status VisitLazyValues(const model::LazyValues& lazy, const arrow::StopToken& stop,
                       const std::function<void(const arrow::Array&)>& visit) {
  for (int64_t first = 0; first < lazy.length; first += kSurveyedValuesAtOnce) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    ARROW_ASSIGN_OR_RAISE(const model::ArrayPtr values,
                          lazy.read({first, std::min(first + kSurveyedValuesAtOnce, lazy.length)}));
    visit(*values);
  }
  return Status::OK();
}

}  // namespace

bool VariableGroup::has_order() const {
  const arrow::Type::type id = part.form.type->id();
  return part.form.fault.empty() &&
         (arrow::is_numeric(id) || id == arrow::Type::TIMESTAMP || id == arrow::Type::DURATION);
}

model::TypePtr VariableGroup::type() const {
  return unpacking.is_packed || unpacking.flips_sign ? arrow::float64() : part.form.type;
}

model::Number VariableGroup::Unpacked(model::Number stored) const {
  if (!unpacking.is_packed && !unpacking.flips_sign) return stored;
  return unpacking.Scale(unpacking.WithSign(stored), *arrow::float64());
}

ValueRange VariableGroup::RangeIn(int64_t row) const {
  const Range one{row, row + 1};
  return RangeIn({&one, 1});
}

ValueRange VariableGroup::RangeIn(RangeSpan rows) const {
  ValueRange stored, range;
  for (const Range& some : rows) {
    for (const arrow::Array* bounds : {part.min.get(), part.max.get()})
      ForEachNumber(*bounds, some, [&](model::Number bound) { stored.Add(bound); });
  }
  if (stored.empty()) return range;
  range.Add(Unpacked(stored.low));
  range.Add(Unpacked(stored.high));
  return range;
}

Result<ColumnSurveyor> ColumnSurveyor::Make(model::Names& names, const model::Field& column) {
  ColumnSurveyor surveyor;
  ARROW_ASSIGN_OR_RAISE(surveyor.fields_, names.Describe(column, DescribingAttributes()));
  // Text is given no range.
  const bool wants_bounds = !arrow::is_base_binary_like(surveyor.fields_.item_type->id());
  ARROW_ASSIGN_OR_RAISE(surveyor.reader_,
                        model::MakeVariableReader(names, column, false, wants_bounds));
  return surveyor;
}

bool ColumnSurveyor::MayHoldTimesAsNumbers(model::Rows& rows) const {
  if (!arrow::is_numeric(fields_.item_type->id())) return false;
  for (const model::Field& attribute : fields_.attributes) {
    if (attribute.name != "units") continue;
    // The survey meets the same error, and reports it.
    const model::ArrayPtr units = rows.Get(attribute.path).ValueOr(nullptr);
    const Ranges having = units ? model::ValidPositions(*units) : Ranges();
    if (having.empty()) continue;
    for (const Ranges& alike : GroupEqualRows({&units, 1}, having)) {
      if (model::LooksLikeTimeUnits(model::TextAt(*units, alike[0].begin).value_or("")))
        return true;
    }
  }
  return false;
}

Status ColumnSurveyor::AddTimeReader(model::Names& names) {
  return model::MakeVariableReader(names, fields_.column, true).Value(&reader_);
}

void ColumnSurveyor::AddColumns(std::vector<ColumnPath>& columns) const {
  reader_->AddColumns(model::Depth::kOutline, columns);
  for (const model::Field& attribute : fields_.attributes) columns.push_back(attribute.path);
}

Result<std::vector<VariableGroup>> ColumnSurveyor::Survey(model::Rows& rows) const {
  model::Parts parts;
  ARROW_RETURN_NOT_OK(
      reader_->Read(rows, Complement({}, rows.size()), model::Depth::kOutline, parts));
  std::vector<VariableGroup> groups;
  for (const model::Part& part : parts) {
    arrow::ArrayVector describing = {part.dim_names};
    for (const model::Field& attribute : fields_.attributes) {
      ARROW_ASSIGN_OR_RAISE(describing.emplace_back(), rows.Get(attribute.path));
    }
    for (Ranges& alike : GroupEqualRows(describing, part.rows)) {
      model::Part some{part.form, std::move(alike), {}, part.dim_names, {}, part.min, part.max};
      ARROW_ASSIGN_OR_RAISE(groups.emplace_back(), DescribeGroup(rows, std::move(some)));
    }
  }
  return groups;
}

Result<VariableGroup> ColumnSurveyor::DescribeGroup(model::Rows& rows, model::Part part) const {
  const int64_t sample = part.rows[0].begin;
  model::Attributes attributes;
  for (const model::Field& attribute : fields_.attributes) {
    ARROW_ASSIGN_OR_RAISE(auto value, rows.ValueAt({attribute}, attribute.name, sample));
    if (value) attributes.emplace(attribute.name, std::move(value));
  }
  const auto text_of = [&](std::string_view attribute) {
    return model::TextOf(model::FindAttribute(attributes, attribute));
  };
  VariableGroup group{.part = std::move(part),
                      .evidence = {.name = name()},
                      .long_name = text_of("long_name"),
                      .coordinates = text_of("coordinates")};
  const auto& dim_names = static_cast<const arrow::ListArray&>(*group.part.dim_names);
  for (auto [item, end] = ItemsInRow(dim_names, sample); item < end; ++item)
    group.dims.emplace_back(model::TextAt(*dim_names.values(), item).value_or(""));
  const model::TypePtr& type = group.part.form.type;
  std::ranges::transform(model::kAxisAttributes, group.evidence.attributes.begin(), text_of);
  group.evidence.holds_times = type->id() == arrow::Type::TIMESTAMP;
  if (arrow::is_numeric(type->id())) group.unpacking = model::Unpacking::Of(type, attributes);
  if (!group.unpacking.is_sound && group.part.form.fault.empty())
    group.part.form.fault = "it could not be unpacked";
  if (group.has_order()) ARROW_RETURN_NOT_OK(FindUnknown(rows, group));
  return group;
}

Status ColumnSurveyor::FindUnknown(model::Rows& rows, VariableGroup& group) const {
  const model::Part& part = group.part;
  const std::string& column = fields_.column.path[0];
  group.lacks_stats =
      !part.form.has_bounds || !rows.HasTrueStats(column) || group.unpacking.flips_sign;
  if (group.lacks_stats) {
    group.unknown = part.rows;
    return Status::OK();
  }
  // A stored bound that is a fill value tells nothing. Nor do those of a split file's head.
  ARROW_ASSIGN_OR_RAISE(const auto split, rows.Lazy(column));
  ARROW_ASSIGN_OR_RAISE(const Ranges stored, rows.Having(fields_.min));
  const Ranges told =
      Intersection(model::ValidPositions(*part.min), model::ValidPositions(*part.max));
  group.unknown = Intersection(split ? part.rows : Intersection(part.rows, stored),
                               Complement(told, rows.size()));
  return Status::OK();
}

Result<int64_t> ColumnSurveyor::CountValues(model::Rows& rows, int64_t row) const {
  ARROW_ASSIGN_OR_RAISE(const model::ArrayPtr shapes, rows.Get(fields_.dim_sizes));
  if (!shapes) return Corrupt("cells of '{}' lack their dimensions", name());
  const auto& lists = static_cast<const arrow::ListArray&>(*shapes);
  double count = 1;
  ForEachNumber(*lists.values(), ItemsInRow(lists, row), [&](double size) { count *= size; });
  return count < 0x1p62 ? static_cast<int64_t>(count) : int64_t{1} << 62;
}

Status ColumnSurveyor::ReadValues(FragmentColumns& columns, RangeSpan rows,
                                  model::RecordCache& records, const arrow::StopToken& stop,
                                  const VisitValues& visit) const {
  if (rows.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const table::RowWeights weights, columns.Weigh({&fields_.values, 1}));
  int64_t first = 0;
  for (Ranges& some : weights.Batches(rows, Count(rows), kSurveyedBytesAtOnce)) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    const StoredBatch stored(columns, std::move(some));
    model::Rows batch(stored, records);
    model::Parts parts;
    ARROW_RETURN_NOT_OK(
        reader_->Read(batch, Complement({}, batch.size()), model::Depth::kValues, parts));
    for (const model::Part& part : parts) {
      if (!part.form.fault.empty()) continue;
      const auto& lists = static_cast<const arrow::ListArray&>(*part.values);
      ARROW_RETURN_NOT_OK(model::ForEachRow(part.rows, [&](int64_t row) {
        if (part.lazy) {
          return VisitLazyValues(*part.lazy, stop, [&](const arrow::Array& values) {
            visit(first + row, values, {0, values.length()});
          });
        }
        visit(first + row, *lists.values(), ItemsInRow(lists, row));
        return Status::OK();
      }));
    }
    first += batch.size();
  }
  return Status::OK();
}

}  // namespace lance_nd::read
