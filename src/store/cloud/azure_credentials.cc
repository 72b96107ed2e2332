#include "store/cloud/credentials.h"
#include "store/cloud/crypto.h"
#include "store/cloud/words.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

constexpr const char* kResource = "https://storage.azure.com";

Result<Credential> FromBearerToken(const Settings& settings, const HttpOptions& /*http*/) {
  return Credential{.token = settings.Text("bearer_token")};
}

Result<Credential> FromAccountKey(const Settings& settings, const HttpOptions& /*http*/) {
  ARROW_ASSIGN_OR_RAISE(std::string key,
                        At("account_key", DecodeBase64(settings.Text("account_key"))));
  return Credential{.secret = std::move(key)};
}

Result<Credential> FromSas(const Settings& settings, const HttpOptions& /*http*/) {
  const std::string& token = settings.Text("sas_token");
  Fields query = DecodeFields(std::string_view(token).substr(token.find('?') + 1));
  if (!query.contains("sig")) return Status::IOError("sas_token has no 'sig' field");
  return Credential{.query = std::move(query)};
}

Result<Credential> AskEntra(const Settings& settings, const HttpOptions& http, Fields proof) {
  if (!settings.Has("client_id") || !settings.Has("tenant_id")) {
    return Status::IOError("client_id and tenant_id must both be set");
  }
  ARROW_ASSIGN_OR_RAISE(
      const Endpoint authority,
      Endpoint::Parse(settings.Text("authority_host", "https://login.microsoftonline.com"),
                      settings.Flag("allow_http")));
  proof.insert({{"grant_type", "client_credentials"},
                {"client_id", settings.Text("client_id")},
                {"scope", fmt::format("{}/.default", kResource)}});
  return BearerFrom(PostForm(fmt::format("{}/{}/oauth2/v2.0/token", authority.url(),
                                         PercentEncode(settings.Text("tenant_id"))),
                             proof, http));
}

Result<Credential> FromClientSecret(const Settings& settings, const HttpOptions& http) {
  return AskEntra(settings, http, {{"client_secret", settings.Text("client_secret")}});
}

Result<Credential> FromWorkloadIdentity(const Settings& settings, const HttpOptions& http) {
  ARROW_ASSIGN_OR_RAISE(const std::string token,
                        ReadTextFile(settings.Text("federated_token_file")));
  return AskEntra(
      settings, http,
      {{"client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
       {"client_assertion", token}});
}

Result<Credential> FromCommandLine(const Settings& /*settings*/, const HttpOptions& /*http*/) {
  return At("az account get-access-token",
            BearerFrom(OutputOf({"az", "account", "get-access-token", "--output", "json",
                                 "--resource", kResource})));
}

Result<Credential> FromManagedIdentity(const Settings& settings, const HttpOptions& http) {
  Request request{
      .url = settings.Text("msi_endpoint", "http://169.254.169.254/metadata/identity/oauth2/token"),
      .query = {{"api-version", "2019-08-01"}, {"resource", kResource}},
      .headers = {{"metadata", "true"}}};
  for (const auto& [key, field] : {std::pair{"msi_resource_id", "msi_res_id"},
                                   {"object_id", "object_id"},
                                   {"client_id", "client_id"}}) {
    if (!settings.Has(key)) continue;
    request.query[field] = settings.Text(key);
    break;
  }
  // App Service and Container Apps set this.
  if (const std::string proof = EnvironmentVariable("IDENTITY_HEADER"); !proof.empty()) {
    request.headers["x-identity-header"] = proof;
  }
  return At("managed identity", BearerFrom(AskService(request, ForMetadata(http))));
}

}  // namespace

Result<Credential> FindAzureCredential(const Settings& settings, const HttpOptions& http) {
  struct Source {
    std::string_view type;
    std::string_view key;
    CredentialChain find;
  };
  constexpr Source kSources[] = {
      {"bearer_token", "bearer_token", FromBearerToken},
      {"access_key", "account_key", FromAccountKey},
      {"workload_identity", "federated_token_file", FromWorkloadIdentity},
      {"client_secret", "client_secret", FromClientSecret},
      {"sas_token", "sas_token", FromSas},
  };
  const std::string only = settings.Text("credential_type", "auto");
  for (const Source& source : kSources) {
    if (only != "auto" && only != source.type) continue;
    if (settings.Has(source.key)) return source.find(settings, http);
  }
  if (only == "managed_identity") return FromManagedIdentity(settings, http);
  if (only == "azure_cli" || (only == "auto" && settings.Flag("use_azure_cli"))) {
    return FromCommandLine(settings, http);
  }
  if (only != "auto") return Status::IOError("there is none of the credential_type ", only);

  auto managed = FromManagedIdentity(settings, http);
  if (managed.ok()) return managed;
  auto login = FromCommandLine(settings, http);
  if (login.ok()) return login;
  return Status::IOError("none are in the options or the environment; ", managed.status().message(),
                         "; ", login.status().message(),
                         "; set account_key or sas_token, or skip_signature=true for a public "
                         "container");
}

}  // namespace lance_nd::store
