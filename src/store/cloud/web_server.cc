#include "store/cloud/bucket.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

Result<Credential> NoCredential(const Settings& /*settings*/, const HttpOptions& /*http*/) {
  return Credential();
}

/// It asks for nothing but GET with a plain range, which is all that some servers offer.
class WebServer : public Bucket {
 public:
  explicit WebServer(ServiceConfig config) : Bucket(std::move(config), NoCredential) {}

  bool has_suffix_ranges() const override { return false; }

  Result<std::optional<Response>> Find(const Request& request, std::string_view action,
                                       const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(Response response, Send(request));
    if (response.ok() || response.status == 416) return response;
    if (response.status == 404 || response.status == 410) return std::nullopt;
    return Failure(response, action, key);
  }

  Result<std::optional<ObjectInfo>> Inspect(const std::string& key) override {
    Request request = ToGet(key);
    request.headers["range"] = "bytes=0-0";
    ARROW_ASSIGN_OR_RAISE(const auto response, Find(request, "inspect", key));
    if (!response) return std::nullopt;
    ObjectInfo info;
    if (response->status == 416) return info;
    const auto size = response->status == 206
                          ? ParseCount(Cut(response->Header("content-range"), '/').second)
                          : std::ssize(response->body);
    if (!size) return Malformed("inspect", key);
    info.size = *size;
    return info;
  }

  Result<ListPage> List(const ListQuery& query) override {
    return Status::NotImplemented(
        "cannot list ", UriOf(query.prefix),
        " on a web server; publish the table with 'lance-nd copy', which adds a listing");
  }

  // The store refuses all changes before they get here.
  Result<Response> Put(const PutQuery& /*put*/) override { return Status::NotImplemented("PUT"); }
  std::unique_ptr<Upload> NewUpload(const std::string& /*key*/,
                                    const std::string& /*write_id*/) override {
    return nullptr;
  }

 protected:
  void Authorize(Request& /*request*/, const Credential& /*credential*/) const override {}
  Fault FaultOf(const Response& /*response*/) const override { return {}; }

  std::string Diagnosis(const Response& response, std::string_view action) const override {
    if (response.status != 401 && response.status != 403)
      return Bucket::Diagnosis(response, action);
    return bucket_name() + " forbids it; the table's files must be readable without a login";
  }
};

}  // namespace

Result<std::shared_ptr<Bucket>> OpenWebServer(ServiceConfig config) {
  const bool allows_http = config.settings.Flag("allow_http");
  ARROW_ASSIGN_OR_RAISE(config.url, ParseEndpoint(FormatRemoteUri(config.bucket), allows_http));
  config.http.redirects = allows_http ? Redirects::kToAny : Redirects::kToHttps;
  return std::make_shared<WebServer>(std::move(config));
}

}  // namespace lance_nd::store
