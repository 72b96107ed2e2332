#pragma once

#include <chrono>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/errors.h"
#include "store/cloud/settings.h"

namespace lance_nd::store {

using Fields = std::map<std::string, std::string, std::less<>>;

/// "a=1&b=2", percent-encoded and sorted, as queries, forms and signatures need it.
std::string EncodeFields(const Fields& fields);

/// The inverse of `EncodeFields`.
Fields DecodeFields(std::string_view text);

struct Request {
  std::string method = "GET";
  /// Percent-encoded.
  std::string url;
  Fields query;
  /// By lower-case names.
  Fields headers;
  std::string_view body;
  /// Takes the body of a 206 reply in place of `Response::body`, which saves a copy.
  std::span<uint8_t> target;
};

struct Response {
  /// 0 if no whole reply came; then `failure` says why.
  int status = 0;
  std::string failure;
  /// Whether the same request would fail in the same way.
  bool failure_lasts = false;
  /// How often the request went out. Each time may have had its effect.
  int sends = 0;
  Fields headers;
  Bytes body;
  size_t bytes_in_target = 0;

  bool ok() const { return status / 100 == 2; }
  std::string_view text() const { return AsText(body.span()); }
  /// By its lower-case name; empty if there is none.
  std::string Header(std::string_view name) const;
};

/// The file of the authorities to trust, or "" for libcurl's own choice.
Result<std::string> FindCaBundle(const Settings& settings);

/// Which are followed. Only a request without credentials may follow any.
enum class Redirects { kNone, kToHttps, kToAny };

struct HttpOptions {
  static Result<HttpOptions> From(const Settings& settings);

  std::chrono::milliseconds connect_timeout;
  /// For how long nothing may move. A large part on a slow line takes as long as it needs.
  std::chrono::milliseconds silence_timeout;
  std::string user_agent;
  std::string proxy;
  std::string proxy_excludes;
  std::string ca_bundle;
  bool verify_certificates = true;
  Redirects redirects = Redirects::kNone;
};

/// One try, on a connection that the process keeps for later ones.
Response Exchange(const Request& request, const HttpOptions& options);

/// The URL without a final "/". Refuses plain HTTP unless it is allowed, and secrets in the URL,
/// without repeating it.
Result<std::string> ParseEndpoint(std::string_view url, bool allow_http);

/// "host:9000", without a user or a password.
std::string_view HostOf(std::string_view url);
std::string_view PathOf(std::string_view url);

}  // namespace lance_nd::store
