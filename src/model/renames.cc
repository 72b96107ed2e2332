#include "model/renames.h"

#include <map>

#include <nlohmann/json.hpp>

namespace lance_nd::model {
namespace {

// From a variable's name today to the one that the record has for it; empty if none can be told.
using NamesInRecord = std::map<std::string, std::string>;

NamesInRecord FindNames(const Record& record, const Renames& renames) {
  NamesInRecord names;
  for (const auto& [now, before, is_reused, is_swap] : renames) {
    if (record.Find(before) == nullptr) continue;
    if (!is_reused || record.Find(now) == nullptr) {
      names.emplace(now, before);
    } else if (is_swap) {
      names.emplace(now, "");
    }
  }
  return names;
}

// One whose name another has taken gets a name that no column has.
std::string NameToday(const NamesInRecord& names, const std::string& in_record) {
  for (const auto& [now, before] : names) {
    if (before == in_record) return now;
  }
  return names.contains(in_record) ? in_record + "`" : in_record;
}

// Throws for any other number, where `get` would cast it.
size_t IndexIn(const nlohmann::ordered_json& json) {
  return json.get_ref<const nlohmann::ordered_json::number_unsigned_t&>();
}

size_t GroupOf(const nlohmann::ordered_json& json) {
  return json.contains("group") ? IndexIn(json["group"]) : 0;
}

void RenameFileVariables(const NamesInRecord& names, nlohmann::ordered_json& json) {
  std::vector<std::string> paths = {""};
  for (const auto& group : json.value("groups", nlohmann::ordered_json::array())) {
    paths.push_back(paths.at(GroupOf(group)) + group.value("name", "") + "/");
  }
  for (auto& variable : json.at("vars")) {
    nlohmann::ordered_json form = json.at("forms").at(IndexIn(variable.at(2)));
    if (!variable[0].is_string() && !form.contains("as")) continue;
    const std::string& path = paths.at(GroupOf(form));
    const std::string in_record =
        form.contains("as") ? form["as"].get<std::string>() : path + variable[0].get<std::string>();
    const std::string today = NameToday(names, in_record);
    if (today == in_record) continue;
    form["as"] = today;
    variable[0] = today.substr(today.starts_with(path) ? path.size() : 0);
    variable[2] = json["forms"].size();
    json["forms"].push_back(std::move(form));
  }
}

}  // namespace

Record WithRenames(const Record& record, const Renames& renames) {
  Record renamed = record;
  for (const auto& [now, before] : FindNames(record, renames)) {
    renamed.variables.erase(now);
    if (!before.empty()) renamed.variables[now] = record.variables.at(before);
  }
  return renamed;
}

std::string WithRenames(std::string_view record, const Renames& renames) {
  const auto names = renames.empty() ? NamesInRecord() : FindNames(ParseRecord(record), renames);
  if (names.empty()) return std::string(record);
  try {
    auto json = nlohmann::ordered_json::parse(record);
    if (json.contains("vars")) RenameFileVariables(names, json);
    if (json.contains("xarray")) {
      for (auto& variable : json["xarray"].at("vars"))
        variable["name"] = NameToday(names, variable.at("name"));
    }
    return json.dump();
  } catch (const std::exception&) {
    return std::string(record);
  }
}

}  // namespace lance_nd::model
