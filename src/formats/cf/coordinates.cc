#include "formats/cf/coordinates.h"

#include <algorithm>
#include <set>
#include <utility>

#include <arrow/scalar.h>

#include "formats/netcdf/file_limits.h"

namespace lance_nd::netcdf {
namespace {

constexpr std::string_view kSpace = " \t\n\r\f\v";

/// A group and a name in it.
using NameSet = std::set<std::pair<int, std::string>>;

void AddNames(const FileAttribute* attr, int group, NameSet& names) {
  const std::string text = TextOf(attr).value_or("");
  for (size_t begin = text.find_first_not_of(kSpace); begin != std::string::npos;) {
    const size_t end = text.find_first_of(kSpace, begin);
    names.emplace(group, text.substr(begin, end - begin));
    begin = text.find_first_not_of(kSpace, end);
  }
}

bool Spans(const Variable& data, const Variable& coordinate) {
  return std::all_of(coordinate.dims.begin(), coordinate.dims.end(), [&](const std::string& dim) {
    return std::find(data.dims.begin(), data.dims.end(), dim) != data.dims.end();
  });
}

void AppendName(const std::string& name, std::string& list) {
  if (!list.empty()) list += ' ';
  list += name;
}

}  // namespace

Result<std::string> ListCoordinates(File& file, const std::vector<CfAttributes>& cf,
                                    std::vector<Variable>& variables) {
  NameSet named;
  for (size_t i = 0; i < cf.size(); ++i) {
    if (cf[i].coordinates != nullptr) AddNames(cf[i].coordinates, file.variables[i].group, named);
  }
  for (int group = 0; group < std::ssize(file.groups); ++group) {
    for (FileAttribute& attr : file.groups[group].attrs) {
      if (attr.name != "coordinates") continue;
      AddNames(&attr, group, named);
      attr.place = TextOf(&attr) ? Place::kHidden : Place::kRecord;
    }
  }
  if (named.empty()) return std::string();

  std::vector<size_t> data;
  std::vector<size_t> extras;
  for (size_t i = 0; i < variables.size(); ++i) {
    const FileVariable& variable = file.variables[i];
    if (variables[i].dims.size() == 1 && file.dims[variable.dims[0]].name == variable.name)
      continue;
    const bool listable = variables[i].name.find_first_of(kSpace) == std::string::npos;
    (listable && named.contains({variable.group, variable.name}) ? extras : data).push_back(i);
  }
  std::vector<bool> listed(variables.size());
  std::vector<std::vector<size_t>> extras_in(file.groups.size());
  for (const size_t extra : extras) extras_in[file.variables[extra].group].push_back(extra);
  int64_t pairs = 0;
  int64_t listed_bytes = 0;
  for (const size_t i : data) {
    const std::vector<size_t>& candidates = extras_in[file.variables[i].group];
    pairs += std::ssize(candidates);
    if (pairs > kMaxCoordinatePairs) {
      return PastLimit(kMaxCoordinatePairs, "pairs of a variable and a coordinate; store it raw");
    }
    std::string list;
    for (const size_t extra : candidates) {
      if (!Spans(variables[i], variables[extra])) continue;
      AppendName(variables[extra].name, list);
      listed[extra] = true;
    }
    listed_bytes += std::ssize(list);
    if (listed_bytes > kMaxHeaderBytes) return At("with its coordinates listed", HeaderTooLarge());
    if (!list.empty()) variables[i].attrs.push_back(CoordinatesAttribute(list));
  }
  std::string unlisted;
  for (const size_t extra : extras) {
    if (!listed[extra]) AppendName(variables[extra].name, unlisted);
  }
  return unlisted;
}

Attribute CoordinatesAttribute(const std::string& names) {
  return {"coordinates", std::make_shared<arrow::StringScalar>(names)};
}

}  // namespace lance_nd::netcdf
