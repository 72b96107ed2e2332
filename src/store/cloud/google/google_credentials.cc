#include <unistd.h>

#include "store/cloud/credentials.h"
#include "store/cloud/http/crypto.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

constexpr const char* kScope = "https://www.googleapis.com/auth/cloud-platform";

Result<Credential> FromServiceAccount(const Node& key, const std::string& url,
                                      const HttpOptions& http) {
  const time_t now = std::time(nullptr);
  const std::string header = fmt::format(R"({{"alg":"RS256","typ":"JWT","kid":{}}})",
                                         QuoteJson(key["private_key_id"].text));
  const std::string claims =
      fmt::format(R"({{"iss":{},"scope":"{}","aud":{},"iat":{},"exp":{}}})",
                  QuoteJson(key["client_email"].text), kScope, QuoteJson(url), now, now + 3600);
  const std::string statement = Base64Url(header) + "." + Base64Url(claims);
  ARROW_ASSIGN_OR_RAISE(const std::string signature,
                        SignRsaSha256(key["private_key"].text, statement));
  return BearerFrom(PostForm(url,
                             {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                              {"assertion", statement + "." + Base64Url(signature)}},
                             http));
}

Result<Credential> FromUser(const Node& key, const std::string& url, const HttpOptions& http) {
  Fields form = {{"grant_type", "refresh_token"}};
  for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
    form[name] = key[name].text;
  }
  return BearerFrom(PostForm(url, form, http));
}

/// Empty if the key is given as text, or there is none.
std::string KeyFileOf(const Settings& settings) {
  if (settings.Has("service_account_key")) return "";
  std::string path = settings.Text("service_account", settings.Text("application_credentials"));
  if (!path.empty()) return path;
  path = settings.Text("cloudsdk_config", settings.Text("home") + "/.config/gcloud") +
         "/application_default_credentials.json";
  return access(path.c_str(), F_OK) == 0 ? path : "";
}

Result<Credential> FromGcloud(const std::string& key_file) {
  if (key_file.empty()) {
    return Status::IOError(
        "service_account_key takes the key of a service account or a user; name the file of any "
        "other with service_account");
  }
  // gcloud's own settings could make it act as somebody else than the file says.
  const Fields variables = {{"GOOGLE_APPLICATION_CREDENTIALS", key_file},
                            {"CLOUDSDK_ACTIVE_CONFIG_NAME", "NONE"},
                            {"CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT", ""}};
  ARROW_ASSIGN_OR_RAISE(
      const std::string token,
      At(key_file + " needs 'gcloud auth application-default print-access-token'",
         OutputOf({"gcloud", "auth", "application-default", "print-access-token"}, variables)));
  if (Trimmed(token).empty()) return Status::IOError("gcloud printed no access token");
  return Credential{.token = std::string(Trimmed(token)),
                    .expires = std::chrono::system_clock::now() + kUnknownLife};
}

Result<Credential> FromKey(const Node& key, const Settings& settings, const HttpOptions& http) {
  if (key["disable_oauth"].text == "true") return Credential{};
  const std::string& universe = key["universe_domain"].text;
  if (!universe.empty() && universe != "googleapis.com") {
    return Status::IOError("a key with a universe_domain of its own is not supported; give that ",
                           "cloud's endpoint and a bearer_token");
  }
  const std::string& type = key["type"].text;
  const bool is_account = type == "service_account" || type.empty();
  if (!is_account && type != "authorized_user") return FromGcloud(KeyFileOf(settings));
  const std::string& stated = key["token_uri"].text;
  const std::string url = stated.empty() ? "https://oauth2.googleapis.com/token" : stated;
  ARROW_RETURN_NOT_OK(At("token_uri", ParseEndpoint(url, settings.Flag("allow_http"))));
  return is_account ? FromServiceAccount(key, url, http) : FromUser(key, url, http);
}

}  // namespace

Result<std::optional<Node>> ReadGoogleKey(const Settings& settings) {
  const std::string file = KeyFileOf(settings);
  std::string text = settings.Text("service_account_key");
  if (!file.empty()) {
    ARROW_ASSIGN_OR_RAISE(text, ReadTextFile(file));
  } else if (text.empty()) {
    return std::nullopt;
  }
  if (Node key = ParseJson(text); !key.name.empty()) return key;
  return Status::IOError(file.empty() ? "service_account_key" : file, " is not a key in JSON");
}

Result<Credential> FindGoogleCredential(const Settings& settings, const HttpOptions& http) {
  if (settings.Has("bearer_token")) return Credential{.token = settings.Text("bearer_token")};
  ARROW_ASSIGN_OR_RAISE(const auto key, ReadGoogleKey(settings));
  if (key) return FromKey(*key, settings, http);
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
