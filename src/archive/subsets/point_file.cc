// Points as a NetCDF file of CF's feature type "point".

#include <algorithm>
#include <filesystem>
#include <map>

#include <arrow/array/concatenate.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include "archive/subsets/new_file.h"
#include "archive/subsets/point_column.h"
#include "archive/subsets/point_spool.h"
#include "base/exceptions.h"
#include "model/axes.h"
#include "read/points/save_points.h"

namespace lance_nd {
namespace archive {
namespace {

std::string TextAttribute(const Variable& variable, std::string_view name) {
  const Attribute* found = Find(variable.attrs, name);
  return found == nullptr ? "" : found->value->ToString();
}

/// The best variable for each axis that has one.
std::map<model::Axis, Variable*> FindPointAxes(std::vector<Variable>& variables) {
  std::map<model::Axis, Variable*> axes;
  std::map<model::Axis, int> ranks;
  for (Variable& variable : variables) {
    // A list of coordinates cannot hold such a name, and it is that of an expression anyway.
    if (variable.name.find_first_of(" \t\n/") != std::string::npos) continue;
    model::AxisEvidence evidence{.name = variable.name};
    std::ranges::transform(model::kAxisAttributes, evidence.attributes.begin(),
                           [&](std::string_view name) { return TextAttribute(variable, name); });
    const auto [axis, rank] = model::MatchAxis(evidence);
    if (rank <= ranks[axis]) continue;
    ranks[axis] = rank;
    axes[axis] = &variable;
  }
  return axes;
}

/// Says on each axis what CF needs to know it, and names the axes in all other variables.
void AddCoordinates(std::vector<Variable>& variables) {
  constexpr std::pair<const char*, const char*> kMarks[] = {
      {"time", "T"}, {"latitude", "Y"}, {"longitude", "X"}, {"", "Z"}};
  std::vector<std::string> names;
  for (const auto& [axis, variable] : FindPointAxes(variables)) {
    const auto add = [&attrs = variable->attrs](const char* name, std::string text) {
      if (!text.empty() && Find(attrs, name) == nullptr)
        attrs.push_back({name, arrow::MakeScalar(std::move(text))});
    };
    const auto [standard_name, letter] = kMarks[static_cast<int>(axis) - 1];
    add("standard_name", standard_name);
    add("axis", letter);
    if (axis == model::Axis::kLatitude) add("units", "degrees_north");
    if (axis == model::Axis::kLongitude) add("units", "degrees_east");
    if (axis == model::Axis::kVertical)
      add("positive", TextAttribute(*variable, "standard_name") == "depth" ? "down" : "up");
    names.push_back(variable->name);
  }
  const auto listed = arrow::MakeScalar(fmt::format("{}", fmt::join(names, " ")));
  for (Variable& variable : variables) {
    if (!names.empty() && std::ranges::count(names, variable.name) == 0)
      variable.attrs.push_back({"coordinates", listed});
  }
}

Result<Dataset> PointHeader(const arrow::Schema& schema, const std::vector<PointColumn>& columns,
                            int64_t count, std::string_view request) {
  // A variable with the name of its dimension would have to be sorted.
  std::string dimension = "obs";
  while (schema.GetFieldIndex(dimension) >= 0) dimension += '_';
  const auto origin = [&](std::string_view key) {
    return schema.metadata() ? schema.metadata()->Get(key).ValueOr("") : "";
  };
  const std::string history =
      HistoryLine("query", origin("lance_nd:table"), origin("lance_nd:version"), request);
  Dataset dataset{{{"Conventions", arrow::MakeScalar("CF-1.11")},
                   {"featureType", arrow::MakeScalar("point")},
                   {"history", arrow::MakeScalar(history)}}};
  for (const PointColumn& column : columns) {
    ARROW_ASSIGN_OR_RAISE(Variable variable, column.Header());
    variable.dims = {dimension};
    variable.shape = {count};
    dataset.variables.push_back(std::move(variable));
  }
  AddCoordinates(dataset.variables);
  return dataset;
}

Result<int64_t> SavePointFile(arrow::RecordBatchReader& points, std::string_view path,
                              const SaveOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto file, NewNetCdfFile::At(path, options));
  const std::shared_ptr<arrow::Schema> schema = points.schema();
  std::vector<PointColumn> columns;
  for (const auto& field : schema->fields()) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), PointColumn::Of(field));
  }
  const auto watch = [&](const arrow::RecordBatch& batch) {
    for (int i = 0; i < batch.num_columns(); ++i)
      ARROW_RETURN_NOT_OK(columns[i].Watch(*batch.column(i)));
    return options.stop.Poll();
  };
  ARROW_ASSIGN_OR_RAISE(PointSpool spool, PointSpool::Fill(points, watch));
  ARROW_ASSIGN_OR_RAISE(const Dataset header,
                        PointHeader(*schema, columns, spool.size(), options.request));
  const auto read =
      [&](size_t column, const std::vector<int64_t>& start,
          const std::vector<int64_t>& count) -> Result<std::shared_ptr<arrow::Array>> {
    ARROW_ASSIGN_OR_RAISE(const auto pieces,
                          spool.Read(static_cast<int>(column), {start[0], start[0] + count[0]}));
    ARROW_ASSIGN_OR_RAISE(const auto values, arrow::Concatenate(pieces));
    return columns[column].Stored(*values);
  };
  ARROW_RETURN_NOT_OK(file.Write(header, read));
  return spool.size();
}

}  // namespace
}  // namespace archive

Result<int64_t> SavePoints(arrow::RecordBatchReader& points, std::string_view path,
                           const SaveOptions& options) try {
  const std::string ending =
      arrow::internal::AsciiToLower(std::filesystem::path(path).extension().native());
  if (ending == ".nc" || ending == ".nc4") return archive::SavePointFile(points, path, options);
  return read::SaveFlatPoints(points, path);
} catch (...) {
  return CaughtError();
}

Result<int64_t> SavePoints(arrow::RecordBatchReader& points, std::string_view path) {
  return SavePoints(points, path, {});
}

}  // namespace lance_nd
