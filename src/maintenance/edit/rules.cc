#include "maintenance/edit/rules.h"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/user_text.h"

namespace lance_nd::edit {
namespace {

using RuleJson = nlohmann::ordered_json;

constexpr std::string_view kRulesKey = "lance_nd:rules";
constexpr std::string_view kKindWords[] = {"update", "delete", "rename", "drop"};

struct RuleList {
  int64_t last_id = 0;
  std::vector<Rule> rules;
};

Target TargetFrom(const RuleJson& json) {
  Target target{json.value("variable", ""), json.value("attribute", "")};
  if (target.name().empty()) throw std::invalid_argument("a target has no name");
  return target;
}

RuleJson JsonOf(const Target& target) {
  return {{"variable", target.variable}, {"attribute", target.attribute}};
}

uint32_t IdFrom(const RuleJson& json) {
  if (!json.is_number_unsigned() || json.get<uint64_t>() > UINT32_MAX)
    throw std::invalid_argument("an id is out of range");
  return json.get<uint32_t>();
}

Rule RuleFrom(const RuleJson& json) {
  const auto* const kind = std::ranges::find(kKindWords, json.at("kind").get<std::string>());
  if (kind == std::end(kKindWords)) throw std::invalid_argument("a rule is of an unknown kind");
  Rule rule{IdFrom(json.at("id")),
            {static_cast<Edit::Kind>(kind - kKindWords),
             {},
             json.at("filter"),
             json.at("where"),
             {},
             json.at("new_name")},
            {},
            {json.at("message"), json.at("author")}};
  Edit& edit = rule.edit;
  for (const RuleJson& one : json.at("set"))
    edit.set.push_back({TargetFrom(one), one.at("expression"), one.at("all_rows")});
  for (const RuleJson& one : json.at("names")) edit.names.push_back(TargetFrom(one));
  for (const RuleJson& one : json.at("units"))
    rule.units.of_variable[one.at("variable")].push_back({one.at("units"), one.at("salinity")});
  if (edit.set.empty() == (edit.kind == Edit::Kind::kUpdate) ||
      (edit.kind == Edit::Kind::kRename && (edit.names.size() != 1 || edit.new_name.empty())))
    throw std::invalid_argument("a rule lacks a part");
  return rule;
}

RuleJson JsonOf(const Rule& rule) {
  const Edit& edit = rule.edit;
  RuleJson json = {{"id", rule.id},
                   {"kind", kKindWords[static_cast<int>(edit.kind)]},
                   {"set", RuleJson::array()},
                   {"filter", edit.filter},
                   {"where", edit.where},
                   {"names", RuleJson::array()},
                   {"new_name", edit.new_name},
                   {"units", RuleJson::array()},
                   {"message", rule.note.message},
                   {"author", rule.note.author}};
  for (const Assignment& one : edit.set) {
    RuleJson& entry = json["set"].emplace_back(JsonOf(one.target));
    entry["expression"] = one.expression;
    entry["all_rows"] = one.is_for_all_rows;
  }
  for (const Target& name : edit.names) json["names"].push_back(JsonOf(name));
  for (const auto& [variable, all] : rule.units.of_variable) {
    for (const model::Units& units : all) {
      json["units"].push_back(
          {{"variable", variable}, {"units", units.spelling}, {"salinity", units.of_salinity}});
    }
  }
  return json;
}

Result<RuleList> ReadList(const table::Manifest& manifest) {
  const std::string* text = proto::Get(manifest.table_metadata, kRulesKey);
  RuleList list;
  if (text == nullptr) return list;
  try {
    constexpr int kDeepest = 8;
    const RuleJson json = RuleJson::parse(*text, [](int depth, auto, const RuleJson&) {
      if (depth > kDeepest) throw std::invalid_argument("they nest too deeply");
      return true;
    });
    list.last_id = IdFrom(json.at("last_id"));
    for (const RuleJson& one : json.at("rules")) list.rules.push_back(RuleFrom(one));
    return list;
  } catch (const std::exception& error) {
    return Error(ErrorKind::kInvalidTable,
                 "the standing rules are damaged or of a later release ({}); upgrade lance-nd, or "
                 "restore an earlier version",
                 Printable(error.what()));
  }
}

Status WriteList(const RuleList& list, table::Manifest& manifest) {
  RuleJson json = {{"last_id", list.last_id}, {"rules", RuleJson::array()}};
  for (const Rule& rule : list.rules) json["rules"].push_back(JsonOf(rule));
  try {
    proto::Set(manifest.table_metadata, kRulesKey, json.dump());
    return Status::OK();
  } catch (const RuleJson::type_error&) {
    return InvalidArgument("a rule and its message must be UTF-8 text");
  }
}

}  // namespace

void UsedUnits::Add(const sql::Notes& notes) {
  for (const auto& [note, rows] : notes) {
    if (note.kind != sql::Note::Kind::kUnits) continue;
    std::vector<model::Units>& known = of_variable[note.text];
    if (std::ranges::count(known, note.units) == 0) known.push_back(note.units);
  }
}

Status UsedUnits::CheckFits(const UsedUnits& of_file) const {
  for (const auto& [variable, found] : of_file.of_variable) {
    const auto expected = of_variable.find(variable);
    if (expected == of_variable.end()) continue;
    bool is_same = false;
    const model::Units* other = nullptr;
    for (const model::Units& units : expected->second) {
      ARROW_ASSIGN_OR_RAISE(const auto relation, model::CompareUnits(units, found[0]));
      is_same |= relation == model::UnitsRelation::kSame;
      if (relation == model::UnitsRelation::kDifferent) other = &units;
    }
    if (is_same || other == nullptr) continue;
    return InvalidArgument(
        "it was made for {0} in '{1}', and this file has '{2}'; state it again "
        "with in_units({0}, '{1}'), or with a filter on {0}.attrs.units",
        variable, Printable(other->spelling), Printable(found[0].spelling));
  }
  return Status::OK();
}

Result<std::vector<Rule>> ReadRules(const table::Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(RuleList list, ReadList(manifest));
  return std::move(list.rules);
}

bool HaveSameRules(const table::Manifest& one, const table::Manifest& other) {
  const std::string* first = proto::Get(one.table_metadata, kRulesKey);
  const std::string* second = proto::Get(other.table_metadata, kRulesKey);
  return first == nullptr || second == nullptr ? first == second : *first == *second;
}

Result<int64_t> AddRule(Rule rule, table::Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(RuleList list, ReadList(manifest));
  if (rule.edit.kind == Edit::Kind::kDelete && !list.rules.empty() &&
      list.rules.back().edit == rule.edit)
    return list.rules.back().id;
  rule.id = ++list.last_id;
  list.rules.push_back(std::move(rule));
  ARROW_RETURN_NOT_OK(WriteList(list, manifest));
  return list.last_id;
}

Result<Rule> RemoveRule(int64_t id, table::Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(RuleList list, ReadList(manifest));
  const auto found = std::ranges::find(list.rules, id, &Rule::id);
  if (found == list.rules.end()) {
    std::vector<int64_t> ids(list.rules.size());
    std::ranges::transform(list.rules, ids.begin(), &Rule::id);
    return ids.empty()
               ? InvalidArgument("there is no rule {}; the table has no rules", id)
               : InvalidArgument("there is no rule {}; the table has {}", id, fmt::join(ids, ", "));
  }
  Rule removed = std::move(*found);
  list.rules.erase(found);
  ARROW_RETURN_NOT_OK(WriteList(list, manifest));
  return removed;
}

}  // namespace lance_nd::edit
