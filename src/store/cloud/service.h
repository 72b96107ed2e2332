#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "store/cloud/credentials.h"
#include "store/remote.h"

namespace lance_nd::store {

struct ServiceConfig {
  /// Without a path.
  RemoteUri bucket;
  Settings settings;
  HttpOptions http;
  /// Where requests go. It holds no secret.
  std::string url;
};

/// What a server says about an error.
struct Fault {
  std::string code;
  std::string message;
};

/// Signs and repeats the requests to one bucket, and words their failures. Safe to share between
/// threads. A request's URL starts after the bucket's own.
class Service {
 public:
  Service(ServiceConfig config, CredentialChain chain);
  virtual ~Service() = default;

  /// Tidying up after a failure must not keep the caller waiting again.
  enum class Patience { kFull, kBrief };

  /// The last reply, whatever its status, with the `sends` of all tries.
  Result<Response> Send(const Request& request, Patience patience = Patience::kFull);

  /// `Send` for a request that must succeed.
  Result<Response> Call(const Request& request, std::string_view action, std::string_view key);

  /// "cannot `action` `key`", and whether the endpoint, the credentials or the bucket is to blame.
  /// If none is, `IsRefusal` holds.
  Status Failure(const Response& response, std::string_view action, std::string_view key) const;
  Status Malformed(std::string_view action, std::string_view key) const;

  std::string UriOf(std::string_view key) const;
  const std::string& bucket_name() const { return config_.bucket.bucket; }
  const std::string& configured_url() const { return config_.url; }
  const Settings& settings() const { return config_.settings; }

 protected:
  virtual std::string BaseUrl() const { return configured_url(); }
  virtual void Authorize(Request& request, const Credential& credential) const = 0;
  virtual Fault FaultOf(const Response& response) const;

  /// For what the status alone does not tell. It may correct the status.
  virtual bool AsksForRetry(const Request& /*request*/, Response& /*response*/) { return false; }

  virtual std::string Diagnosis(const Response& response, std::string_view action) const;

  bool bucket_seen() const { return bucket_seen_; }

 private:
  bool RefusesCredential(const Response& response) const;
  /// Whether the credential itself is at fault, and not just what it permits.
  bool BlamesLogin(const Response& response) const;

  const ServiceConfig config_;
  const Credentials credentials_;
  std::atomic<bool> has_answered_ = false;
  std::atomic<bool> bucket_seen_ = false;
  /// Set once a new credential has not helped, so that each forbidden object does not ask for one.
  std::atomic<bool> lacks_rights_ = false;
};

}  // namespace lance_nd::store
