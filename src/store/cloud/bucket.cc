#include "store/cloud/bucket.h"

#include "base/tasks.h"
#include "store/cloud/http/protocol_text.h"
#include "store/percent_coding.h"

namespace lance_nd::store {

Result<Response> Upload::Call(const Request& request) {
  return bucket_.Call(request, "write", key_);
}

Request Bucket::ToGet(const std::string& key) const {
  return {.url = "/" + PercentEncode(key, "/")};
}

Request Bucket::ToDelete(const std::string& key) const {
  return {.method = "DELETE", .url = ToGet(key).url};
}

Status Bucket::Delete(std::span<const std::string> keys) {
  return ParallelFor(
      keys.size(), [&](size_t i) { return Find(ToDelete(keys[i]), "remove", keys[i]).status(); },
      ThreadsFor(/*waits_for_round_trips=*/true));
}

Result<std::optional<Response>> Bucket::Find(const Request& request, std::string_view action,
                                             const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(Response response, Send(request));
  if (response.ok() || response.status == 416) return response;
  const std::string code = FaultOf(response).code;
  if (response.status != 404 || code == "NoSuchBucket" || code == "ContainerNotFound") {
    return Failure(response, action, key);
  }
  // Without a word on what is missing, only a listing tells.
  if (code != "NoSuchKey" && code != "BlobNotFound" && !bucket_seen()) {
    ARROW_RETURN_NOT_OK(List({.prefix = key, .limit = 1}));
  }
  return std::nullopt;
}

Status Bucket::Write(const PutQuery& put) {
  ARROW_ASSIGN_OR_RAISE(const Response response, Put(put));
  return response.ok() ? Status::OK() : PutFailure(response, "write", put.key);
}

Status Bucket::PutFailure(const Response& response, std::string_view action,
                          const std::string& key) {
  if (response.status == 403 && !bucket_seen()) {
    const auto reply = Send(ToGet(key + ".absent"), Patience::kBrief);
    if (reply.ok() && FaultOf(*reply).code == "NoSuchBucket") return Failure(*reply, action, key);
  }
  return Failure(response, action, key);
}

Result<std::optional<ObjectInfo>> Bucket::Head(const std::string& key,
                                               std::string_view write_id_header,
                                               bool (*is_folder)(const Response&)) {
  ARROW_ASSIGN_OR_RAISE(const auto head,
                        Find({.method = "HEAD", .url = ToGet(key).url}, "inspect", key));
  if (!head || is_folder(*head)) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(const FileInfo info,
                        InfoFrom(head->Header("content-length"), head->Header("last-modified"),
                                 RevisionIn(*head), key));
  return ObjectInfo{info, head->Header(write_id_header)};
}

Result<FileInfo> Bucket::InfoFrom(std::string_view size, const std::string& time, uint64_t revision,
                                  std::string_view key) const {
  const auto count = ParseCount(size);
  const auto modified = ParseServerTime(time);
  if (!count || !modified) return Malformed("inspect", key);
  return FileInfo{*count, *modified, revision};
}

uint64_t Bucket::RevisionIn(const Response& response) const {
  return RevisionOfEtag(response.Header("etag"));
}

uint64_t Bucket::RevisionOfEtag(std::string etag) {
  // Azure quotes an ETag in a header but not in a listing, and a gateway may mark it as weak.
  if (etag.starts_with("W/")) etag.erase(0, 2);
  std::erase(etag, '"');
  return etag.empty() ? 0 : Checksum(AsBytes(etag));
}

}  // namespace lance_nd::store
