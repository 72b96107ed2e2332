#include "store/cloud/credentials.h"
#include "store/cloud/http/crypto.h"
#include "store/cloud/http/protocol_text.h"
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
      const std::string authority,
      ParseEndpoint(settings.Text("authority_host", "https://login.microsoftonline.com"),
                    settings.Flag("allow_http")));
  proof.insert({{"grant_type", "client_credentials"},
                {"client_id", settings.Text("client_id")},
                {"scope", fmt::format("{}/.default", kResource)}});
  return BearerFrom(PostForm(
      fmt::format("{}/{}/oauth2/v2.0/token", authority, PercentEncode(settings.Text("tenant_id"))),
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

Result<Credential> FromAz(const Settings& settings, const HttpOptions& /*http*/) {
  std::vector<std::string> command = {"az",   "account",    "get-access-token", "--output",
                                      "json", "--resource", kResource};
  if (settings.IsGiven("tenant_id")) command.push_back("--tenant=" + settings.Text("tenant_id"));
  return At("az account get-access-token", BearerFrom(OutputOf(command)));
}

Status LeftToAz(std::string_view login) {
  return Status::IOError(login, " is not supported; sign in with 'az login', and set ",
                         "use_azure_cli=true");
}

/// App Service, Functions and Container Apps guard their endpoint with a secret.
bool IsAppService(const Settings& settings) {
  return !EnvironmentVariable("IDENTITY_HEADER").empty() &&
         settings.Text("msi_endpoint") == Trimmed(EnvironmentVariable("IDENTITY_ENDPOINT"));
}

/// Hosts with a protocol of their own, where the usual one may give another identity.
Status CheckIdentityHost(const Settings& settings) {
  const auto is_set = [](const char* name) { return !EnvironmentVariable(name).empty(); };
  if (settings.IsGiven("msi_endpoint")) return Status::OK();
  for (const char* name :
       {"IDENTITY_SERVER_THUMBPRINT", "IMDS_ENDPOINT", "AZURE_POD_IDENTITY_AUTHORITY_HOST"}) {
    if (is_set(name)) return LeftToAz(fmt::format("the managed identity that {} stands for", name));
  }
  if (!is_set("MSI_SECRET") || IsAppService(settings)) return Status::OK();
  return LeftToAz("the managed identity that MSI_SECRET stands for");
}

Result<Credential> FromManagedIdentity(const Settings& settings, const HttpOptions& http) {
  ARROW_RETURN_NOT_OK(CheckIdentityHost(settings));
  Request request{
      .url = settings.Text("msi_endpoint", "http://169.254.169.254/metadata/identity/oauth2/token"),
      .query = {{"api-version", "2019-08-01"}, {"resource", kResource}},
      .headers = {{"metadata", "true"}}};
  const bool is_app_service = IsAppService(settings);
  if (is_app_service) request.headers["x-identity-header"] = EnvironmentVariable("IDENTITY_HEADER");
  const std::string key(settings.FirstOf({"msi_resource_id", "object_id", "client_id"}));
  const char* resource_field = is_app_service ? "mi_res_id" : "msi_res_id";
  if (!key.empty()) {
    request.query[key == "msi_resource_id" ? resource_field : key] = settings.Text(key);
  }
  return At("managed identity", BearerFrom(AskService(request, ForMetadata(http))));
}

/// With no word on whose credentials to use, the machine's come first, and then the user's.
Result<Credential> FromMachineOrUser(const Settings& settings, const HttpOptions& http) {
  if (!EnvironmentVariable("AZURE_TOKEN_CREDENTIALS").empty()) {
    return Status::IOError("AZURE_TOKEN_CREDENTIALS is not supported; set credential_type");
  }
  ARROW_RETURN_NOT_OK(CheckIdentityHost(settings));
  auto managed = FromManagedIdentity(settings, http);
  if (managed.ok() || settings.IsGiven("client_id") || IsAppService(settings)) return managed;
  auto login = FromAz(settings, http);
  if (login.ok()) return login;
  return Status::IOError("none are in the options or the environment; ", managed.status().message(),
                         "; ", login.status().message(),
                         "; set account_key or sas_token, or skip_signature=true for a public "
                         "container");
}

Result<Credential> RefuseCertificate(const Settings& /*settings*/, const HttpOptions& /*http*/) {
  return LeftToAz("a login by certificate (AZURE_CLIENT_CERTIFICATE_PATH)");
}

Result<Credential> RefusePassword(const Settings& /*settings*/, const HttpOptions& /*http*/) {
  return LeftToAz("a login by password (AZURE_USERNAME)");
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
      {"azure_cli", "use_azure_cli", FromAz},
      {"client_certificate", "client_certificate_path", RefuseCertificate},
      {"password", "username", RefusePassword},
      {"managed_identity", "msi_resource_id", FromManagedIdentity},
      {"managed_identity", "object_id", FromManagedIdentity},
  };
  const std::string only = AsciiToLower(settings.Text("credential_type", "auto"));
  if (only == "managed_identity") return FromManagedIdentity(settings, http);
  if (only == "azure_cli") return FromAz(settings, http);
  for (const bool wants_option : {true, false}) {
    for (const auto& [type, key, find] : kSources) {
      const bool is_set = key == "use_azure_cli" ? settings.Flag(key) : settings.Has(key);
      // A connection string among the options speaks for its key or signature.
      const bool is_option =
          settings.IsGiven(key) ||
          (settings.IsGiven("connection_string") && (key == "account_key" || key == "sas_token"));
      if (is_set && is_option == wants_option && (only == "auto" || only == type)) {
        return find(settings, http);
      }
    }
  }
  if (only == "auto") return FromMachineOrUser(settings, http);
  return Status::IOError("there is none of the credential_type ", only, " for this account");
}

}  // namespace lance_nd::store
