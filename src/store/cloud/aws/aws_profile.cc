#include "store/cloud/aws/aws_profile.h"

#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

std::string TitleOf(std::string_view line) {
  std::string title;
  for (const std::string_view word : Split(Cut(line.substr(1), ']').first, ' ')) {
    title += fmt::format("{}{}", title.empty() ? "" : " ", word);
  }
  std::erase_if(title, [](char c) { return c == '"' || c == '\''; });
  return title;
}

/// As in Amazon's own clients, a file that cannot be opened is like an empty one.
Result<AwsSections> ReadSections(const Settings& settings, std::string_view key,
                                 std::string_view usual) {
  std::string path = settings.Text(key, usual);
  if (path.starts_with("~/")) path.replace(0, 1, settings.Text("home"));
  const Result<std::string> text = ReadTextFile(path);
  if (text.status().IsCapacityError()) return InvalidArgument("{}", text.status().message());
  return ParseAwsSections(text.ValueOr(""));
}

Result<AwsSections> ReadConfig(const Settings& settings) {
  return ReadSections(settings, "config_file", "~/.aws/config");
}

}  // namespace

AwsSections ParseAwsSections(std::string_view text) {
  // Each nested key repeats its parent's name, and no name that counts is longer.
  constexpr size_t kMaxParentSize = 64;
  AwsSections sections;
  Fields* section = &sections[""];
  // The last key without a value, under which lines with more indentation nest.
  std::string parent;
  size_t parent_depth = 0;
  for (const std::string_view raw : Split(text, '\n')) {
    const std::string_view line = Trimmed(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const size_t depth = raw.find(line);
    if (depth <= parent_depth) parent.clear();
    if (line.starts_with('[')) {
      section = &sections[TitleOf(line)];
      parent.clear();
      continue;
    }
    const auto [name, value] = Cut(line, line.find(':') < line.find('=') ? ':' : '=');
    if (!value.empty()) {
      (*section)[parent + AsciiToLower(name)] = value;
    } else if (parent.empty()) {
      parent = AsciiToLower(name.substr(0, kMaxParentSize)) + ".";
      parent_depth = depth;
    }
  }
  return sections;
}

Result<Fields> ReadAwsProfile(const Settings& settings) {
  const std::string name = settings.Text("profile", "default");
  ARROW_ASSIGN_OR_RAISE(AwsSections config, ReadConfig(settings));
  ARROW_ASSIGN_OR_RAISE(AwsSections keys,
                        ReadSections(settings, "shared_credentials_file", "~/.aws/credentials"));
  const std::string title = "profile " + name;
  if (name != "default" && !config.contains(title) && !keys.contains(name)) {
    return InvalidArgument("no profile is named {}; check the option profile and AWS_PROFILE",
                           name);
  }
  Fields rest = config[name == "default" && !config.contains(title) ? name : title];
  Fields profile = keys[name];
  // A session token belongs to the keys of its own file.
  if (profile.contains("aws_access_key_id")) rest.erase("aws_session_token");
  profile.merge(rest);
  return profile;
}

Status ApplyAwsProfile(Settings& settings) {
  Result<Fields> found = ReadAwsProfile(settings);
  // A missing profile can lead nowhere wrong then. If its keys are needed, that fails later.
  if (!found.ok() && settings.Has("endpoint")) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(Fields profile, std::move(found));
  for (const char* key : {"region", "ignore_configured_endpoint_urls", "use_fips_endpoint"}) {
    settings.SetDefault(key, profile[key]);
  }
  const std::string& services = profile["services"];
  ARROW_ASSIGN_OR_RAISE(AwsSections config, ReadConfig(settings));
  for (const auto& [key, service] : {std::pair{"endpoint", "s3"}, {"endpoint_url_sts", "sts"}}) {
    if (settings.Flag("ignore_configured_endpoint_urls")) {
      if (!settings.IsGiven(key)) settings.Set(key, "");
    } else if (!settings.Has(key)) {
      if (!services.empty() && !config.contains("services " + services)) {
        return InvalidArgument("the AWS profile names the services section {}, which is missing",
                               services);
      }
      settings.Set(key, config["services " + services][fmt::format("{}.endpoint_url", service)]);
      settings.SetDefault(key, profile["endpoint_url"]);
    }
  }
  if (settings.Flag("use_fips_endpoint") && !settings.Has("endpoint")) {
    return InvalidArgument("use_fips_endpoint is not supported; give that server as the endpoint");
  }
  return Status::OK();
}

}  // namespace lance_nd::store
