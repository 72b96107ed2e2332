#include <algorithm>
#include <cerrno>

#include "store/cloud/conditional_put.h"
#include "store/cloud/download.h"
#include "store/cloud/module.h"
#include "store/cloud/object_output.h"

namespace lance_nd::store {
namespace {

class CloudStore : public RemoteStore {
 public:
  CloudStore(std::shared_ptr<Bucket> bucket, const RemoteUri& uri)
      : bucket_(std::move(bucket)),
        conditional_(std::make_shared<ConditionalPut>(bucket_)),
        keys_(uri) {}

  const std::string& uri() const override { return keys_.uri(); }
  bool is_remote() const override { return true; }
  std::string location() const override { return bucket_->configured_url() + " " + uri(); }

  Result<std::unique_ptr<InputFile>> Open(const std::string& name, int64_t expected_size) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    if (expected_size > 0) return OpenObject(bucket_, std::move(key), expected_size);
    ARROW_ASSIGN_OR_RAISE(const auto info, bucket_->Inspect(key));
    if (!info) return SystemError(ENOENT, "open", bucket_->UriOf(key));
    return OpenObject(bucket_, std::move(key), info->size);
  }

  Result<std::unique_ptr<InputFile>> OpenAsListed(const std::string& name,
                                                  const FileInfo& listed) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    return OpenObject(bucket_, std::move(key), listed.size, listed.revision);
  }

  Result<Bytes> ReadTail(const std::string& name, int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
    return ReadObjectTail(*bucket_, key, size);
  }

  Result<std::unique_ptr<OutputFile>> Create(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    return CreateObject(bucket_, std::move(key), [conditional = conditional_](const PutQuery& put) {
      conditional->NoteWritten(put);
    });
  }

  Result<std::unique_ptr<OutputFile>> Overwrite(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    conditional_->NoteRemoved({&key, 1});
    return CreateObject(bucket_, std::move(key), nullptr);
  }

  Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) override {
    ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
    return conditional_->Put(key, AsText(content));
  }

  Status Touch(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    return bucket_->Write({std::move(key)});
  }

  Result<std::vector<std::string>> List(const std::string& folder) override {
    return ListFirst(folder, SIZE_MAX);
  }

  Result<std::vector<std::string>> ListFirst(const std::string& folder, size_t count) override {
    ARROW_ASSIGN_OR_RAISE(ListPage all, Collect(folder, /*recursive=*/false, count));
    std::vector<std::string> names = std::move(all.folders);
    for (ListedFile& file : all.files) names.push_back(std::move(file.name));
    std::ranges::sort(names);
    names.erase(std::ranges::unique(names).begin(), names.end());
    return names;
  }

  Result<std::vector<ListedFile>> ListFiles(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(ListPage all, Collect(folder, /*recursive=*/false, SIZE_MAX));
    return std::move(all.files);
  }

  Result<std::vector<ListedFile>> ListTree(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(ListPage all, Collect(folder, /*recursive=*/true, SIZE_MAX));
    std::ranges::sort(all.files, {}, &ListedFile::name);
    return std::move(all.files);
  }

  Result<std::optional<FileInfo>> Stat(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
    ARROW_ASSIGN_OR_RAISE(const auto info, bucket_->Inspect(key));
    return std::optional<FileInfo>(info);
  }

  Status Remove(const std::vector<std::string>& names) override {
    std::vector<std::string> keys(names.size());
    for (size_t i = 0; i < names.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(keys[i], keys_.OfFile(names[i]));
    }
    conditional_->NoteRemoved(keys);
    return bucket_->Delete(keys);
  }

 private:
  /// Joins pages until they have `count` entries, named from the folder.
  Result<ListPage> Collect(const std::string& folder, bool recursive, size_t count) const {
    ARROW_ASSIGN_OR_RAISE(const std::string prefix, keys_.OfFolder(folder));
    // One more, for the empty object by which some tools mark a folder.
    ListQuery query{prefix, recursive, std::min(count, ListQuery::kPageSize - 1) + 1};
    // That mark has no name, and no name could lead to a key such as "a//b".
    const auto make_name = [&](std::string& key) {
      if (!key.starts_with(prefix)) return false;
      key.erase(0, prefix.size());
      return IsSafeName(key);
    };
    ListPage all;
    do {
      ARROW_ASSIGN_OR_RAISE(ListPage page, bucket_->List(query));
      for (ListedFile& file : page.files) {
        if (make_name(file.name)) all.files.push_back(std::move(file));
      }
      for (std::string& name : page.folders) {
        if (name.ends_with('/')) name.pop_back();
        if (make_name(name)) all.folders.push_back(std::move(name));
      }
      if (!page.next.empty() && page.next == query.after) return bucket_->Malformed("list", prefix);
      query.after = std::move(page.next);
    } while (!query.after.empty() && all.files.size() + all.folders.size() < count);
    return all;
  }

  const std::shared_ptr<Bucket> bucket_;
  const std::shared_ptr<ConditionalPut> conditional_;
  const Keys keys_;
};

class WebStore : public CloudStore {
 public:
  using CloudStore::CloudStore;

  bool is_read_only() const override { return true; }

  Result<std::unique_ptr<OutputFile>> Create(const std::string& /*name*/) override {
    return CheckIsWritable(*this);
  }
  Result<std::unique_ptr<OutputFile>> Overwrite(const std::string& /*name*/) override {
    return CheckIsWritable(*this);
  }
  Result<bool> PutIfAbsent(const std::string& /*name*/, ByteSpan /*content*/) override {
    return CheckIsWritable(*this);
  }
  Status Touch(const std::string& /*name*/) override { return CheckIsWritable(*this); }
  Status Remove(const std::vector<std::string>& /*names*/) override {
    return CheckIsWritable(*this);
  }
};

Result<std::shared_ptr<RemoteStore>> OpenCloudStore(const RemoteUri& uri,
                                                    const StorageOptions& options) {
  ServiceConfig config{{uri.scheme, uri.bucket}};
  ARROW_ASSIGN_OR_RAISE(config.settings, Settings::Resolve(uri.scheme, options));
  ARROW_ASSIGN_OR_RAISE(config.http, HttpOptions::From(config.settings));
  if (uri.scheme.starts_with("http")) {
    ARROW_ASSIGN_OR_RAISE(auto server, OpenWebServer(std::move(config)));
    return std::make_shared<WebStore>(std::move(server), uri);
  }
  const auto open =
      uri.scheme == "s3" ? OpenS3Bucket : (uri.scheme == "gs" ? OpenGoogleBucket : OpenAzureBucket);
  ARROW_ASSIGN_OR_RAISE(auto bucket, open(std::move(config)));
  return std::make_shared<CloudStore>(std::move(bucket), uri);
}

}  // namespace
}  // namespace lance_nd::store

void LanceNdOpenCloudStore(const lance_nd::store::RemoteUri& uri,
                           const lance_nd::StorageOptions& options,
                           arrow::Result<std::shared_ptr<lance_nd::store::RemoteStore>>& store) {
  store = lance_nd::At(FormatRemoteUri(uri), lance_nd::store::OpenCloudStore(uri, options));
}
