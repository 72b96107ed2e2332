#include "store/cloud/aws_profile.h"

#include "store/cloud/words.h"

namespace lance_nd::store {
namespace {

void ReadSection(const std::string& path, std::string_view wanted, Fields& fields) {
  const std::string text = ReadTextFile(path).ValueOr("");
  bool inside = false;
  bool in_subsection = false;
  for (const std::string_view raw : Split(text, '\n')) {
    const std::string_view line = Trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.starts_with('[')) {
      std::string_view section = Cut(line.substr(1), ']').first;
      if (section.starts_with("profile ")) section = Cut(section, ' ').second;
      inside = section == wanted;
      in_subsection = false;
    } else if (inside && !(in_subsection && raw.front() != line.front())) {
      const auto [key, value] = Cut(line, '=');
      in_subsection = value.empty();
      if (!value.empty()) fields[Lower(key)] = value;
    }
  }
}

}  // namespace

Fields ReadAwsProfile(const Settings& settings, const std::string& name) {
  const std::string folder = settings.Text("home") + "/.aws/";
  Fields fields;
  ReadSection(settings.Text("config_file", folder + "config"), name, fields);
  ReadSection(settings.Text("shared_credentials_file", folder + "credentials"), name, fields);
  return fields;
}

}  // namespace lance_nd::store
