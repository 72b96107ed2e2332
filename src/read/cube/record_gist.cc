#include "read/cube/record_gist.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <utility>

namespace lance_nd::read {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// Whether the number that a file holds for an unwritten step could be a timestamp. Which timestamp
// then depends on the reference date.
bool MayDecodeUnwritten(std::string_view form) {
  constexpr std::string_view kStep = R"(,"step":)";
  constexpr int kBitsOfTimestamps = 73;  // In nanoseconds, for 63 bits of microseconds.
  const size_t step_at = form.find(kStep);
  if (form.starts_with("\"f")) return false;
  if (step_at == kNowhere || form[2] < '1' || form[2] > '8') return true;
  int64_t step = 1;
  std::from_chars(form.data() + step_at + kStep.size(), form.data() + form.size(), step);
  return 8 * (form[2] - '0') - 1 + std::log2(static_cast<double>(step)) < kBitsOfTimestamps + 1;
}

bool NamesCoding(std::string_view attribute) {
  return attribute.starts_with(R"("units")") || attribute.starts_with(R"("scale_factor")") ||
         attribute.starts_with(R"("add_offset")");
}

size_t EndOfJsonText(std::string_view record, size_t quote) {
  for (size_t at = quote + 1; at < record.size(); at += record[at] == '\\' ? 2 : 1) {
    if (record[at] == '"') return at + 1;
  }
  return record.size();
}

// The fixes are the only text that follows a number in the list of variables.
void AppendWithoutFixes(std::string_view variables, std::string& gist) {
  size_t copied = 0;
  for (size_t at = variables.find('"'); at != kNowhere; at = variables.find('"', at)) {
    const size_t quote = std::exchange(at, EndOfJsonText(variables, at));
    if (quote < 2 || std::isdigit(static_cast<unsigned char>(variables[quote - 2])) == 0) continue;
    if (variables[quote - 1] != ',') continue;
    gist += variables.substr(copied, quote - 1 - copied);
    copied = at;
  }
  gist += variables.substr(copied);
}

// False if some variable is stored undecoded, as it may take its units from the record.
bool AppendForms(std::string_view forms, std::string& gist,
                 std::vector<std::string_view>& codings) {
  size_t copied = 0, form = 0, attribute = 0;
  // A quote within a text is escaped, so only a key ends in a quote and a colon after these words.
  for (size_t at = 2; at <= forms.size(); ++at) {
    if (forms[at - 1] != ':' || forms[at - 2] != '"') continue;
    const std::string_view before = forms.substr(0, at - 2);
    size_t end = at;
    if (before.ends_with(R"({"type)")) {
      form = at;
    } else if (before.ends_with(R"({"name)")) {
      attribute = at;
    } else if (before.ends_with(R"(,"raw)")) {
      return false;
    } else if (before.ends_with(R"(,"scale)") || before.ends_with(R"(,"offset)")) {
      end = forms.find_first_of(",}", at);
    } else if (before.ends_with(R"(,"epoch)")) {
      if (!MayDecodeUnwritten(before.substr(form))) end = forms.find(']', at);
    } else if (before.ends_with(R"(,"in":"encoding","value)")) {
      if (NamesCoding(before.substr(attribute)) && forms.substr(at).starts_with('"')) {
        end = EndOfJsonText(forms, at);
      }
    }
    if (end == at || end == kNowhere) continue;
    gist += forms.substr(copied, at - copied);
    codings.push_back(forms.substr(at, end - at));
    copied = at = end;
  }
  gist += forms.substr(copied);
  return true;
}

}  // namespace

void AppendRecordGist(std::string_view record, std::string& gist,
                      std::vector<std::string_view>& codings) {
  const size_t size_before = gist.size();
  const size_t forms = record.find(R"(,"forms":[)"),
               variables = record.find(R"(],"vars":[)", forms);
  codings.clear();
  if (variables == kNowhere ||
      !AppendForms(record.substr(forms, variables - forms), gist, codings)) {
    gist.resize(size_before);
    gist += record;
    codings.clear();
    return;
  }
  gist += record.substr(0, forms);
  const size_t xarray = std::min(record.find(R"(],"xarray":{)", variables), record.size());
  AppendWithoutFixes(record.substr(variables, xarray - variables), gist);
  const std::string_view section = record.substr(xarray);
  gist += section.substr(0, section.find(R"(,"starts":{)", section.find(R"(,"chunk":{"of":)")));
}

}  // namespace lance_nd::read
