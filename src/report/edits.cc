#include "report/edits.h"

#include "report/json.h"
#include "report/results.h"

namespace lance_nd::report {

std::string AsJson(const EditResult& result) {
  const auto or_null = [](const std::optional<std::string>& text) {
    return text ? Json(*text) : Json();
  };
  Json samples = Json::array();
  for (const UpdateSample& sample : result.samples) {
    samples.push_back({{"row", sample.row},
                       {"target", sample.target},
                       {"index", sample.index},
                       {"before", or_null(sample.before)},
                       {"after", or_null(sample.after)}});
  }
  return Dump({{"version", result.version},
               {"rows_updated", result.rows_updated},
               {"points_updated", result.points_updated},
               {"rule", result.rule > 0 ? Json(result.rule) : Json()},
               {"samples", samples}});
}

std::string AsJson(const std::vector<RuleInfo>& rules) {
  Json list = Json::array();
  for (const RuleInfo& rule : rules) {
    Json& entry = list.emplace_back(Json{{"id", rule.id}, {"rule", rule.rule}});
    const auto add = [&](const char* key, const auto& value) { entry[key] = value; };
    AddText("message", rule.message, add);
    AddText("author", rule.author, add);
  }
  return Dump(list);
}

}  // namespace lance_nd::report
