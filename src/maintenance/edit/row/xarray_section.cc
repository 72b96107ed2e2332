#include "maintenance/edit/row/xarray_section.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace lance_nd::edit::xarray_section {
namespace {

using Json = nlohmann::ordered_json;

Status Change(std::string& section, const std::function<void(Json&)>& change) {
  if (section.empty()) return Status::OK();
  try {
    Json json = Json::parse(section);
    change(json);
    section = json.dump();
    return Status::OK();
  } catch (const Json::exception&) {
    return Corrupt("its encoding record is damaged");
  }
}

/// An empty name stands for the dataset.
Status ChangeOwner(const std::string& variable, std::string& section,
                   const std::function<void(Json&)>& change) {
  return Change(section, [&](Json& json) {
    if (variable.empty()) return change(json);
    for (Json& entry : json.at("vars")) {
      if (entry.at("name") == variable) change(entry);
    }
  });
}

template <typename Test>
void EraseIf(Json& list, const Test& test) {
  if (list.is_array()) std::erase_if(list.get_ref<Json::array_t&>(), test);
}

Json& NameOfEntry(Json& entry) { return entry.is_array() ? entry.at(0) : entry; }

void ForEachSetting(Json& owner, const std::function<void(const Json& key, Json& value)>& visit) {
  if (!owner.contains("encoding")) return;
  for (Json& pair : owner["encoding"].at("dict")) visit(pair.at(0), pair.at(1));
}

void ReplaceText(const std::string& before, const std::string& now, Json& json) {
  if (json == before) json = now;
  if (!json.is_structured()) return;
  for (Json& item : json) ReplaceText(before, now, item);
}

}  // namespace

Status SetAttribute(const Target& target, std::string_view dtype, std::string& section) {
  return ChangeOwner(target.variable, section, [&](Json& owner) {
    const Json wanted =
        dtype.empty() ? Json(target.attribute) : Json::array({target.attribute, dtype});
    for (Json& entry : owner["attrs"]) {
      if (NameOfEntry(entry) != target.attribute) continue;
      entry = wanted;
      return;
    }
    owner["attrs"].push_back(wanted);
  });
}

Status Rename(const Target& target, const std::string& name, std::string& section) {
  return ChangeOwner(target.is_variable() ? "" : target.variable, section, [&](Json& owner) {
    const char* const list = target.is_variable() ? "vars" : "attrs";
    if (!owner.contains(list)) return;
    const auto name_of = [&](Json& entry) -> Json& {
      return target.is_variable() ? entry.at("name") : NameOfEntry(entry);
    };
    if (name.empty())
      EraseIf(owner[list], [&](Json& entry) { return name_of(entry) == target.name(); });
    for (Json& entry : owner[list]) {
      if (name_of(entry) == target.name()) name_of(entry) = name;
    }
  });
}

Status RenameDimension(const std::string& before, const std::string& now, std::string& section) {
  const auto in_settings = [&](const Json& key, Json& value) {
    if (key == "unlimited_dims" || key == "preferred_chunks") ReplaceText(before, now, value);
  };
  return Change(section, [&](Json& json) {
    ForEachSetting(json, in_settings);
    for (Json& entry : json.at("vars")) {
      ForEachSetting(entry, in_settings);
      if (entry.contains("dims")) ReplaceText(before, now, entry["dims"]);
    }
    if (!json.contains("chunk") || !json["chunk"].at("starts").contains(before)) return;
    Json starts;
    for (const auto& [dim, start] : json["chunk"]["starts"].items())
      starts[dim == before ? now : dim] = start;
    json["chunk"]["starts"] = std::move(starts);
  });
}

Status RewriteEncodings(const Rewrite& rewrite, std::string& section) {
  return Change(section, [&](Json& json) {
    for (Json& entry : json.at("vars")) {
      ForEachSetting(entry, [&](const Json& key, Json& value) {
        if (!key.is_string() || !value.is_string()) return;
        const std::string text = rewrite(key.get<std::string>(), value.get<std::string>());
        if (value != text) value = text.empty() ? Json() : Json(text);
      });
    }
  });
}

Status SetNumberType(const std::string& variable, std::string_view dtype, std::string& section) {
  return ChangeOwner(variable, section, [&](Json& entry) { entry["dtype"] = dtype; });
}

Status ForgetPacking(const std::string& variable, std::string& section) {
  return ChangeOwner(variable, section, [&](Json& entry) {
    if (!entry.contains("encoding")) return;
    EraseIf(entry["encoding"].at("dict"), [](const Json& pair) {
      const auto keys = {"dtype",         "scale_factor", "add_offset",   "_FillValue",
                         "missing_value", "_Unsigned",    "char_dim_name"};
      return std::ranges::any_of(keys, [&](const char* key) { return pair.at(0) == key; });
    });
  });
}

Status FitTexts(const std::string& variable, size_t longest, bool has_nulls, std::string& section) {
  return ChangeOwner(variable, section, [&](Json& entry) {
    const auto dtype = entry.at("dtype").get<std::string>();
    if (dtype.size() < 3 || (dtype[1] != 'U' && dtype[1] != 'S')) return;
    if (has_nulls) {
      entry["dtype"] = "|O";
      entry["item"] = dtype[1] == 'U' ? "str" : "bytes";
    } else if (ParseNumber<size_t>(dtype.substr(2)).value_or(0) < longest) {
      entry["dtype"] = fmt::format("{}{}", dtype.substr(0, 2), longest);
    }
  });
}

}  // namespace lance_nd::edit::xarray_section
