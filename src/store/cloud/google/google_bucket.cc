// Cloud Storage, through its JSON API.

#include "base/random.h"
#include "store/cloud/bucket.h"
#include "store/cloud/http/protocol_text.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

std::string ObjectsOf(const Bucket& bucket) {
  return "/storage/v1/b/" + bucket.bucket_name() + "/o";
}

std::string Description(const std::string& key, const std::string& write_id) {
  return fmt::format(R"({{"name":{},"metadata":{{"{}":"{}"}}}})", QuoteJson(key), kWriteIdField,
                     write_id);
}

/// A resumable upload. The server passes over bytes that it has, so a part can be sent again.
class GoogleUpload : public Upload {
 public:
  using Upload::Upload;

  bool is_sequential() const override { return true; }

  Status Begin() override {
    const std::string body = Description(key_, write_id_);
    ARROW_ASSIGN_OR_RAISE(const Response response,
                          Call({.method = "POST",
                                .url = url_,
                                .query = {{"uploadType", "resumable"}, {"name", key_}},
                                .headers = {{"content-type", "application/json"}},
                                .body = body}));
    session_ = Cut(response.Header("location"), '?').second;
    return session_.empty() ? bucket_.Malformed("write", key_) : Status::OK();
  }

  Result<std::string> Send(const Part& part) override {
    constexpr int kIncomplete = 308;
    const int64_t end = part.offset + static_cast<int64_t>(part.content.size());
    const std::string total = part.is_last ? std::to_string(end) : "*";
    // The server may keep only the start of what it was sent.
    for (int64_t kept = part.offset, stalls = 0; kept < end || part.is_last;) {
      ARROW_ASSIGN_OR_RAISE(
          const Response response,
          bucket_.Send(
              {.method = "PUT",
               .url = url_ + "?" + session_,
               .headers = {{"content-range", fmt::format("bytes {}-{}/{}", kept, end - 1, total)}},
               .body = part.content.substr(kept - part.offset)}));
      if (response.ok() && part.is_last) {
        const Node object = ParseJson(response.text());
        if (object["size"].text != total) return bucket_.Malformed("write", key_);
        break;
      }
      if (response.status != kIncomplete) return bucket_.Failure(response, "write", key_);
      const int64_t now_kept =
          ParseCount(Cut(response.Header("range"), '-').second).value_or(-1) + 1;
      if (now_kept < kept || (now_kept == kept && ++stalls > 3) ||
          (part.is_last && now_kept >= end)) {
        return bucket_.Malformed("write", key_);
      }
      kept = now_kept;
    }
    return "";
  }

  void Abort() override {
    if (session_.empty()) return;
    ARROW_UNUSED(bucket_.Send(
        {.method = "DELETE", .url = url_ + "?" + session_, .headers = {{"content-length", "0"}}},
        Service::Patience::kBrief));
  }

 private:
  const std::string url_ = "/upload" + ObjectsOf(bucket_);
  /// The query of the session's URL.
  std::string session_;
};

class GoogleBucket : public Bucket {
 public:
  using Bucket::Bucket;

  Request ToGet(const std::string& key) const override {
    // Without the header, an object that is stored as gzip comes inflated, and whole.
    return {.url = objects_ + "/" + PercentEncode(key),
            .query = {{"alt", "media"}},
            .headers = {{"accept-encoding", "gzip"}}};
  }

  Request ToGetRevision(const std::string& key, uint64_t revision) const override {
    Request request = ToGet(key);
    request.query["ifGenerationMatch"] = std::to_string(revision);
    return request;
  }

  uint64_t RevisionIn(const Response& response) const override {
    return ParseCount(response.Header("x-goog-generation")).value_or(0);
  }

  Result<Response> Put(const PutQuery& put) override {
    const std::string boundary = RandomUuid();
    const std::string body = fmt::format(
        "--{0}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{1}\r\n"
        "--{0}\r\nContent-Type: application/octet-stream\r\n\r\n{2}\r\n--{0}--\r\n",
        boundary, Description(put.key, put.write_id), put.content);
    Request request{.method = "POST",
                    .url = "/upload" + objects_,
                    .query = {{"uploadType", "multipart"}, {"fields", "size"}},
                    .headers = {{"content-type", "multipart/related; boundary=" + boundary}},
                    .body = body};
    if (put.only_if_absent) request.query["ifGenerationMatch"] = "0";
    return Send(request);
  }

  std::unique_ptr<Upload> NewUpload(const std::string& key, const std::string& write_id) override {
    return std::make_unique<GoogleUpload>(*this, key, write_id);
  }

  Result<std::optional<ObjectInfo>> Inspect(const std::string& key) override {
    ARROW_ASSIGN_OR_RAISE(const auto response, Find({.url = ToGet(key).url}, "inspect", key));
    if (!response) return std::nullopt;
    const Node object = ParseJson(response->text());
    ARROW_ASSIGN_OR_RAISE(const FileInfo info, InfoOf(object, key));
    return ObjectInfo{info, object["metadata"][kWriteIdField].text};
  }

  Result<ListPage> List(const ListQuery& query) override {
    Request request{
        .url = objects_,
        .query = {{"prefix", query.prefix},
                  {"maxResults", std::to_string(query.limit)},
                  {"fields",
                   "kind,items(name,size,timeCreated,updated,generation),prefixes,nextPageToken"}}};
    if (!query.recursive) request.query["delimiter"] = "/";
    if (!query.after.empty()) request.query["pageToken"] = query.after;
    ARROW_ASSIGN_OR_RAISE(const Response response, Call(request, "list", query.prefix));
    const Node result = ParseJson(response.text());
    if (result["kind"].text != "storage#objects") return Malformed("list", query.prefix);
    ListPage page{.next = result["nextPageToken"].text};
    for (const Node& folder : result["prefixes"].children) page.folders.push_back(folder.text);
    for (const Node& object : result["items"].children) {
      ARROW_ASSIGN_OR_RAISE(const FileInfo info, InfoOf(object, object["name"].text));
      page.files.push_back({info, object["name"].text});
    }
    return page;
  }

 protected:
  void Authorize(Request& request, const Credential& credential) const override {
    if (!credential.token.empty()) request.headers["authorization"] = "Bearer " + credential.token;
    const std::string& payer = settings().Text("user_project");
    if (payer.empty() || settings().Flag("skip_signature")) return;
    request.headers["x-goog-user-project"] = payer;
    // The URL of an upload's session is complete as it is.
    if (request.url.find('?') == std::string::npos) request.query["userProject"] = payer;
  }

  Fault FaultOf(const Response& response) const override {
    const Node reply = ParseJson(response.text());
    // A download's errors come as plain text.
    return {.message = reply.children.empty() ? std::string(response.text())
                                              : reply["error"]["message"].text};
  }

 private:
  Result<FileInfo> InfoOf(const Node& object, std::string_view key) const {
    // Emulators leave out a size of 0.
    const std::string& size = object["size"].text;
    // "updated" also moves with the metadata, as when a lifecycle rule changes the storage class.
    const std::string& updated = object["updated"].text;
    const std::string& created = object["timeCreated"].text;
    ARROW_ASSIGN_OR_RAISE(FileInfo info,
                          InfoFrom(size.empty() ? "0" : size, created.empty() ? updated : created,
                                   ParseCount(object["generation"].text).value_or(0), key));
    info.relabelled = ParseServerTime(updated);
    return info;
  }

  const std::string objects_ = ObjectsOf(*this);
};

}  // namespace

Result<std::shared_ptr<Bucket>> OpenGoogleBucket(ServiceConfig config) {
  Settings& settings = config.settings;
  // Google's own clients send no credentials to the emulator that this variable names.
  if (settings.Has("endpoint") &&
      settings.Text("endpoint") == EnvironmentVariable("STORAGE_EMULATOR_HOST")) {
    settings.SetDefault("allow_http", "true");
    settings.SetDefault("skip_signature", "true");
  }
  if (!settings.Flag("skip_signature") && !settings.Has("bearer_token")) {
    ARROW_ASSIGN_OR_RAISE(const auto key, ReadGoogleKey(settings));
    if (key) {
      settings.SetDefault("endpoint", (*key)["gcs_base_url"].text);
      settings.SetDefault("user_project", (*key)["quota_project_id"].text);
    }
  }
  ARROW_ASSIGN_OR_RAISE(config.url,
                        ParseEndpoint(settings.Text("endpoint", "https://storage.googleapis.com"),
                                      settings.Flag("allow_http")));
  return std::make_shared<GoogleBucket>(std::move(config), FindGoogleCredential);
}

}  // namespace lance_nd::store
