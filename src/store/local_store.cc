#include "store/local_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <ranges>
#include <set>

#include "base/random.h"

namespace lance_nd::store {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  int get() const { return number_; }

 private:
  int number_;
};

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

Status SyncFolder(const std::string& path) {
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some network file systems cannot flush a folder, and answer EINVAL.
  if (folder.get() < 0 || (fsync(folder.get()) != 0 && errno != EINVAL)) {
    return SystemError(errno, "flush", path);
  }
  return Status::OK();
}

class LocalInput : public InputFile {
 public:
  LocalInput(Descriptor file, int64_t size, std::string path)
      : file_(std::move(file)), size_(size), path_(std::move(path)) {}

  int64_t size() const override { return size_; }

  Result<Bytes> Read(Range range) const override {
    if (range.begin < 0 || range.end < range.begin || range.end > size_) return CutShort(range);
    Bytes bytes;
    uint8_t* target = bytes.Extend(range.size());
    for (int64_t done = 0; done < range.size();) {
      const ssize_t count =
          pread(file_.get(), target + done, range.size() - done, range.begin + done);
      if (count == 0) return CutShort(range);
      if (count < 0 && errno != EINTR) return SystemError(errno, "read", path_);
      if (count > 0) done += count;
    }
    return bytes;
  }

 private:
  Status CutShort(Range range) const {
    return Corrupt("{} has {} bytes, but should reach to byte {}", path_, size_, range.end);
  }

  Descriptor file_;
  int64_t size_;
  std::string path_;
};

class LocalOutput : public OutputFile {
 public:
  LocalOutput(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  ~LocalOutput() override {
    if (!finished_) unlink(path_.c_str());
  }

  Status Append(ByteSpan bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return SystemError(errno, "write", path_);
      if (count > 0) {
        bytes = bytes.subspan(count);
        size_ += count;
      }
    }
    StartWriteBack();
    return Status::OK();
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(SyncContent());
    ARROW_RETURN_NOT_OK(SyncFolder(ParentOf(path_)));
    finished_ = true;
    return Status::OK();
  }

  Status SyncContent() {
    return fdatasync(file_.get()) == 0 ? Status::OK() : SystemError(errno, "flush", path_);
  }

 private:
  // Lets the disk work while we encode, so that the final flush has little left to wait for.
  void StartWriteBack() {
    constexpr int64_t kStep = 4 << 20;
    const int64_t whole_steps = size_ / kStep * kStep;
    if (whole_steps == written_back_) return;
    sync_file_range(file_.get(), written_back_, whole_steps - written_back_, SYNC_FILE_RANGE_WRITE);
    written_back_ = whole_steps;
  }

  Descriptor file_;
  std::string path_;
  int64_t size_ = 0;
  int64_t written_back_ = 0;
  bool finished_ = false;
};

class LocalStore : public Store {
 public:
  LocalStore(std::string root, std::string_view uri) : root_(std::move(root)), uri_(uri) {}

  const std::string& uri() const override { return uri_; }

  Result<std::unique_ptr<InputFile>> Open(const std::string& name,
                                          int64_t /*expected_size*/) override {
    ARROW_ASSIGN_OR_RAISE(std::string path, PathOf(name));
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat info{};
    if (file.get() < 0 || fstat(file.get(), &info) != 0) return SystemError(errno, "open", path);
    return std::make_unique<LocalInput>(std::move(file), info.st_size, std::move(path));
  }

  Result<std::unique_ptr<OutputFile>> Create(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    return CreateAt(path);
  }

  Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    const std::string draft_path = fmt::format("{}/.{}.draft", ParentOf(path), RandomUuid());
    ARROW_ASSIGN_OR_RAISE(auto draft, CreateAt(draft_path));
    ARROW_RETURN_NOT_OK(draft->Append(content));
    ARROW_RETURN_NOT_OK(draft->SyncContent());
    int result = renameat2(AT_FDCWD, draft_path.c_str(), AT_FDCWD, path.c_str(), RENAME_NOREPLACE);
    // NFS has hard links but no exclusive rename; FAT and SMB have it the other way round.
    if (result != 0 && (errno == EINVAL || errno == ENOSYS)) {
      result = link(draft_path.c_str(), path.c_str());
    }
    if (result != 0 && errno == EEXIST) return false;
    if (result != 0) return SystemError(errno, "create", path);
    draft.reset();
    // xarray and make take a folder for unchanged as long as its time is.
    utimensat(AT_FDCWD, root_.c_str(), nullptr, 0);
    ARROW_RETURN_NOT_OK(SyncFolder(ParentOf(path)));
    return true;
  }

  Status Touch(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    if (utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0) return Status::OK();
    if (errno != ENOENT) return SystemError(errno, "touch", path);
    return CreateFile(path).status();
  }

  Result<std::vector<std::string>> List(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, folder.empty() ? root_ : PathOf(folder));
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(path.c_str()), closedir);
    std::vector<std::string> names;
    if (!listing) {
      if (errno == ENOENT || (errno == ENOTDIR && !folder.empty())) return names;
      return SystemError(errno, "list", path);
    }
    while (true) {
      errno = 0;
      const dirent* entry = readdir(listing.get());
      if (entry == nullptr && errno != 0) return SystemError(errno, "list", path);
      if (entry == nullptr) return names;
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
    }
  }

  Result<std::optional<FileInfo>> Stat(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) {
      if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
      return SystemError(errno, "inspect", path);
    }
    if (!S_ISREG(info.st_mode)) return std::nullopt;
    const auto since_epoch =
        std::chrono::seconds(info.st_mtim.tv_sec) + std::chrono::nanoseconds(info.st_mtim.tv_nsec);
    return FileInfo{info.st_size, TimePoint(since_epoch)};
  }

  Status Remove(const std::vector<std::string>& names) override {
    std::set<std::string> folders;
    for (const std::string& name : names) {
      ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
      if (unlink(path.c_str()) != 0 && errno != ENOENT) return SystemError(errno, "remove", path);
      folders.insert(ParentOf(path));
    }
    for (const std::string& folder : folders) {
      if (Status status = SyncFolder(folder); !status.ok() && !IsNotFound(status)) return status;
    }
    return Status::OK();
  }

  void RemoveUnusedFolders() override {
    const std::scoped_lock lock(mutex_);
    for (const std::string& folder : made_folders_ | std::views::reverse) rmdir(folder.c_str());
    made_folders_.clear();
  }

 private:
  Result<std::string> PathOf(const std::string& name) const {
    if (!IsSafeName(name)) return Corrupt("{}: the name '{}' leads outside the table", uri_, name);
    return root_ + "/" + name;
  }

  Result<std::unique_ptr<LocalOutput>> CreateAt(const std::string& path) {
    ARROW_ASSIGN_OR_RAISE(Descriptor file, CreateFile(path));
    return std::make_unique<LocalOutput>(std::move(file), path);
  }

  Result<Descriptor> CreateFile(const std::string& path) {
    // More than two tries are for a rival that takes its unused folders away in between.
    for (int attempt = 0;; ++attempt) {
      Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
      if (file.get() >= 0) return file;
      if (errno != ENOENT || attempt == 3) return SystemError(errno, "create", path);
      const std::scoped_lock lock(mutex_);
      ARROW_RETURN_NOT_OK(MakeFolder(ParentOf(path)));
    }
  }

  Status MakeFolder(const std::string& path) {
    int result = mkdir(path.c_str(), 0777);
    if (result != 0 && errno == ENOENT) {
      ARROW_RETURN_NOT_OK(MakeFolder(ParentOf(path)));
      result = mkdir(path.c_str(), 0777);
    }
    if (result != 0 && errno != EEXIST) return SystemError(errno, "create the folder", path);
    if (result == 0) made_folders_.push_back(path);
    return SyncFolder(ParentOf(path));
  }

  const std::string root_;
  const std::string uri_;
  std::mutex mutex_;
  std::vector<std::string> made_folders_;
};

}  // namespace

Result<std::shared_ptr<Store>> OpenLocalStore(std::string_view path, std::string_view uri) {
  std::error_code error;
  std::string root = std::filesystem::absolute(path, error);
  if (error) return SystemError(error.value(), "resolve", path);
  while (root.size() > 1 && root.ends_with('/')) root.pop_back();
  return std::make_shared<LocalStore>(std::move(root), uri);
}

}  // namespace lance_nd::store
