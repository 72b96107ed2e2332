#include <unistd.h>

#include "store/cloud/credentials.h"
#include "store/cloud/crypto.h"
#include "store/cloud/words.h"

namespace lance_nd::store {
namespace {

constexpr const char* kScope = "https://www.googleapis.com/auth/cloud-platform";

std::string TokenUrl(const Node& key) {
  return key["token_uri"].text.empty() ? "https://oauth2.googleapis.com/token"
                                       : key["token_uri"].text;
}

Result<Credential> FromServiceAccount(const Node& key, const HttpOptions& http) {
  const time_t now = std::time(nullptr);
  const std::string header = fmt::format(R"({{"alg":"RS256","typ":"JWT","kid":{}}})",
                                         QuoteJson(key["private_key_id"].text));
  const std::string claims = fmt::format(R"({{"iss":{},"scope":"{}","aud":{},"iat":{},"exp":{}}})",
                                         QuoteJson(key["client_email"].text), kScope,
                                         QuoteJson(TokenUrl(key)), now, now + 3600);
  const std::string statement = Base64Url(header) + "." + Base64Url(claims);
  ARROW_ASSIGN_OR_RAISE(const std::string signature,
                        SignRsaSha256(key["private_key"].text, statement));
  return BearerFrom(PostForm(TokenUrl(key),
                             {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                              {"assertion", statement + "." + Base64Url(signature)}},
                             http));
}

Result<Credential> FromUser(const Node& key, const HttpOptions& http) {
  Fields form = {{"grant_type", "refresh_token"}};
  for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
    form[name] = key[name].text;
  }
  return BearerFrom(PostForm(TokenUrl(key), form, http));
}

Result<std::string> SubjectToken(const Node& source, const HttpOptions& http) {
  Request request{.url = source["url"].text};
  for (const Node& header : source["headers"].children) {
    request.headers[Lower(header.name)] = header.text;
  }
  const std::string& file = source["file"].text;
  if (!source["environment_id"].text.empty() || (file.empty() && request.url.empty())) {
    return Status::IOError("only an external account whose token is in a file or at a URL works");
  }
  ARROW_ASSIGN_OR_RAISE(std::string text,
                        file.empty() ? AskService(request, http) : ReadTextFile(file));
  if (source["format"]["type"].text != "json") return text;
  return ParseJson(text).value_or(Node{})[source["format"]["subject_token_field_name"].text].text;
}

Result<Credential> FromExternalAccount(const Node& key, const HttpOptions& http) {
  ARROW_ASSIGN_OR_RAISE(const std::string token, SubjectToken(key["credential_source"], http));
  return BearerFrom(
      PostForm(key["token_url"].text,
               {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                {"audience", key["audience"].text},
                {"scope", kScope},
                {"subject_token_type", key["subject_token_type"].text},
                {"subject_token", token}},
               http));
}

Result<Credential> OwnTokenOf(const Node& key, const HttpOptions& http) {
  const std::string& type = key["type"].text;
  if (!key["private_key"].text.empty()) return FromServiceAccount(key, http);
  if (type == "authorized_user") return FromUser(key, http);
  if (type == "external_account") return FromExternalAccount(key, http);
  if (type == "impersonated_service_account") return OwnTokenOf(key["source_credentials"], http);
  return Status::IOError("the key is not that of a service account, a user or an external account");
}

Result<Credential> FromKey(const Node& key, const HttpOptions& http) {
  if (key["disable_oauth"].text == "true") return Credential{};
  ARROW_ASSIGN_OR_RAISE(Credential own, OwnTokenOf(key, http));
  const std::string& url = key["service_account_impersonation_url"].text;
  if (url.empty()) return own;
  std::string delegates;
  for (const Node& delegate : key["delegates"].children) {
    delegates += (delegates.empty() ? "" : ",") + QuoteJson(delegate.text);
  }
  const std::string body = fmt::format(R"({{"scope":["{}"],"delegates":[{}]}})", kScope, delegates);
  return BearerFrom(AskService(
      {.method = "POST",
       .url = url,
       .headers = {{"authorization", "Bearer " + own.token}, {"content-type", "application/json"}},
       .body = body},
      http));
}

}  // namespace

Result<std::optional<Node>> ReadGoogleKey(const Settings& settings) {
  std::string text = settings.Text("service_account_key");
  std::string origin = "service_account_key";
  if (text.empty()) {
    origin = settings.Text("service_account", settings.Text("application_credentials"));
    if (origin.empty()) {
      origin = settings.Text("cloudsdk_config", settings.Text("home") + "/.config/gcloud") +
               "/application_default_credentials.json";
      if (access(origin.c_str(), F_OK) != 0) return std::nullopt;
    }
    ARROW_ASSIGN_OR_RAISE(text, ReadTextFile(origin));
  }
  std::optional<Node> key = ParseJson(text);
  if (!key) return Status::IOError(origin, " is not a key in JSON");
  return key;
}

Result<Credential> FindGoogleCredential(const Settings& settings, const HttpOptions& http) {
  if (settings.Has("bearer_token")) return Credential{.token = settings.Text("bearer_token")};
  ARROW_ASSIGN_OR_RAISE(const auto key, ReadGoogleKey(settings));
  if (key) return FromKey(*key, http);
  auto credential = BearerFrom(AskService(
      {.url = fmt::format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                          settings.Text("metadata_host", "metadata.google.internal")),
       .headers = {{"metadata-flavor", "Google"}}},
      ForMetadata(http)));
  if (credential.ok()) return credential;
  return Status::IOError(
      "none are in the options, the environment or gcloud's folder, and the metadata server: ",
      credential.status().message(),
      "; set service_account, or skip_signature=true for a public bucket");
}

}  // namespace lance_nd::store
