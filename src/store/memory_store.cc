#include "store/memory_store.h"

#include <cerrno>
#include <map>
#include <mutex>

namespace lance_nd::store {
namespace {

struct MemoryFile {
  std::shared_ptr<const Bytes> content;
  TimePoint modified;

  FileInfo info() const { return {static_cast<int64_t>(content->size()), modified}; }
};

struct Volume {
  std::function<TimePoint()> clock = std::chrono::system_clock::now;
  std::mutex mutex;
  std::map<std::string, MemoryFile> files;

  bool Add(const std::string& key, Bytes content, bool overwrites = false) {
    MemoryFile file{std::make_shared<const Bytes>(std::move(content)), clock()};
    const std::scoped_lock lock(mutex);
    if (overwrites) files.erase(key);
    return files.try_emplace(key, std::move(file)).second;
  }
};

class MemoryInput : public InputFile {
 public:
  MemoryInput(std::shared_ptr<const Bytes> content, std::string uri)
      : content_(std::move(content)), uri_(std::move(uri)) {}

  int64_t size() const override { return static_cast<int64_t>(content_->size()); }

  Result<Bytes> Read(Range range) const override {
    ARROW_RETURN_NOT_OK(CheckRange(range, size(), uri_));
    return Bytes(content_->span().subspan(range.begin, range.size()));
  }

 private:
  std::shared_ptr<const Bytes> content_;
  std::string uri_;
};

class MemoryOutput : public OutputFile {
 public:
  MemoryOutput(std::shared_ptr<Volume> volume, std::string key, std::string uri, bool overwrites)
      : volume_(std::move(volume)),
        key_(std::move(key)),
        uri_(std::move(uri)),
        overwrites_(overwrites) {}

  Status Append(ByteSpan bytes) override {
    content_.Append(bytes);
    return Status::OK();
  }

  Status Finish() override {
    if (!volume_->Add(key_, std::move(content_), overwrites_))
      return SystemError(EEXIST, "create", uri_);
    return Status::OK();
  }

 private:
  std::shared_ptr<Volume> volume_;
  std::string key_;
  std::string uri_;
  bool overwrites_;
  Bytes content_;
};

class MemoryStore : public RemoteStore {
 public:
  MemoryStore(std::shared_ptr<Volume> volume, const RemoteUri& uri)
      : volume_(std::move(volume)), keys_(uri) {}

  const std::string& uri() const override { return keys_.uri(); }

  Result<std::unique_ptr<InputFile>> Open(const std::string& name,
                                          int64_t /*expected_size*/) override {
    ARROW_ASSIGN_OR_RAISE(const auto file, Find(name));
    if (!file) return SystemError(ENOENT, "open", UriOf(name));
    return std::make_unique<MemoryInput>(file->content, UriOf(name));
  }

  Result<std::unique_ptr<OutputFile>> Create(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    return std::make_unique<MemoryOutput>(volume_, std::move(key), UriOf(name), false);
  }

  Result<std::unique_ptr<OutputFile>> Overwrite(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(std::string key, keys_.OfFile(name));
    return std::make_unique<MemoryOutput>(volume_, std::move(key), UriOf(name), true);
  }

  Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) override {
    ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
    return volume_->Add(key, Bytes(content));
  }

  Status Touch(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
    const TimePoint now = volume_->clock();
    const std::scoped_lock lock(volume_->mutex);
    MemoryFile& file = volume_->files[key];
    if (!file.content) file.content = std::make_shared<const Bytes>();
    file.modified = now;
    return Status::OK();
  }

  Result<std::vector<std::string>> List(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(const auto files, ListTree(folder));
    std::vector<std::string> names;
    for (const ListedFile& file : files) {
      std::string name = file.name.substr(0, file.name.find('/'));
      if (names.empty() || names.back() != name) names.push_back(std::move(name));
    }
    return names;
  }

  Result<std::vector<ListedFile>> ListTree(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(const std::string prefix, keys_.OfFolder(folder));
    std::vector<ListedFile> files;
    const std::scoped_lock lock(volume_->mutex);
    for (auto entry = volume_->files.lower_bound(prefix);
         entry != volume_->files.end() && entry->first.starts_with(prefix); ++entry) {
      files.push_back({entry->second.info(), entry->first.substr(prefix.size())});
    }
    return files;
  }

  Result<std::optional<FileInfo>> Stat(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const auto file, Find(name));
    if (!file) return std::nullopt;
    return file->info();
  }

  Status Remove(const std::vector<std::string>& names) override {
    for (const std::string& name : names) {
      ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
      const std::scoped_lock lock(volume_->mutex);
      volume_->files.erase(key);
    }
    return Status::OK();
  }

 private:
  std::string UriOf(const std::string& name) const { return uri() + "/" + name; }

  Result<std::optional<MemoryFile>> Find(const std::string& name) const {
    ARROW_ASSIGN_OR_RAISE(const std::string key, keys_.OfFile(name));
    const std::scoped_lock lock(volume_->mutex);
    const auto entry = volume_->files.find(key);
    if (entry == volume_->files.end()) return std::nullopt;
    return entry->second;
  }

  const std::shared_ptr<Volume> volume_;
  const Keys keys_;
};

}  // namespace

std::shared_ptr<RemoteStore> OpenMemoryStore(const RemoteUri& uri) {
  static std::mutex mutex;
  // Never destroyed: Arrow's memory pool may go first when the process ends.
  static auto& volumes = *new std::map<std::string, std::shared_ptr<Volume>>;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<Volume>& volume = volumes[uri.bucket];
  if (!volume) volume = std::make_shared<Volume>();
  return std::make_shared<MemoryStore>(volume, uri);
}

std::shared_ptr<RemoteStore> MakeMemoryStore(std::function<TimePoint()> clock, std::string name) {
  auto volume = std::make_shared<Volume>();
  volume->clock = std::move(clock);
  return std::make_shared<MemoryStore>(std::move(volume), RemoteUri{"memory", std::move(name)});
}

}  // namespace lance_nd::store
