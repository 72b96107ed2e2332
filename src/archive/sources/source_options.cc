#include "archive/sources/source_options.h"

#include <algorithm>
#include <optional>

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include "base/exceptions.h"
#include "base/text.h"
#include "lance_nd/netcdf.h"

namespace lance_nd {
namespace {

/// The sources' keys start with this. It is a key by itself too, so that they can have none.
constexpr std::string_view kSourceKeyPrefix = "source.";

struct CloudNames {
  std::string_view scheme;
  std::string_view key_prefix;
  /// The keys for a server or a secret that another cloud knows too.
  std::vector<std::string_view> shared_keys;
};

/// `key` with the prefix of each cloud among `uris` that knows it, if it is a shared one.
std::vector<std::string> ReadingsOf(const std::string& key, const std::vector<std::string>& uris) {
  const CloudNames clouds[] = {
      {"s3://", "aws_", {"endpoint", "token"}},
      {"gs://", "google_", {"endpoint", "bearer_token", "storage_token"}},
      {"az://", "azure_", {"endpoint", "token", "bearer_token", "storage_token"}}};
  std::vector<std::string> readings;
  for (const CloudNames& cloud : clouds) {
    const auto is_there = [&](const std::string& uri) { return uri.starts_with(cloud.scheme); };
    if (std::ranges::count(cloud.shared_keys, key) > 0 && std::ranges::any_of(uris, is_there)) {
      readings.push_back(fmt::format("{}{}", cloud.key_prefix, key));
    }
  }
  return readings;
}

std::optional<StorageOptions> SeparateSourceOptions(const StorageOptions& storage) {
  std::optional<StorageOptions> own;
  for (const auto& [key, value] : storage) {
    if (!key.starts_with(kSourceKeyPrefix)) continue;
    if (!own) own.emplace();
    if (key != kSourceKeyPrefix) (*own)[key.substr(kSourceKeyPrefix.size())] = value;
  }
  return own;
}

}  // namespace

StorageOptions WithSourceOptions(StorageOptions table, const StorageOptions& sources) {
  table[std::string(kSourceKeyPrefix)] = "";
  for (const auto& [key, value] : sources) table[std::string(kSourceKeyPrefix) + key] = value;
  return table;
}

Result<StorageOptions> TieOptionsToCloud(const StorageOptions& storage,
                                         const std::vector<std::string>& uris) try {
  StorageOptions tied = storage;
  for (const auto& [key, value] : storage) {
    const auto readings = ReadingsOf(arrow::internal::AsciiToLower(key), uris);
    if (readings.empty() || Trimmed(value).empty()) continue;
    if (readings.size() > 1) {
      return InvalidArgument(
          "the option {} would serve two clouds, and send the secrets of one to the other; write "
          "{}, or give source files options of their own (--source-option, source_options=)",
          key, fmt::join(readings, " or "));
    }
    tied.erase(key);
    tied[readings.front()] = value;
  }
  return tied;
} catch (...) {
  return CaughtError();
}

StorageOptions archive::OptionsOfSources(const StorageOptions& storage) {
  return SeparateSourceOptions(storage).value_or(storage);
}

Result<StorageOptions> archive::OptionsOfSources(const StorageOptions& storage,
                                                 const std::vector<std::string>& sources,
                                                 std::string_view table) {
  if (const auto own = SeparateSourceOptions(storage)) return TieOptionsToCloud(*own, sources);
  std::vector<std::string> uris = sources;
  uris.emplace_back(table);
  return TieOptionsToCloud(storage, uris);
}

}  // namespace lance_nd
