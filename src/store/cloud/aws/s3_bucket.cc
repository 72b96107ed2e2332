#include <algorithm>
#include <mutex>

#include "base/tasks.h"
#include "base/text.h"
#include "store/cloud/aws/aws_profile.h"
#include "store/cloud/bucket.h"
#include "store/cloud/http/crypto.h"
#include "store/cloud/http/protocol_text.h"
#include "store/cloud/per_process.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

const std::string kS3WriteIdHeader = "x-amz-meta-" + kWriteIdField;

std::string S3Path(const std::string& key) { return "/" + PercentEncode(key, "/"); }

bool IsRegion(std::string_view name) {
  return !name.empty() && PercentEncode(name) == name && name.find('.') == std::string_view::npos;
}

/// The regions that servers have named for their buckets.
struct KnownRegions {
  std::mutex mutex;
  std::map<std::string, std::string> by_bucket;
};

/// The headers of a request that carries data.
Fields PayloadHeaders(const Settings& settings, std::string_view content) {
  Fields headers;
  // A bucket with Object Lock takes nothing without a checksum. OpenSSL in FIPS mode gives none.
  if (const std::string md5 = Md5(content); !md5.empty()) headers["content-md5"] = Base64(md5);
  if (settings.Flag("unsigned_payload")) headers["x-amz-content-sha256"] = "UNSIGNED-PAYLOAD";
  return headers;
}

/// The headers of a request that starts an object.
Fields ObjectHeaders(const Settings& settings, const std::string& write_id) {
  Fields headers = {{"content-type", "application/octet-stream"}};
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) headers[name] = value;
  };
  add(kS3WriteIdHeader, write_id);
  add("x-amz-server-side-encryption", settings.Text("server_side_encryption"));
  add("x-amz-server-side-encryption-aws-kms-key-id", settings.Text("sse_kms_key_id"));
  if (settings.Has("sse_bucket_key_enabled")) {
    add("x-amz-server-side-encryption-bucket-key-enabled",
        settings.Flag("sse_bucket_key_enabled") ? "true" : "false");
  }
  return headers;
}

class S3Upload : public Upload {
 public:
  using Upload::Upload;

  Status Begin() override {
    ARROW_ASSIGN_OR_RAISE(const Response response,
                          Call({.method = "POST",
                                .url = S3Path(key_),
                                .query = {{"uploads", ""}},
                                .headers = ObjectHeaders(bucket_.settings(), write_id_)}));
    id_ = ParseXml(response.text())["UploadId"].text;
    return id_.empty() ? bucket_.Malformed("write", key_) : Status::OK();
  }

  Result<std::string> Send(const Part& part) override {
    ARROW_ASSIGN_OR_RAISE(
        const Response response,
        Call({.method = "PUT",
              .url = S3Path(key_),
              .query = {{"partNumber", std::to_string(part.index + 1)}, {"uploadId", id_}},
              .headers = PayloadHeaders(bucket_.settings(), part.content),
              .body = part.content}));
    return fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", part.index + 1,
                       EscapeXml(response.Header("etag")));
  }

  Status Complete(std::string_view receipts) override {
    const std::string body =
        fmt::format("<CompleteMultipartUpload>{}</CompleteMultipartUpload>", receipts);
    return Call({.method = "POST",
                 .url = S3Path(key_),
                 .query = {{"uploadId", id_}},
                 .headers = {{"content-type", "application/xml"}},
                 .body = body})
        .status();
  }

  void Abort() override {
    if (id_.empty()) return;
    ARROW_UNUSED(
        bucket_.Send({.method = "DELETE", .url = S3Path(key_), .query = {{"uploadId", id_}}},
                     Service::Patience::kBrief));
  }

 private:
  std::string id_;
};

class S3Bucket : public Bucket {
 public:
  using Bucket::Bucket;

  Result<Response> Put(const PutQuery& put) override {
    Fields headers = ObjectHeaders(settings(), put.write_id);
    headers.merge(PayloadHeaders(settings(), put.content));
    if (put.only_if_absent) headers["if-none-match"] = "*";
    return Send({.method = "PUT", .url = S3Path(put.key), .headers = headers, .body = put.content});
  }

  std::unique_ptr<Upload> NewUpload(const std::string& key, const std::string& write_id) override {
    return std::make_unique<S3Upload>(*this, key, write_id);
  }

  Result<std::optional<ObjectInfo>> Inspect(const std::string& key) override {
    // Servers that keep real folders answer for those too.
    return Head(key, kS3WriteIdHeader, [](const Response& head) {
      return head.Header("content-type").find("directory") != std::string::npos;
    });
  }

  Result<ListPage> List(const ListQuery& query) override {
    Request request{.url = "/",
                    .query = {{"list-type", "2"},
                              {"encoding-type", "url"},
                              {"max-keys", std::to_string(query.limit)},
                              {"prefix", query.prefix}}};
    if (!query.recursive) request.query["delimiter"] = "/";
    if (!query.after.empty()) request.query["continuation-token"] = query.after;
    ARROW_ASSIGN_OR_RAISE(const Response response, Call(request, "list", query.prefix));
    const Node result = ParseXml(response.text());
    const bool truncated = result["IsTruncated"].text == "true";
    ListPage page{.next = truncated ? result["NextContinuationToken"].text : ""};
    if (result.name != "ListBucketResult" || (truncated && page.next.empty())) {
      return Malformed("list", query.prefix);
    }
    const auto decode = [encoded = result["EncodingType"].text == "url"](std::string key) {
      if (!encoded) return key;
      std::ranges::replace(key, '+', ' ');
      return PercentDecode(key);
    };
    for (const Node& entry : result.children) {
      if (entry.name == "CommonPrefixes") page.folders.push_back(decode(entry["Prefix"].text));
      if (entry.name != "Contents") continue;
      std::string key = decode(entry["Key"].text);
      ARROW_ASSIGN_OR_RAISE(const FileInfo info,
                            InfoFrom(entry["Size"].text, entry["LastModified"].text,
                                     RevisionOfEtag(entry["ETag"].text), key));
      page.files.push_back({info, std::move(key)});
    }
    return page;
  }

  Status Delete(std::span<const std::string> keys) override {
    constexpr size_t kBatch = 1000;
    // S3 takes 3,500 deletions a second for one prefix.
    constexpr int kBatchesInFlight = 3;
    if (keys.size() == 1 || settings().Flag("disable_bulk_delete")) return Bucket::Delete(keys);
    return ParallelFor(
        (keys.size() + kBatch - 1) / kBatch,
        [&](size_t i) {
          return DeleteBatch(keys.subspan(i * kBatch, std::min(kBatch, keys.size() - i * kBatch)));
        },
        kBatchesInFlight);
  }

 protected:
  /// An empty URL stands for Amazon's own, which depends on the region.
  std::string BaseUrl() const override {
    if (!configured_url().empty()) return configured_url();
    const std::string region = Region();
    const std::string host =
        fmt::format("s3.{}.amazonaws.com{}", region, region.starts_with("cn-") ? ".cn" : "");
    // Amazon's certificate does not cover a name with dots.
    return bucket_name().find_first_of("._") == std::string::npos
               ? fmt::format("https://{}.{}", bucket_name(), host)
               : fmt::format("https://{}/{}", host, bucket_name());
  }

  void Authorize(Request& request, const Credential& credential) const override {
    if (credential.id.empty()) return;
    if (settings().Flag("request_payer") ||
        AsciiToLower(settings().Text("request_payer")) == "requester") {
      request.headers["x-amz-request-payer"] = "requester";
    }
    SignForAws(request, credential, Region());
  }

  bool AsksForRetry(const Request& request, Response& response) override {
    if (response.ok()) {
      if (request.method != "POST") return false;
      // S3 sends the status of a long POST before it knows the outcome.
      const std::string root = ParseXml(response.text()).name;
      if (root.empty() || root == "Error") response.status = 500;
      return false;
    }
    const std::string code = FaultOf(response).code;
    if (code == "ConditionalRequestConflict" || code == "OperationAborted" ||
        code == "RequestTimeout") {
      return true;
    }
    const std::string region = response.Header("x-amz-bucket-region");
    if (!IsRegion(region)) return false;
    const bool is_news = region != Region();
    auto& known = PerProcess<KnownRegions>();
    const std::scoped_lock lock(known.mutex);
    known.by_bucket[configured_url() + bucket_name()] = region;
    // Another thread may have learnt the region since this request was signed.
    return is_news || response.status == 301 || code == "AuthorizationHeaderMalformed";
  }

 private:
  std::string Region() const {
    auto& known = PerProcess<KnownRegions>();
    const std::scoped_lock lock(known.mutex);
    const auto entry = known.by_bucket.find(configured_url() + bucket_name());
    return entry != known.by_bucket.end() ? entry->second : settings().Text("region", "us-east-1");
  }

  Status DeleteBatch(std::span<const std::string> keys) {
    const auto fits_xml = [](const std::string& key) {
      return IsUtf8(key) && std::ranges::none_of(key, [](unsigned char c) { return c < ' '; });
    };
    if (!std::ranges::all_of(keys, fits_xml)) return Bucket::Delete(keys);
    std::string body = "<Delete><Quiet>true</Quiet>";
    for (const std::string& key : keys) {
      body += fmt::format("<Object><Key>{}</Key></Object>", EscapeXml(key));
    }
    body += "</Delete>";
    ARROW_ASSIGN_OR_RAISE(
        const Response response,
        Send({.method = "POST",
              .url = "/",
              .query = {{"delete", ""}},
              .headers = {{"content-md5", Base64(Md5(body))}, {"content-type", "application/xml"}},
              .body = body}));
    if (response.status == 501 || response.status == 405) return Bucket::Delete(keys);
    if (!response.ok()) return Failure(response, "remove", keys.front());
    // On its own, a key that failed gets its retries and its message.
    std::vector<std::string> left;
    const Node result = ParseXml(response.text());
    for (const Node& entry : result.children) {
      if (entry.name != "Error") continue;
      if (std::ranges::count(keys, entry["Key"].text) == 0)
        return Malformed("remove", keys.front());
      left.push_back(entry["Key"].text);
    }
    return Bucket::Delete(left);
  }
};

}  // namespace

Result<std::shared_ptr<Bucket>> OpenS3Bucket(ServiceConfig config) {
  Settings& settings = config.settings;
  const std::string& name = config.bucket.bucket;
  if (name.ends_with("--x-s3")) {
    return InvalidArgument("S3 Express buckets are not supported: they do not list in order");
  }
  ARROW_RETURN_NOT_OK(ApplyAwsProfile(settings));
  if (!IsRegion(settings.Text("region", "us-east-1"))) {
    return InvalidArgument("the region must be a name such as eu-west-1");
  }
  std::string& url = config.url;
  if (settings.Has("endpoint")) {
    ARROW_ASSIGN_OR_RAISE(url,
                          ParseEndpoint(settings.Text("endpoint"), settings.Flag("allow_http")));
    if (!settings.Flag("virtual_hosted_style_request")) {
      url += S3Path(name);
    } else if (!HostOf(url).starts_with(name + ".")) {
      url.insert(url.find("://") + 3, name + ".");
    }
  }
  return std::make_shared<S3Bucket>(std::move(config), FindAwsCredential);
}

}  // namespace lance_nd::store
