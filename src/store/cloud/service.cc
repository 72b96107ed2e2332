#include "store/cloud/service.h"

#include <algorithm>

#include "base/text.h"
#include "store/cloud/http/protocol_text.h"
#include "store/cloud/http/retry.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

/// Some servers quote the request in an error.
void BlankOut(const Credential& credential, Response& response) {
  const auto signature = credential.query.find("sig");
  std::string text(response.text());
  for (const std::string& secret : {credential.secret, credential.token,
                                    signature == credential.query.end() ? "" : signature->second}) {
    text = WithoutSecret(WithoutSecret(std::move(text), secret), PercentEncode(secret));
  }
  response.body = Bytes(AsBytes(text));
}

std::string FirstLine(std::string_view text) {
  std::string line(Cut(text, '\n').first.substr(0, 300));
  std::erase_if(line, [](unsigned char c) { return std::iscntrl(c) != 0; });
  return EscapeInvalidUtf8(line);
}

bool IsArchived(const Fault& fault) {
  return fault.code == "InvalidObjectState" || fault.code == "BlobArchived" ||
         fault.code == "BlobBeingRehydrated";
}

/// Cloud Storage says so only in words.
bool AsksForPayer(const Response& response) {
  return response.status == 400 &&
         AsciiToLower(response.text()).find("requester pays") != std::string::npos;
}

}  // namespace

Service::Service(ServiceConfig config, CredentialChain chain)
    : config_(std::move(config)), credentials_(chain, config_.settings, config_.http) {}

Result<Response> Service::Send(const Request& request, Patience patience) {
  using namespace std::chrono_literals;
  // An endpoint that has never answered is more likely wrong than down for a moment.
  constexpr std::chrono::milliseconds kBriefLimit = 3s;
  const auto full_limit = settings().Duration("client_retry_timeout", 180s);
  Backoff backoff(settings().Count("client_max_retries", 10));
  HttpOptions http = config_.http;
  if (patience == Patience::kBrief)
    http.silence_timeout = std::min(http.silence_timeout, kBriefLimit);
  bool renewed = false;
  for (int sends = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const Credential credential, At(UriOf(""), credentials_.Get()));
    Request complete = request;
    complete.url = BaseUrl() + request.url;
    Authorize(complete, credential);
    Response response = Exchange(complete, http);
    response.sends = sends += response.sends;
    if (response.status != 0) has_answered_ = true;

    const bool may_pass = AsksForRetry(request, response) || MayPass(response);
    const bool patient = has_answered_ && patience == Patience::kFull;
    if (may_pass &&
        backoff.Pause(response, patient ? full_limit : std::min(full_limit, kBriefLimit))) {
      continue;
    }
    if (RefusesCredential(response) && (BlamesLogin(response) || !lacks_rights_)) {
      if (!std::exchange(renewed, true)) {
        const auto fresh = credentials_.Get(credential);
        if (fresh.ok() && *fresh != credential) continue;
      }
      // The reply to a HEAD request does not say who is to blame.
      if (request.method != "HEAD" && !BlamesLogin(response)) lacks_rights_ = true;
    }
    if (!response.ok()) {
      BlankOut(credential, response);
    } else if (request.method != "DELETE") {
      bucket_seen_ = true;
    }
    return response;
  }
}

Result<Response> Service::Call(const Request& request, std::string_view action,
                               std::string_view key) {
  ARROW_ASSIGN_OR_RAISE(Response response, Send(request));
  if (!response.ok()) return Failure(response, action, key);
  return response;
}

Status Service::Failure(const Response& response, std::string_view action,
                        std::string_view key) const {
  std::string detail = response.failure;
  if (response.status != 0) {
    const Fault fault = FaultOf(response);
    detail = fmt::format("HTTP {}", response.status);
    if (!fault.code.empty()) detail += " " + FirstLine(settings().Redact(fault.code));
    if (!fault.message.empty()) detail += ": " + FirstLine(settings().Redact(fault.message));
  }
  const Status failure = Status::IOError(fmt::format("cannot {} {}: {} ({})", action, UriOf(key),
                                                     Diagnosis(response, action), detail));
  // A bare 400 is also how an object with a customer's key answers a HEAD request.
  const bool is_login = BlamesLogin(response) && (response.status != 400 || !response.body.empty());
  const bool is_refusal = response.status / 100 == 4 && response.status != 404 &&
                          !MayPass(response) && !is_login && !AsksForPayer(response);
  return is_refusal ? AsRefusal(failure) : failure;
}

Status Service::Malformed(std::string_view action, std::string_view key) const {
  return Status::IOError(
      fmt::format("cannot {} {}: the reply of {} is malformed; check the endpoint", action,
                  UriOf(key), HostOf(BaseUrl())));
}

std::string Service::UriOf(std::string_view key) const {
  return FormatRemoteUri({config_.bucket.scheme, bucket_name(), std::string(key)});
}

Fault Service::FaultOf(const Response& response) const {
  const Node error = ParseXml(response.text());
  const std::string& code = error["Code"].text;
  return {code.empty() ? response.Header("x-ms-error-code") : code, error["Message"].text};
}

bool Service::RefusesCredential(const Response& response) const {
  return BlamesLogin(response) || response.status == 401 ||
         (response.status == 403 && !IsArchived(FaultOf(response)));
}

bool Service::BlamesLogin(const Response& response) const {
  // Without credentials, 401 is how a private object in a public bucket answers.
  if (response.status == 401) return !settings().Flag("skip_signature");
  if (response.status != 400 && response.status != 403) return false;
  // S3 answers an expired token with 400, and a HEAD request without saying more.
  if (response.status == 400 && response.body.empty() &&
      !response.Header("x-amz-request-id").empty())
    return true;
  const std::string code = FaultOf(response).code;
  constexpr std::string_view kSigns[] = {
      "Token",          "Signature",           "AccessKey",
      "Authentication", "AuthorizationHeader", "AuthorizationFailure",
      "Skewed"};
  return std::ranges::any_of(
      kSigns, [&](std::string_view sign) { return code.find(sign) != std::string::npos; });
}

std::string Service::Diagnosis(const Response& response, std::string_view action) const {
  const std::string host(HostOf(BaseUrl()));
  const bool anonymous = settings().Flag("skip_signature");
  if (response.status == 0) {
    return fmt::format("the endpoint {} {}", host,
                       response.failure_lasts ? "cannot be used" : "does not answer");
  }
  if (RefusesCredential(response)) {
    return anonymous ? host + " wants credentials for this; turn skip_signature off"
                     : host + " refused the credentials; check the keys and what they permit";
  }
  if (IsArchived(FaultOf(response))) return "the object is archived; restore it first";
  if (AsksForPayer(response)) return "the requester pays for this bucket; set user_project";
  if (response.status == 412 && action == "read")
    return "the object changed while being read; try again";
  const std::string code = FaultOf(response).code;
  if (code == "NoSuchBucket" || code == "ContainerNotFound" ||
      (response.status == 404 && !bucket_seen_)) {
    return fmt::format("the bucket {} does not exist at {}{}; check its name, or create it",
                       bucket_name(), host, anonymous ? ", or is not public" : "");
  }
  if (response.status / 100 == 3) return host + " points elsewhere; check the region and endpoint";
  if (MayPass(response)) return host + " is still busy or failing; try again later";
  return host + " refused the request";
}

}  // namespace lance_nd::store
