#include "sql/query/labels.h"

#include <algorithm>
#include <utility>

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "model/time/time_units.h"
#include "model/units.h"

#include "sql/evaluation/datum_view.h"
#include "sql/functions/aggregates.h"

namespace lance_nd::sql {
namespace {

constexpr size_t kUnitsLabel = 0;
constexpr size_t kLongNameLabel = 1;

bool CallsOneOf(const Syntax& syntax, std::initializer_list<std::string_view> functions) {
  return std::ranges::any_of(functions, [&](std::string_view name) { return syntax.IsCall(name); });
}

/// Whether that child gives the values of its parent, or values in the same units.
bool PassesOn(const Syntax& syntax, size_t child) {
  using enum Syntax::Kind;
  if (syntax.kind == kCase || syntax.kind == kCaseOf)
    return child + 1 == syntax.children.size() ||
           (child > 0 && child % 2 == (syntax.kind == kCase ? 1 : 0));
  if (CallsOneOf(syntax, {"coalesce", "greatest", "least"})) return true;
  return child == 0 && (syntax.kind == kCast || syntax.kind == kTryCast ||
                        AggregateOf(syntax).value_or(Aggregate::kCount) != Aggregate::kCount ||
                        CallsOneOf(syntax, {"in_units", "nullif", "nd_min", "nd_max", "round",
                                            "floor", "ceil", "trunc", "abs"}));
}

}  // namespace

void Labels::Tally::Add(const Tally& other) {
  packed_.insert(other.packed_.begin(), other.packed_.end());
  for (const auto& [place, counts] : other.counts_) {
    for (const auto& [text, rows] : counts) counts_[place][text] += rows;
  }
}

Labels::Labels(const std::vector<QueryItem>& selected, model::Names& names) {
  for (const QueryItem& item : selected) {
    std::vector<Source>& sources = sources_of_column_.emplace_back();
    if (!AddSources(item.syntax, {}, names, sources)) sources.clear();
  }
}

size_t Labels::AddVariable(const model::Fields& columns, model::Names& names) {
  const size_t index =
      std::ranges::find(variables_, columns[0].name, &Variable::name) - variables_.begin();
  if (index < variables_.size()) return index;
  Variable& variable = variables_.emplace_back(Variable{columns[0].name});
  for (const model::Field& column : columns) {
    for (const std::string_view factor : {"scale_factor", "add_offset"})
      std::ranges::move(names.FindAttribute(column, factor), std::back_inserter(variable.factors));
    for (size_t label = 0; label < std::size(kNames); ++label) {
      std::ranges::move(names.FindAttribute(column, kNames[label]),
                        std::back_inserter(variable.attributes[label]));
    }
  }
  return index;
}

bool Labels::AddSources(const Syntax& syntax, Source source, model::Names& names,
                        std::vector<Source>& sources) {
  if (IsConstant(syntax)) return true;
  if (syntax.kind == Syntax::Kind::kName) {
    model::Fields columns = names.FindColumn(syntax.text);
    std::erase_if(columns, [](const model::Field& field) { return !field.is_variable(); });
    if (columns.empty()) return false;
    source.variable = AddVariable(columns, names);
    sources.push_back(std::move(source));
    return true;
  }
  if (syntax.IsCall("in_units") && syntax.children.size() == 2)
    source.units = Trimmed(syntax.children[1].text);
  const std::optional<Aggregate> aggregate = AggregateOf(syntax);
  source.keeps_names &=
      aggregate != Aggregate::kSum && aggregate != Aggregate::kStddev && !syntax.IsCall("abs");
  source.is_cast |= syntax.kind == Syntax::Kind::kCast || syntax.kind == Syntax::Kind::kTryCast;
  bool passes_on = false;
  for (size_t i = 0; i < syntax.children.size(); ++i) {
    if (!PassesOn(syntax, i)) continue;
    if (!AddSources(syntax.children[i], source, names, sources)) return false;
    passes_on = true;
  }
  return passes_on;
}

Status Labels::FindPacked(const model::StoredRows& stored, RangeSpan rows, Tally& tally) const {
  for (size_t i = 0; i < variables_.size(); ++i) {
    for (const model::Field& factor : variables_[i].factors) {
      if (!stored.Holds(factor.path)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto values, stored.Read({&factor.path, 1}, rows));
      if (values[0]->null_count() < values[0]->length()) tally.packed_.insert(i);
    }
  }
  return Status::OK();
}

Status Labels::Read(const model::StoredRows& stored, RangeSpan rows, Tally& tally) const {
  if (rows.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(FindPacked(stored, rows, tally));
  std::vector<model::ColumnPath> paths;
  std::vector<Tally::Counts*> counts;
  for (size_t i = 0; i < variables_.size(); ++i) {
    for (size_t label = 0; label < std::size(kNames); ++label) {
      for (const model::Field& field : variables_[i].attributes[label]) {
        if (FamilyOf(field.type) != Family::kText || !stored.Holds(field.path)) continue;
        paths.push_back(field.path);
        counts.push_back(&tally.counts_[{i, label}]);
      }
    }
  }
  if (paths.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector arrays, stored.Read(paths, rows));
  for (size_t i = 0; i < arrays.size(); ++i) {
    const DatumView texts(arrays[i]);
    for (int64_t row = 0, length = arrays[i]->length(); row < length;) {
      const int64_t end = texts.EndOfRun(row, length);
      const std::string_view text = texts.IsNull(row) ? "" : Trimmed(texts.Text(row));
      if (!text.empty()) (*counts[i])[std::string(text)] += end - row;
      row = end;
    }
  }
  return Status::OK();
}

Result<std::string> Labels::Choose(const std::vector<Source>& sources, size_t label,
                                   const Tally& tally) const {
  // The most usual first, for each source.
  std::vector<model::Units> texts;
  for (const Source& source : sources) {
    if (label != kUnitsLabel && !source.keeps_names) return "";
    if (label == kUnitsLabel && tally.packed_.contains(source.variable)) return "";
    const bool is_salinity = model::NamesSalinity(variables_[source.variable].name);
    const auto found = tally.counts_.find({source.variable, label});
    if (label == kUnitsLabel && !source.units.empty()) {
      texts.push_back({source.units, is_salinity});
    } else if (found != tally.counts_.end() && !found->second.empty()) {
      const auto rows = [](const auto& entry) { return entry.second; };
      texts.push_back({std::ranges::max_element(found->second, {}, rows)->first, is_salinity});
      if (source.is_cast && model::LooksLikeTimeUnits(texts.back().spelling)) return "";
      // A long name is prose, which each maker of files words in another way.
      if (label == kLongNameLabel) continue;
      for (const auto& [text, count] : found->second) texts.push_back({text, is_salinity});
    }
  }
  for (const model::Units& text : texts) {
    if (text.spelling == texts[0].spelling) continue;
    if (label != kUnitsLabel) return "";
    ARROW_ASSIGN_OR_RAISE(const auto relation, model::CompareUnits(texts[0], text));
    if (relation != model::UnitsRelation::kSame) return "";
  }
  return texts.empty() ? "" : texts[0].spelling;
}

Result<arrow::FieldVector> Labels::Attach(arrow::FieldVector fields, const Tally& tally) const {
  for (size_t i = 0; i < sources_of_column_.size(); ++i) {
    const auto metadata = std::make_shared<arrow::KeyValueMetadata>();
    for (size_t label = 0; label < std::size(kNames); ++label) {
      // The units of a file's times are not those of timestamps.
      if (label == kUnitsLabel && !IsNumeric(FamilyOf(fields[i]->type()))) continue;
      ARROW_ASSIGN_OR_RAISE(std::string text, Choose(sources_of_column_[i], label, tally));
      if (!text.empty()) metadata->Append(std::string(kNames[label]), std::move(text));
    }
    if (metadata->size() > 0) fields[i] = fields[i]->WithMetadata(metadata);
  }
  return fields;
}

}  // namespace lance_nd::sql
