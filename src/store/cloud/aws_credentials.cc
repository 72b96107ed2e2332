#include "store/cloud/aws_profile.h"
#include "store/cloud/aws_signature.h"
#include "store/cloud/credentials.h"
#include "store/cloud/words.h"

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
  return KeysIn(ParseJson(*reply).value_or(Node{}));
}

class AwsChain {
 public:
  AwsChain(const Settings& settings, const HttpOptions& http) : settings_(settings), http_(http) {}

  Result<Credential> Find() const {
    const std::string& only = settings_.Text("provider_scheme");
    if (only == "token") return FromKeys();
    if (only == "irsa") return FromWebIdentity();
    if (only == "ecs") return FromContainer();
    if (!only.empty()) return Status::IOError("aws_provider_scheme must be token, ecs or irsa");

    if (settings_.Has("access_key_id") || settings_.Has("secret_access_key")) return FromKeys();
    const std::string profile = settings_.Text("profile", "default");
    ARROW_ASSIGN_OR_RAISE(const auto found, At("the profile " + profile, FromProfile(profile, 0)));
    if (found) return *found;
    if (settings_.Has("web_identity_token_file")) return FromWebIdentity();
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

 private:
  Result<Credential> FromKeys() const {
    if (!settings_.Has("access_key_id") || !settings_.Has("secret_access_key")) {
      return Status::IOError("access_key_id and secret_access_key must both be set");
    }
    return Credential{settings_.Text("access_key_id"), settings_.Text("secret_access_key"),
                      settings_.Text("session_token")};
  }

  /// Empty if the profile says nothing about credentials.
  Result<std::optional<Credential>> FromProfile(const std::string& name, int depth) const {
    Fields profile = ReadAwsProfile(settings_, name);
    if (profile.empty() && name != "default") return Status::IOError("no profile is named ", name);
    if (depth > 8) return Status::IOError("its source_profile leads in a circle");
    Credential keys{profile["aws_access_key_id"], profile["aws_secret_access_key"],
                    profile["aws_session_token"]};
    if (!profile["role_arn"].empty() && (depth == 0 || keys.id.empty())) {
      return FromRoleOf(profile, depth);
    }
    if (!keys.id.empty()) return keys;
    if (profile.contains("credential_process")) {
      return KeysInJson(OutputOf({"/bin/sh", "-c", profile["credential_process"]}));
    }
    if (profile.contains("sso_session") || profile.contains("sso_start_url") ||
        profile.contains("login_session")) {
      // The AWS command line owns these logins, and renews them.
      return KeysInJson(At("aws configure export-credentials",
                           OutputOf({"aws", "configure", "export-credentials", "--profile=" + name,
                                     "--format=process"})));
    }
    return std::nullopt;
  }

  Result<Credential> FromRoleOf(Fields& profile, int depth) const {
    Fields form = {{"RoleArn", profile["role_arn"]}};
    for (const auto& [key, field] : {std::pair{"role_session_name", "RoleSessionName"},
                                     {"external_id", "ExternalId"},
                                     {"duration_seconds", "DurationSeconds"}}) {
      if (profile.contains(key)) form[field] = profile[key];
    }
    if (profile.contains("web_identity_token_file")) {
      return AssumeWithToken(std::move(form), profile["web_identity_token_file"]);
    }
    std::optional<Credential> source;
    const std::string& kind = profile["credential_source"];
    if (profile.contains("source_profile")) {
      ARROW_ASSIGN_OR_RAISE(source, FromProfile(profile["source_profile"], depth + 1));
    } else if (kind == "Environment") {
      source = {EnvironmentVariable("AWS_ACCESS_KEY_ID"),
                EnvironmentVariable("AWS_SECRET_ACCESS_KEY"),
                EnvironmentVariable("AWS_SESSION_TOKEN")};
    } else if (kind == "EcsContainer") {
      ARROW_ASSIGN_OR_RAISE(source, FromContainer());
    } else if (kind == "Ec2InstanceMetadata") {
      ARROW_ASSIGN_OR_RAISE(source, FromInstance());
    }
    if (!source || source->id.empty()) return Status::IOError("its role has no source of keys");
    return AskSts("AssumeRole", std::move(form), source);
  }

  Result<Credential> FromWebIdentity() const {
    if (!settings_.Has("role_arn") || !settings_.Has("web_identity_token_file")) {
      return Status::IOError("AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE must both be set");
    }
    return AssumeWithToken({{"RoleArn", settings_.Text("role_arn")}},
                           settings_.Text("web_identity_token_file"));
  }

  Result<Credential> AssumeWithToken(Fields form, const std::string& token_file) const {
    ARROW_ASSIGN_OR_RAISE(form["WebIdentityToken"], ReadTextFile(token_file));
    return AskSts("AssumeRoleWithWebIdentity", std::move(form), std::nullopt);
  }

  Result<Credential> AskSts(const std::string& action, Fields form,
                            const std::optional<Credential>& signer) const {
    form.insert({{"Action", action},
                 {"Version", "2011-06-15"},
                 {"RoleSessionName", settings_.Text("role_session_name", "lance-nd")}});
    const std::string region = settings_.Text("region", "us-east-1");
    const std::string usual = fmt::format("https://sts.{}.amazonaws.com{}", region,
                                          region.starts_with("cn-") ? ".cn" : "");
    ARROW_ASSIGN_OR_RAISE(
        const Endpoint endpoint,
        Endpoint::Parse(settings_.Text("endpoint_url_sts", usual), settings_.Flag("allow_http")));
    const std::string body = EncodeFields(form);
    Request request{.method = "POST",
                    .url = endpoint.url() + "/",
                    .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                    .body = body};
    if (signer) SignForAws(request, *signer, region, "sts");
    ARROW_ASSIGN_OR_RAISE(const std::string reply, At(action, AskService(request, http_)));
    return KeysIn(ParseXml(reply).value_or(Node{})[action + "Result"]["Credentials"]);
  }

  Result<Credential> FromContainer() const {
    const std::string& relative = settings_.Text("container_credentials_relative_uri");
    Request request{.url = relative.empty() ? settings_.Text("container_credentials_full_uri")
                                            : "http://169.254.170.2" + relative};
    if (request.url.empty())
      return Status::IOError("AWS_CONTAINER_CREDENTIALS_FULL_URI is not set");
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
        const Endpoint endpoint,
        Endpoint::Parse(settings_.Text("metadata_endpoint", "http://169.254.169.254"),
                        /*allow_http=*/true));
    const auto ask = [&](const Request& request) {
      return At("instance metadata", AskService(request, ForMetadata(http_)));
    };
    const auto token = ask({.method = "PUT",
                            .url = endpoint.url() + "/latest/api/token",
                            .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}});
    if (!token.ok() && !settings_.Flag("imdsv1_fallback")) return token.status();
    Request request{.url = endpoint.url() + "/latest/meta-data/iam/security-credentials/"};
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
