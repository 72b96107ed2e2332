#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lance_nd/time_point.h"
#include "store/cloud/http/document.h"
#include "store/cloud/http/http.h"

namespace lance_nd::store {

/// All empty for anonymous requests.
struct Credential {
  /// AWS's access key id.
  std::string id;
  /// What signs: AWS's secret key, or Azure's account key.
  std::string secret;
  /// AWS's session token, or a bearer token.
  std::string token;
  /// Azure's shared access signature.
  Fields query;
  TimePoint expires = TimePoint::max();

  bool operator==(const Credential&) const = default;
};

/// What a token is trusted with if its source does not say when it expires.
inline constexpr std::chrono::seconds kUnknownLife = std::chrono::minutes(5);

/// Walks one cloud's chain of places where credentials may be.
using CredentialChain = Result<Credential> (*)(const Settings&, const HttpOptions&);

Result<Credential> FindAwsCredential(const Settings& settings, const HttpOptions& http);
Result<Credential> FindGoogleCredential(const Settings& settings, const HttpOptions& http);
Result<Credential> FindAzureCredential(const Settings& settings, const HttpOptions& http);

/// Adds AWS Signature Version 4. It covers the body, unless x-amz-content-sha256 is set already.
void SignForAws(Request& request, const Credential& credential, std::string_view region);

/// Settles Azure's account name, endpoint, key and signature from the options, the environment and
/// the connection strings of both. What one of them says of another account is left out.
Status ChooseAzureAccount(Settings& settings);

/// The JSON key that the settings or gcloud's folder hold, if any.
Result<std::optional<Node>> ReadGoogleKey(const Settings& settings);

/// Asks the chain when it must: the first time, shortly before a credential expires, and after the
/// server has refused it. Stores with equal settings share the answer.
class Credentials {
 public:
  Credentials(CredentialChain chain, const Settings& settings, const HttpOptions& http)
      : chain_(chain), settings_(settings), http_(http), fingerprint_(settings.Fingerprint()) {}

  Result<Credential> Get(const std::optional<Credential>& refused = std::nullopt) const;

 private:
  CredentialChain chain_;
  const Settings& settings_;
  const HttpOptions& http_;
  std::string fingerprint_;
};

/// The body of a good reply from a service that hands out credentials, after a few tries.
Result<std::string> AskService(const Request& request, const HttpOptions& http);

/// For a service on this machine or its link, which is quick if it is there at all.
HttpOptions ForMetadata(HttpOptions http);

Result<std::string> PostForm(const std::string& url, const Fields& form, const HttpOptions& http);

/// From the JSON of an OAuth 2 token reply.
Result<Credential> BearerFrom(const Result<std::string>& reply);

/// What a program prints. It is looked for on the PATH, and has a minute. `variables` change its
/// environment, and an empty one is removed.
Result<std::string> OutputOf(const std::vector<std::string>& command, const Fields& variables = {});

}  // namespace lance_nd::store
