#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/cloud/service.h"

namespace lance_nd::store {

/// The metadata field by which a writer knows its own object after a reply was lost.
inline const std::string kWriteIdField = "lancendwrite";

struct ObjectInfo : FileInfo {
  /// Empty if the object has none.
  std::string write_id;
};

struct ListQuery {
  static constexpr size_t kPageSize = 1000;

  std::string prefix;
  bool recursive = false;
  size_t limit = kPageSize;
  /// `ListPage::next` of the page before.
  std::string after;
};

/// By whole keys; those of folders end with "/".
struct ListPage {
  std::vector<ListedFile> files;
  std::vector<std::string> folders;
  /// Empty on the last page. A page can be short, or empty, without being the last.
  std::string next;
};

struct PutQuery {
  std::string key;
  std::string_view content;
  std::string write_id;
  bool only_if_absent = false;
};

struct Part {
  /// From 0.
  size_t index = 0;
  int64_t offset = 0;
  std::string_view content;
  bool is_last = false;
};

class Bucket;

/// One object on its way, in parts whose sizes are multiples of 1 MiB but for the last.
class Upload {
 public:
  Upload(Bucket& bucket, std::string key, std::string write_id)
      : bucket_(bucket), key_(std::move(key)), write_id_(std::move(write_id)) {}
  virtual ~Upload() = default;
  /// Whether a part must have arrived before the next is sent.
  virtual bool is_sequential() const { return false; }
  virtual Status Begin() { return Status::OK(); }
  /// Returns what `Complete` needs to know of the part.
  virtual Result<std::string> Send(const Part& part) = 0;
  /// Gets the receipts of all parts, joined in their order.
  virtual Status Complete(std::string_view /*receipts*/) { return Status::OK(); }
  /// Frees the parts, if the server can be reached.
  virtual void Abort() = 0;

 protected:
  Result<Response> Call(const Request& request);

  Bucket& bucket_;
  const std::string key_;
  const std::string write_id_;
};

/// What differs between the clouds. Safe to share between threads.
class Bucket : public Service {
 public:
  using Service::Service;

  virtual Request ToGet(const std::string& key) const;
  virtual Request ToDelete(const std::string& key) const;
  /// `ToGet` for one revision, as far as the server can be asked for that.
  virtual Request ToGetRevision(const std::string& key, uint64_t /*revision*/) const {
    return ToGet(key);
  }
  /// Of the content in the reply to a GET, as in `FileInfo`.
  virtual uint64_t RevisionIn(const Response& response) const;
  /// Whether "Range: bytes=-N" gives the last bytes.
  virtual bool has_suffix_ranges() const { return true; }

  virtual Result<Response> Put(const PutQuery& put) = 0;
  /// Whether this answers a put that found its name taken.
  virtual bool SaysTaken(const Response& response) const { return response.status == 412; }
  /// It makes no request.
  virtual std::unique_ptr<Upload> NewUpload(const std::string& key,
                                            const std::string& write_id) = 0;

  virtual Result<std::optional<ObjectInfo>> Inspect(const std::string& key) = 0;
  virtual Result<ListPage> List(const ListQuery& query) = 0;

  /// By default with overlapping requests for one key each.
  virtual Status Delete(std::span<const std::string> keys);

  /// Empty if the bucket is there and the object is not. 416 counts as a good reply.
  virtual Result<std::optional<Response>> Find(const Request& request, std::string_view action,
                                               const std::string& key);

  /// `Put` that must succeed.
  Status Write(const PutQuery& put);

  /// `Failure` for a put. Some servers deny one to a missing bucket, as if the keys were wrong.
  Status PutFailure(const Response& response, std::string_view action, const std::string& key);

 protected:
  /// `Inspect` by a HEAD request.
  Result<std::optional<ObjectInfo>> Head(const std::string& key, std::string_view write_id_header,
                                         bool (*is_folder)(const Response&));
  Result<FileInfo> InfoFrom(std::string_view size, const std::string& time, uint64_t revision,
                            std::string_view key) const;
  /// 0 for none.
  static uint64_t RevisionOfEtag(std::string etag);
};

Result<std::shared_ptr<Bucket>> OpenS3Bucket(ServiceConfig config);
Result<std::shared_ptr<Bucket>> OpenGoogleBucket(ServiceConfig config);
Result<std::shared_ptr<Bucket>> OpenAzureBucket(ServiceConfig config);
/// Its "bucket" is a host, with or without a port.
Result<std::shared_ptr<Bucket>> OpenWebServer(ServiceConfig config);

}  // namespace lance_nd::store
