#include "store/cloud/settings.h"

#include <algorithm>

#include "base/quantities.h"
#include "base/user_text.h"
#include "store/cloud/http/protocol_text.h"
#include "store/cloud/option_keys.h"

namespace lance_nd::store {
namespace {

std::optional<bool> ParseFlag(std::string_view text) {
  const std::string word = AsciiToLower(text);
  for (const std::string_view yes : {"true", "1", "on", "yes", "y"}) {
    if (word == yes) return true;
  }
  for (const std::string_view no : {"false", "0", "off", "no", "n"}) {
    if (word == no) return false;
  }
  return std::nullopt;
}

std::string_view MainName(const OptionKey& key) { return Cut(key.names, ' ').first; }

std::vector<std::string> Spellings(const CloudKeys& cloud, const OptionKey& key) {
  std::vector<std::string> spellings;
  for (const std::string_view name : Split(key.names, ' ')) {
    spellings.emplace_back(name);
    spellings.push_back(fmt::format("{}{}", cloud.prefix, name));
  }
  return spellings;
}

const OptionKey* FindKey(const CloudKeys& cloud, const std::string& name) {
  for (const OptionKey& key : cloud.keys) {
    if (std::ranges::count(Spellings(cloud, key), name) > 0) return &key;
  }
  return nullptr;
}

/// Lance passes over keys that it does not know, and one map may serve several clouds. So only a
/// key that was probably meant for us is an error.
Status CheckUnknownKey(const CloudKeys& cloud, const std::string& name) {
  const auto refuse = [&](std::string_view meant) {
    return InvalidArgument("there is no storage option '{}'; did you mean '{}'?", name, meant);
  };
  for (const auto& [foreign, ours] : cloud.foreign_names) {
    if (name == foreign) return refuse(ours);
  }
  for (const std::string_view scheme : {"s3", "gs", "az"}) {
    if (FindKey(KeysOfCloud(scheme), name) != nullptr) return Status::OK();
  }
  // Lance's "base_1.region" is for another bucket of the table.
  if (name.starts_with("base_") && name.find('.') != std::string::npos) return Status::OK();
  std::string plain = name;
  std::ranges::replace(plain, '-', '_');
  size_t least = 3;
  std::string nearest;
  for (const OptionKey& key : cloud.keys) {
    if (key.kind == OptionKind::kIgnored) continue;
    for (const std::string& spelling : Spellings(cloud, key)) {
      const size_t distance = EditDistance(plain, spelling);
      if (distance < least && 2 * distance < spelling.size()) {
        least = distance;
        nearest = spelling;
      }
    }
  }
  return nearest.empty() ? Status::OK() : refuse(nearest);
}

Status CheckValue(const OptionKey& key, std::string_view name, std::string_view value) {
  const auto expect = [&](bool holds, std::string_view what) {
    return holds ? Status::OK() : InvalidArgument("the storage option {} {}", name, what);
  };
  switch (key.kind) {
    case OptionKind::kFlag:
      return expect(ParseFlag(value).has_value(), "must be true or false");
    case OptionKind::kCount:
      return expect(ParseCount(value).has_value(), "must be a whole number");
    case OptionKind::kDuration:
      return expect(ParseSeconds(value).ok(), "must be a time such as 30s or 500ms");
    case OptionKind::kUnsupported:
      return expect(!ParseFlag(value).value_or(true), "is not supported");
    default:
      return expect(value.find('\0') == std::string_view::npos, "must not hold a NUL character");
  }
}

std::vector<std::string> VariablesOf(const CloudKeys& cloud, const OptionKey& key) {
  std::vector<std::string> variables;
  for (const std::string_view name : Split(key.variables, ' ')) variables.emplace_back(name);
  for (const std::string_view name : Split(key.names, ' ')) {
    variables.push_back(AsciiToUpper(fmt::format("{}{}", cloud.prefix, name)));
  }
  return variables;
}

bool NamesIdentity(const OptionKey& key) {
  return key.kind == OptionKind::kIdentity || key.kind == OptionKind::kSecret;
}

}  // namespace

Result<Settings> Settings::Resolve(std::string_view scheme, const StorageOptions& options) {
  const CloudKeys cloud = KeysOfCloud(scheme);
  Settings settings;
  settings.scheme_ = scheme;
  std::map<std::string, std::string_view> given;
  for (const auto& [name, value] : options) {
    if (FindKey(cloud, AsciiToLower(name)) == nullptr) {
      ARROW_RETURN_NOT_OK(CheckUnknownKey(cloud, AsciiToLower(name)));
    }
    given[AsciiToLower(name)] = Trimmed(value);
  }
  // The first of a key's names that has a value counts.
  const auto offer = [&](const OptionKey& key, std::string_view name, std::string_view value) {
    if (value.empty() || settings.Has(MainName(key))) return Status::OK();
    settings.SetDefault(MainName(key), value);
    return CheckValue(key, name, value);
  };
  bool has_identity = false;
  for (const OptionKey& key : cloud.keys) {
    for (const std::string& name : Spellings(cloud, key)) {
      ARROW_RETURN_NOT_OK(offer(key, name, given[name]));
    }
    if (!settings.Has(MainName(key))) continue;
    settings.given_.emplace(MainName(key));
    has_identity |= NamesIdentity(key);
  }
  for (const OptionKey& key : cloud.keys) {
    if (has_identity && NamesIdentity(key)) continue;
    for (const std::string& name : VariablesOf(cloud, key)) {
      const std::string value(Trimmed(EnvironmentVariable(name)));
      if (!value.empty()) settings.ambient_.emplace(MainName(key), value);
      ARROW_RETURN_NOT_OK(offer(key, name + " (from the environment)", value));
    }
  }
  settings.SetDefault("home", EnvironmentVariable("HOME"));
  return settings;
}

const std::string& Settings::Text(std::string_view key) const {
  static const std::string none;
  const auto entry = values_.find(key);
  return entry == values_.end() ? none : entry->second;
}

std::string Settings::Text(std::string_view key, std::string_view otherwise) const {
  return Has(key) ? Text(key) : std::string(otherwise);
}

bool Settings::Flag(std::string_view key) const { return ParseFlag(Text(key)).value_or(false); }

int64_t Settings::Count(std::string_view key, int64_t otherwise) const {
  return ParseCount(Text(key)).value_or(otherwise);
}

std::chrono::milliseconds Settings::Duration(std::string_view key,
                                             std::chrono::milliseconds otherwise) const {
  constexpr std::chrono::milliseconds kLongest{2'000'000'000};  // libcurl counts in 32 bits.
  const auto given = ParseSeconds(Text(key));
  if (!given.ok()) return otherwise;
  return std::min(std::chrono::floor<std::chrono::milliseconds>(*given), kLongest);
}

std::string_view Settings::FirstOf(std::initializer_list<std::string_view> keys) const {
  const auto* key = std::ranges::find_if(keys, [&](std::string_view one) { return IsGiven(one); });
  if (key == keys.end()) key = std::ranges::find_if(keys, [&](auto one) { return Has(one); });
  return key == keys.end() ? "" : *key;
}

std::string Settings::Ambient(std::string_view key) const {
  const auto entry = ambient_.find(key);
  return entry == ambient_.end() ? "" : entry->second;
}

void Settings::Set(std::string_view key, std::string_view value) {
  values_.erase(std::string(key));
  SetDefault(key, value);
}

void Settings::SetDefault(std::string_view key, std::string_view value) {
  if (!value.empty()) values_.emplace(key, value);
}

std::string Settings::Fingerprint() const {
  std::string text = scheme_;
  for (const auto& [key, value] : values_)
    text += fmt::format(" {} {} {} {}", key, IsGiven(key), value.size(), value);
  return text;
}

std::string Settings::Redact(std::string text) const {
  for (const OptionKey& key : KeysOfCloud(scheme_).keys) {
    if (key.kind == OptionKind::kSecret) text = WithoutSecret(std::move(text), Text(MainName(key)));
  }
  return text;
}

std::string WithoutSecret(std::string text, std::string_view secret) {
  constexpr std::string_view kBlank = "***";
  if (secret.size() <= kBlank.size()) return text;
  for (size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kBlank.size()) {
    text.replace(at, secret.size(), kBlank);
  }
  return text;
}

}  // namespace lance_nd::store
