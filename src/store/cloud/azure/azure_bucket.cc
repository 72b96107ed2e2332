#include "store/cloud/bucket.h"
#include "store/cloud/http/crypto.h"
#include "store/cloud/http/protocol_text.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

const std::string kAzureWriteIdHeader = "x-ms-meta-" + kWriteIdField;

/// What a Shared Key signature covers.
std::string StatementOf(const Request& request, std::string_view account) {
  Fields headers = request.headers;
  if (!request.body.empty()) headers["content-length"] = std::to_string(request.body.size());
  std::string text = request.method + "\n";
  for (const char* name :
       {"content-encoding", "content-language", "content-length", "content-md5", "content-type",
        "date", "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"}) {
    text += headers[name] + "\n";
  }
  for (const auto& [name, value] : headers) {
    if (name.starts_with("x-ms-")) text += fmt::format("{}:{}\n", name, value);
  }
  text += fmt::format("/{}{}", account, PathOf(request.url));
  for (const auto& [name, value] : request.query) text += fmt::format("\n{}:{}", name, value);
  return text;
}

class AzureUpload : public Upload {
 public:
  using Upload::Upload;

  Result<std::string> Send(const Part& part) override {
    // The blocks of one blob need ids of one length.
    const std::string id = Base64(fmt::format("{}-{:05}", write_id_, part.index));
    ARROW_RETURN_NOT_OK(Call(ToPut({{"comp", "block"}, {"blockid", id}}, {}, part.content)));
    // "Latest" finds a committed block too, so the list can be sent twice.
    return fmt::format("<Latest>{}</Latest>", id);
  }

  Status Complete(std::string_view receipts) override {
    const std::string body =
        fmt::format(R"(<?xml version="1.0" encoding="utf-8"?><BlockList>{}</BlockList>)", receipts);
    return Call(ToPut({{"comp", "blocklist"}}, {{kAzureWriteIdHeader, write_id_}}, body)).status();
  }

  // Azure has no call for this, but writing a blob discards its loose blocks.
  void Abort() override {
    const auto emptied =
        bucket_.Send(ToPut({}, {{"x-ms-blob-type", "BlockBlob"}, {"if-none-match", "*"}}, ""),
                     Service::Patience::kBrief);
    if (emptied.ok() && (emptied->ok() || emptied->sends > 1)) {
      ARROW_UNUSED(bucket_.Send(bucket_.ToDelete(key_), Service::Patience::kBrief));
    }
  }

 private:
  Request ToPut(Fields query, Fields headers, std::string_view body) const {
    return {"PUT", bucket_.ToGet(key_).url, std::move(query), std::move(headers), body};
  }
};

class AzureBucket : public Bucket {
 public:
  using Bucket::Bucket;

  bool has_suffix_ranges() const override { return false; }

  Result<Response> Put(const PutQuery& put) override {
    Request request{.method = "PUT",
                    .url = ToGet(put.key).url,
                    .headers = {{"x-ms-blob-type", "BlockBlob"}},
                    .body = put.content};
    if (!put.write_id.empty()) request.headers[kAzureWriteIdHeader] = put.write_id;
    if (put.only_if_absent) request.headers["if-none-match"] = "*";
    return Send(request);
  }

  bool SaysTaken(const Response& response) const override {
    const std::string code = FaultOf(response).code;
    return code == "BlobAlreadyExists" || code == "ConditionNotMet";
  }

  std::unique_ptr<Upload> NewUpload(const std::string& key, const std::string& write_id) override {
    return std::make_unique<AzureUpload>(*this, key, write_id);
  }

  Result<std::optional<ObjectInfo>> Inspect(const std::string& key) override {
    // In an account with a hierarchical namespace, a folder is a blob.
    return Head(key, kAzureWriteIdHeader, [](const Response& head) {
      return head.Header("x-ms-meta-hdi_isfolder") == "true";
    });
  }

  Result<ListPage> List(const ListQuery& query) override {
    Request request{.query = {{"restype", "container"},
                              {"comp", "list"},
                              {"maxresults", std::to_string(query.limit)}}};
    if (!query.prefix.empty()) request.query["prefix"] = query.prefix;
    if (!query.recursive) request.query["delimiter"] = "/";
    if (!query.after.empty()) request.query["marker"] = query.after;
    ARROW_ASSIGN_OR_RAISE(const Response response, Call(request, "list", query.prefix));
    const Node result = ParseXml(response.text());
    if (result.name != "EnumerationResults") return Malformed("list", query.prefix);
    ListPage page{.next = result["NextMarker"].text};
    for (const Node& entry : result["Blobs"].children) {
      const Node& name = entry["Name"];
      const bool encoded = !name.attributes.empty() && name.attributes[0].text == "true";
      std::string key = encoded ? PercentDecode(name.text) : name.text;
      const Node& properties = entry["Properties"];
      if (entry.name == "BlobPrefix") {
        page.folders.push_back(std::move(key));
      } else if (properties["ResourceType"].text != "directory") {
        ARROW_ASSIGN_OR_RAISE(
            const FileInfo info,
            InfoFrom(properties["Content-Length"].text, properties["Last-Modified"].text,
                     RevisionOfEtag(properties["Etag"].text), key));
        page.files.push_back({info, std::move(key)});
      }
    }
    return page;
  }

 protected:
  void Authorize(Request& request, const Credential& credential) const override {
    request.headers["x-ms-version"] = "2023-11-03";
    request.headers["x-ms-date"] = FormatHttpTime(std::chrono::system_clock::now());
    request.query.insert(credential.query.begin(), credential.query.end());
    if (!credential.token.empty()) request.headers["authorization"] = "Bearer " + credential.token;
    if (credential.secret.empty()) return;
    const std::string& account = settings().Text("account_name");
    request.headers["authorization"] =
        fmt::format("SharedKey {}:{}", account,
                    Base64(HmacSha256(credential.secret, StatementOf(request, account))));
  }
};

}  // namespace

Result<std::shared_ptr<Bucket>> OpenAzureBucket(ServiceConfig config) {
  Settings& settings = config.settings;
  ARROW_RETURN_NOT_OK(ChooseAzureAccount(settings));
  const std::string& account = settings.Text("account_name");
  if (account.empty() && (!settings.Has("endpoint") || settings.Has("account_key"))) {
    return InvalidArgument("set the storage option account_name, or AZURE_STORAGE_ACCOUNT_NAME");
  }
  if (PercentEncode(account) != account) {
    return InvalidArgument("account_name must be the bare name of a storage account");
  }
  const std::string usual = fmt::format(
      "https://{}.blob.{}", account,
      settings.Flag("use_fabric_endpoint") ? "fabric.microsoft.com" : "core.windows.net");
  ARROW_ASSIGN_OR_RAISE(
      config.url, ParseEndpoint(settings.Text("endpoint", usual), settings.Flag("allow_http")));
  config.url += "/" + config.bucket.bucket;
  return std::make_shared<AzureBucket>(std::move(config), FindAzureCredential);
}

}  // namespace lance_nd::store
