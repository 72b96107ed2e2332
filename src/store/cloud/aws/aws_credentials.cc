#include <algorithm>

#include "store/cloud/aws/aws_profile.h"
#include "store/cloud/credentials.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

Result<Credential> KeysIn(const Node& reply) {
  Credential credential{.id = reply["AccessKeyId"].text,
                        .secret = reply["SecretAccessKey"].text,
                        .token = reply["SessionToken"].text + reply["Token"].text};
  if (credential.id.empty() || credential.secret.empty()) {
    return Status::IOError("the reply holds no access key");
  }
  credential.expires = ParseServerTime(reply["Expiration"].text).value_or(TimePoint::max());
  return credential;
}

Result<Credential> KeysInJson(const Result<std::string>& reply) {
  ARROW_RETURN_NOT_OK(reply);
  return KeysIn(ParseJson(*reply));
}

/// Whether a container's token may go there, as Amazon's own clients judge it.
bool IsContainerAgent(std::string_view url) {
  std::string_view host = HostOf(url);
  host = host.starts_with('[') ? Cut(host.substr(1), ']').first : Cut(host, ':').first;
  const bool is_loopback =
      host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string_view::npos;
  constexpr std::string_view kAgents[] = {"localhost", "::1", "169.254.170.2", "169.254.170.23",
                                          "fd00:ec2::23"};
  return url.starts_with("https://") || is_loopback || std::ranges::count(kAgents, host) > 0;
}

class AwsChain {
 public:
  AwsChain(const Settings& settings, const HttpOptions& http) : settings_(settings), http_(http) {}

  Result<Credential> Find() const {
    const std::string only = AsciiToLower(settings_.Text("provider_scheme"));
    if (only == "token") return FromKeys();
    if (only == "irsa") return FromWebIdentity();
    if (only == "ecs") return FromContainer();
    if (!only.empty()) return Status::IOError("aws_provider_scheme must be token, ecs or irsa");

    // Beside keys, a role would be passed over.
    if (settings_.IsGiven("role_arn") && !settings_.Has("web_identity_token_file")) {
      return Status::IOError(
          "role_arn needs web_identity_token_file; put any other role in a profile");
    }
    if (IsAnyGiven({"access_key_id", "secret_access_key", "session_token"})) return FromKeys();
    if (IsAnyGiven({"role_arn", "web_identity_token_file"})) return FromWebIdentity();
    if (IsAnyGiven({"container_credentials_relative_uri", "container_credentials_full_uri",
                    "container_authorization_token", "container_authorization_token_file"})) {
      return FromContainer();
    }
    return FromSurroundings();
  }

 private:
  bool IsAnyGiven(std::initializer_list<std::string_view> keys) const {
    return std::ranges::any_of(keys, [&](std::string_view key) { return settings_.IsGiven(key); });
  }

  /// In the order of Amazon's own clients, where a profile that the caller names beats variables.
  Result<Credential> FromSurroundings() const {
    const auto counts = [&](std::string_view key) {
      return settings_.Has(key) && !settings_.IsGiven("profile");
    };
    if (counts("access_key_id") || counts("secret_access_key")) return FromKeys();
    ARROW_ASSIGN_OR_RAISE(Fields profile, ReadAwsProfile(settings_));
    const bool assumes_role =
        profile.contains("role_arn") && !profile.contains("web_identity_token_file");
    if (counts("web_identity_token_file") && !assumes_role) return FromWebIdentity();
    ARROW_ASSIGN_OR_RAISE(
        const auto found,
        At("the profile " + settings_.Text("profile", "default"), FromProfile(profile)));
    if (found) return *found;
    if (settings_.Has("container_credentials_relative_uri") ||
        settings_.Has("container_credentials_full_uri")) {
      return FromContainer();
    }
    auto credential = FromInstance();
    if (credential.ok()) return credential;
    return Status::IOError(
        "none are in the options, the environment or ~/.aws, and ", credential.status().message(),
        "; set access_key_id and secret_access_key, or skip_signature=true for a public bucket");
  }

  Result<Credential> FromKeys() const {
    if (!settings_.Has("access_key_id") || !settings_.Has("secret_access_key")) {
      return Status::IOError("access_key_id and secret_access_key must both be set");
    }
    return Credential{settings_.Text("access_key_id"), settings_.Text("secret_access_key"),
                      settings_.Text("session_token")};
  }

  /// Empty if the profile says nothing about credentials.
  Result<std::optional<Credential>> FromProfile(Fields& profile) const {
    const auto has = [&](const char* key) { return !profile[key].empty(); };
    if (has("web_identity_token_file")) {
      return AssumeRole(profile["role_arn"], profile["web_identity_token_file"],
                        profile["role_session_name"]);
    }
    const bool has_keys = has("aws_access_key_id") || has("aws_secret_access_key");
    if (has("role_arn") || has("sso_session") || has("sso_start_url") || has("login_session") ||
        (has_keys && has("credential_process"))) {
      return FromCommandLine();
    }
    if (has("credential_process")) {
      return KeysInJson(OutputOf({"/bin/sh", "-c", profile["credential_process"]}));
    }
    if (!has_keys) return std::nullopt;
    if (!has("aws_access_key_id") || !has("aws_secret_access_key")) {
      return Status::IOError("aws_access_key_id and aws_secret_access_key must both be set");
    }
    return Credential{profile["aws_access_key_id"], profile["aws_secret_access_key"],
                      profile["aws_session_token"]};
  }

  Result<Credential> FromCommandLine() const {
    Fields variables;
    for (const char* key : {"config_file", "shared_credentials_file", "endpoint_url_sts"}) {
      if (settings_.IsGiven(key)) variables["AWS_" + AsciiToUpper(key)] = settings_.Text(key);
    }
    return KeysInJson(
        At("it needs 'aws configure export-credentials' of the AWS CLI, version 2",
           OutputOf({"aws", "configure", "export-credentials",
                     "--profile=" + settings_.Text("profile", "default"), "--format=process"},
                    variables)));
  }

  Result<Credential> FromWebIdentity() const {
    return AssumeRole(settings_.Text("role_arn"), settings_.Text("web_identity_token_file"),
                      settings_.Text("role_session_name"));
  }

  Result<Credential> AssumeRole(const std::string& role, const std::string& token_file,
                                const std::string& session) const {
    if (role.empty() || token_file.empty()) {
      return Status::IOError("role_arn and web_identity_token_file must both be set");
    }
    const std::string action = "AssumeRoleWithWebIdentity";
    Fields form = {{"Action", action},
                   {"Version", "2011-06-15"},
                   {"RoleArn", role},
                   {"RoleSessionName", session.empty() ? "lance-nd" : session}};
    ARROW_ASSIGN_OR_RAISE(form["WebIdentityToken"], ReadTextFile(token_file));
    const std::string region = settings_.Text("region", "us-east-1");
    const std::string usual = fmt::format("https://sts.{}.amazonaws.com{}", region,
                                          region.starts_with("cn-") ? ".cn" : "");
    ARROW_ASSIGN_OR_RAISE(
        const std::string endpoint,
        ParseEndpoint(settings_.Text("endpoint_url_sts", usual), settings_.Flag("allow_http")));
    ARROW_ASSIGN_OR_RAISE(const std::string reply,
                          At(action, PostForm(endpoint + "/", form, http_)));
    return KeysIn(ParseXml(reply)[action + "Result"]["Credentials"]);
  }

  Result<Credential> FromContainer() const {
    const std::string& relative = settings_.Text("container_credentials_relative_uri");
    Request request{.url = relative.empty() ? settings_.Text("container_credentials_full_uri")
                                            : "http://169.254.170.2" + relative};
    if (!IsContainerAgent(request.url)) {
      return Status::IOError(
          "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or name this machine or the agent "
          "of ECS or EKS");
    }
    std::string token = settings_.Text("container_authorization_token");
    if (settings_.Has("container_authorization_token_file")) {
      ARROW_ASSIGN_OR_RAISE(token,
                            ReadTextFile(settings_.Text("container_authorization_token_file")));
    }
    if (!token.empty()) request.headers["authorization"] = token;
    return At("the container's agent", KeysInJson(AskService(request, ForMetadata(http_))));
  }

  Result<Credential> FromInstance() const {
    if (settings_.Flag("ec2_metadata_disabled")) {
      return Status::IOError("instance metadata is turned off");
    }
    ARROW_ASSIGN_OR_RAISE(
        const std::string endpoint,
        ParseEndpoint(settings_.Text("metadata_endpoint", "http://169.254.169.254"),
                      /*allow_http=*/true));
    const auto ask = [&](const Request& request) {
      return At("instance metadata", AskService(request, ForMetadata(http_)));
    };
    const auto token = ask({.method = "PUT",
                            .url = endpoint + "/latest/api/token",
                            .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}});
    if (!token.ok() && !settings_.Flag("imdsv1_fallback")) return token.status();
    Request request{.url = endpoint + "/latest/meta-data/iam/security-credentials/"};
    if (token.ok()) request.headers["x-aws-ec2-metadata-token"] = *token;
    ARROW_ASSIGN_OR_RAISE(const std::string roles, ask(request));
    request.url += Cut(roles, '\n').first;
    return KeysInJson(ask(request));
  }

  const Settings& settings_;
  const HttpOptions& http_;
};

}  // namespace

Result<Credential> FindAwsCredential(const Settings& settings, const HttpOptions& http) {
  return AwsChain(settings, http).Find();
}

}  // namespace lance_nd::store
