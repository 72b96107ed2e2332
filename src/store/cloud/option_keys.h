#pragma once

#include <string_view>
#include <vector>

namespace lance_nd::store {

enum class OptionKind {
  kText,
  kFlag,
  kCount,
  kDuration,
  /// Says whose credentials to use. If the caller gives one, or a secret, the environment's do not
  /// count, so that two identities are never mixed.
  kIdentity,
  kSecret,
  /// Tunes something that only Lance has.
  kIgnored,
  /// Asks for something that we lack, and that must not be left out silently.
  kUnsupported,
};

struct OptionKey {
  OptionKind kind;
  /// The main name and its aliases, between blanks. Each may also take the cloud's prefix, and
  /// with that prefix, in capitals, it is an environment variable.
  std::string_view names;
  /// Other environment variables, which come first.
  std::string_view variables;
};

struct CloudKeys {
  std::string_view prefix;
  std::vector<OptionKey> keys;
  /// What fsspec and Arrow call an option, and what we do.
  std::vector<std::pair<std::string_view, std::string_view>> foreign_names;
};

/// For "s3", "gs" or "az". Any other scheme is a web server's.
CloudKeys KeysOfCloud(std::string_view scheme);

}  // namespace lance_nd::store
