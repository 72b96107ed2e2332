#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "lance_nd/storage_options.h"

namespace lance_nd::store {

/// The storage options of one cloud under their main names, filled up from the environment.
class Settings {
 public:
  /// Refuses malformed values, keys that look like typing errors, and features that we lack.
  static Result<Settings> Resolve(std::string_view scheme, const StorageOptions& options);

  /// Empty if it is not set.
  const std::string& Text(std::string_view key) const;
  std::string Text(std::string_view key, std::string_view otherwise) const;
  bool Has(std::string_view key) const { return !Text(key).empty(); }
  bool Flag(std::string_view key) const;
  int64_t Count(std::string_view key, int64_t otherwise) const;
  std::chrono::milliseconds Duration(std::string_view key,
                                     std::chrono::milliseconds otherwise) const;

  /// Whether it comes from the options, and not from the environment.
  bool IsGiven(std::string_view key) const { return given_.contains(key); }
  /// The first of the keys that is given, or else the first that is set, or else nothing.
  std::string_view FirstOf(std::initializer_list<std::string_view> keys) const;
  /// The environment's value, also if an option hides it.
  std::string Ambient(std::string_view key) const;

  /// An empty value removes the key.
  void Set(std::string_view key, std::string_view value);
  /// Does nothing if the key has a value.
  void SetDefault(std::string_view key, std::string_view value);

  /// The same for settings that lead to the same credentials. It holds secrets.
  std::string Fingerprint() const;

  /// The text with every secret value blanked out.
  std::string Redact(std::string text) const;

 private:
  std::string scheme_;
  std::map<std::string, std::string, std::less<>> values_, ambient_;
  std::set<std::string, std::less<>> given_;
};

/// The text with `secret` blanked out.
std::string WithoutSecret(std::string text, std::string_view secret);

}  // namespace lance_nd::store
