#include "store/local_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <map>
#include <mutex>
#include <ranges>

#include <arrow/util/io_util.h>

#include "base/exclusive_rename.h"
#include "base/random.h"
#include "base/tasks.h"
#include "store/permissions.h"

namespace lance_nd::store {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  ~Descriptor() { Close(); }
  int get() const { return number_; }
  bool Close() { return number_ < 0 || close(std::exchange(number_, -1)) == 0; }

 private:
  int number_;
};

std::string ParentOf(const std::string& path) {
  return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

std::string DraftBeside(const std::string& path) {
  return fmt::format("{}/.{}.draft", ParentOf(path), RandomUuid());
}

Descriptor OpenFolder(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Status SyncFolder(const Descriptor& folder, const std::string& path) {
  // Some network and read-only file systems cannot flush a folder.
  if (folder.get() < 0 ||
      (fsync(folder.get()) != 0 && errno != EINVAL && errno != EROFS && errno != EOPNOTSUPP)) {
    return SystemError(errno, "flush", path);
  }
  return Status::OK();
}

Status SyncFolder(const std::string& path) { return SyncFolder(OpenFolder(path), path); }

/// Empty for anything but a file. A relative `name` starts at `folder`.
Result<std::optional<FileInfo>> StatAt(int folder, const std::string& name) {
  struct stat info{};
  if (fstatat(folder, name.c_str(), &info, 0) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
    return SystemError(errno, "inspect", name);
  }
  if (!S_ISREG(info.st_mode)) return std::nullopt;
  const auto since_epoch =
      std::chrono::seconds(info.st_mtim.tv_sec) + std::chrono::nanoseconds(info.st_mtim.tv_nsec);
  return FileInfo{info.st_size, TimePoint(since_epoch)};
}

/// Shares out calls into the kernel among threads, `batch` at a time, so that a few need none.
Status ForEachFile(size_t count, size_t batch, int threads,
                   const std::function<Status(size_t)>& body) {
  const auto run_batch = [&](size_t index) {
    for (size_t i = index * batch; i < std::min(count, (index + 1) * batch); ++i) {
      ARROW_RETURN_NOT_OK(body(i));
    }
    return Status::OK();
  };
  return ParallelFor((count + batch - 1) / batch, run_batch, threads);
}

/// Leases expire, so one that a power loss brings back does no harm.
bool Expires(std::string_view name) { return name.ends_with(".lease"); }

Status RemoveFrom(const std::string& path, const std::vector<std::string>& names) {
  const Descriptor folder = OpenFolder(path);
  if (folder.get() < 0) return errno == ENOENT ? Status::OK() : SystemError(errno, "open", path);
  // Freeing a file's blocks can wait for the disk, so more threads than cores pay.
  constexpr int kThreads = 64;
  ARROW_RETURN_NOT_OK(ForEachFile(names.size(), /*batch=*/16, kThreads, [&](size_t i) {
    if (unlinkat(folder.get(), names[i].c_str(), 0) == 0 || errno == ENOENT) return Status::OK();
    const int error = errno;
    return SystemError(error, "remove", path + "/" + names[i]);
  }));
  return std::ranges::all_of(names, Expires) ? Status::OK() : SyncFolder(folder, path);
}

/// False if there is one already. Messages show `goal`.
Result<bool> MakeOneFolder(const std::string& path, const Permissions& permissions,
                           const std::string& goal) {
  if (mkdir(path.c_str(), permissions.folder_mode()) != 0) {
    if (errno == EEXIST) return false;
    return SystemError(errno, "create the folder", goal);
  }
  const Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const Status granted =
      folder.get() < 0 ? SystemError(errno, "open", goal) : permissions.Grant(folder.get(), goal);
  if (granted.ok()) return true;
  rmdir(path.c_str());
  return granted;
}

/// The folder gets its name only once it has its rights. Otherwise a rival could find it closed,
/// and for good if we died in between.
Result<bool> MakeSharedFolder(const std::string& path, const Permissions& permissions) {
  const std::string draft = DraftBeside(path);
  ARROW_RETURN_NOT_OK(MakeOneFolder(draft, permissions, path));
  // This can replace a rival's folder, but only one that is still empty.
  if (rename(draft.c_str(), path.c_str()) == 0) return true;
  const int error = errno;
  rmdir(draft.c_str());
  if (OpenFolder(path).get() >= 0) return false;
  return SystemError(error, "create the folder", path);
}

class LocalInput : public InputFile {
 public:
  LocalInput(Descriptor file, int64_t size, std::string path)
      : file_(std::move(file)), size_(size), path_(std::move(path)) {}

  int64_t size() const override { return size_; }

  Result<Bytes> Read(Range range) const override {
    ARROW_RETURN_NOT_OK(CheckRange(range, size_, path_));
    Bytes bytes;
    uint8_t* target = bytes.Extend(range.size());
    for (int64_t done = 0; done < range.size();) {
      const ssize_t count =
          pread(file_.get(), target + done, range.size() - done, range.begin + done);
      if (count == 0) return CheckRange(range, range.begin + done, path_);
      if (count < 0 && errno != EINTR) return SystemError(errno, "read", path_);
      if (count > 0) done += count;
    }
    return bytes;
  }

 private:
  Descriptor file_;
  int64_t size_;
  std::string path_;
};

class LocalOutput : public OutputFile {
 public:
  LocalOutput(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  ~LocalOutput() override {
    file_.Close();  // NFS would keep an open file under another name.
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

  /// Closes the file and moves it to `path`, unless that is taken.
  Result<bool> MoveTo(const std::string& path) {
    if (!file_.Close()) return SystemError(errno, "write", path_);
    ARROW_ASSIGN_OR_RAISE(finished_, RenameIfAbsent(AT_FDCWD, path_, path, path));
    return finished_;
  }

  /// Closes the file and moves it to `path`, whatever is there.
  Status MoveOver(const std::string& path) {
    if (!file_.Close()) return SystemError(errno, "write", path);
    finished_ = rename(path_.c_str(), path.c_str()) == 0;
    return finished_ ? Status::OK() : SystemError(errno, "write", path);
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

class DraftedOutput : public OutputFile {
 public:
  DraftedOutput(std::unique_ptr<LocalOutput> draft, std::string path)
      : draft_(std::move(draft)), path_(std::move(path)) {}

  Status Append(ByteSpan bytes) override { return draft_->Append(bytes); }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(draft_->SyncContent());
    return draft_->MoveOver(path_);
  }

 private:
  std::unique_ptr<LocalOutput> draft_;
  std::string path_;
};

class LocalStore : public Store {
 public:
  LocalStore(std::string root, std::string_view uri) : root_(std::move(root)), uri_(uri) {}

  const std::string& uri() const override { return uri_; }

  std::string location() const override {
    std::error_code error;
    const std::filesystem::path resolved = std::filesystem::weakly_canonical(root_, error);
    return error ? root_ : resolved.string();
  }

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

  Result<std::unique_ptr<OutputFile>> Overwrite(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(std::string path, PathOf(name));
    ARROW_ASSIGN_OR_RAISE(auto draft, CreateAt(DraftBeside(path)));
    return std::make_unique<DraftedOutput>(std::move(draft), std::move(path));
  }

  Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    ARROW_ASSIGN_OR_RAISE(const auto draft, CreateAt(DraftBeside(path)));
    ARROW_RETURN_NOT_OK(draft->Append(content));
    ARROW_RETURN_NOT_OK(draft->SyncContent());
    ARROW_ASSIGN_OR_RAISE(const bool is_ours, draft->MoveTo(path));
    if (!is_ours) return false;
    // xarray and make take a folder for unchanged as long as its time is.
    utimensat(AT_FDCWD, root_.c_str(), nullptr, 0);
    ARROW_RETURN_NOT_OK(SyncFolder(ParentOf(path)));
    return true;
  }

  Status Touch(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    if (utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0) return Status::OK();
    if (errno != ENOENT) return SystemError(errno, "touch", path);
    const Status created = CreateFile(path).status();
    // A rival that makes the file first gives it the same time.
    return arrow::internal::ErrnoFromStatus(created) == EEXIST ? Status::OK() : created;
  }

  Result<std::vector<std::string>> List(const std::string& folder) override {
    std::vector<std::string> names;
    ARROW_RETURN_NOT_OK(Scan(folder, [&](std::string_view name) { names.emplace_back(name); }));
    return names;
  }

  Result<std::vector<std::string>> ListFirst(const std::string& folder, size_t count) override {
    std::vector<std::string> heap;
    ARROW_RETURN_NOT_OK(Scan(folder, [&](std::string_view name) {
      if (heap.size() < count) {
        heap.emplace_back(name);
      } else if (count > 0 && name < heap.front()) {
        std::ranges::pop_heap(heap);
        heap.back() = name;
      } else {
        return;
      }
      std::ranges::push_heap(heap);
    }));
    std::ranges::sort_heap(heap);
    return heap;
  }

  Result<std::vector<ListedFile>> ListFiles(const std::string& folder) override {
    std::vector<ListedFile> files;
    ARROW_ASSIGN_OR_RAISE(const Descriptor opened, Scan(folder, [&](std::string_view name) {
                            files.push_back({{}, std::string(name)});
                          }));
    const Status status =
        ForEachFile(files.size(), /*batch=*/256, CoreCount(), [&](size_t i) -> Status {
          ARROW_ASSIGN_OR_RAISE(const auto info, StatAt(opened.get(), files[i].name));
          if (info) {
            static_cast<FileInfo&>(files[i]) = *info;
          } else {
            files[i].name.clear();
          }
          return Status::OK();
        });
    ARROW_RETURN_NOT_OK(At(root_ + "/" + folder, status));
    std::erase_if(files, [](const ListedFile& file) { return file.name.empty(); });
    return files;
  }

  Result<std::optional<FileInfo>> Stat(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
    return StatAt(AT_FDCWD, path);
  }

  Status Remove(const std::vector<std::string>& names) override {
    std::map<std::string, std::vector<std::string>> by_folder;
    for (const std::string& name : names) {
      ARROW_ASSIGN_OR_RAISE(const std::string path, PathOf(name));
      by_folder[ParentOf(path)].push_back(path.substr(path.rfind('/') + 1));
    }
    for (const auto& [folder, files] : by_folder) ARROW_RETURN_NOT_OK(RemoveFrom(folder, files));
    return Status::OK();
  }

  Status Flush(const std::string& folder) override {
    ARROW_ASSIGN_OR_RAISE(std::string path, folder.empty() ? root_ : PathOf(folder));
    for (const std::string last = folder.empty() ? "/" : root_;; path = ParentOf(path)) {
      const Descriptor opened = OpenFolder(path);
      const bool is_out_of_reach = opened.get() < 0 && (errno == ENOENT || errno == EACCES);
      if (!is_out_of_reach) ARROW_RETURN_NOT_OK(SyncFolder(opened, path));
      if (path.size() <= last.size()) return Status::OK();
    }
  }

  void RemoveUnusedFolders() override {
    const std::scoped_lock lock(mutex_);
    for (const std::string& folder : made_folders_ | std::views::reverse) rmdir(folder.c_str());
    made_folders_.clear();
  }

 private:
  Result<std::string> PathOf(const std::string& name) const {
    ARROW_RETURN_NOT_OK(CheckName(name, uri_));
    return root_ + "/" + name;
  }

  /// Shows `visit` each name in the folder, and returns the folder, open if it exists.
  template <typename Visit>
  Result<Descriptor> Scan(const std::string& folder, const Visit& visit) const {
    // Eight times what readdir asks for, which saves round trips on a network file system.
    constexpr size_t kBufferSize = 256 << 10;
    ARROW_ASSIGN_OR_RAISE(const std::string path, folder.empty() ? root_ : PathOf(folder));
    Descriptor opened = OpenFolder(path);
    if (opened.get() < 0) {
      if (errno == ENOENT || (errno == ENOTDIR && !folder.empty())) return opened;
      return SystemError(errno, "list", path);
    }
    const auto buffer = std::make_unique_for_overwrite<char[]>(kBufferSize);
    while (true) {
      const ssize_t size = syscall(SYS_getdents64, opened.get(), buffer.get(), kBufferSize);
      // A folder that is removed while it is open answers ENOENT.
      if (size == 0 || (size < 0 && errno == ENOENT)) return opened;
      if (size < 0) return SystemError(errno, "list", path);
      for (ssize_t at = 0; at < size;) {
        const auto* entry = reinterpret_cast<const dirent64*>(buffer.get() + at);
        const std::string_view name = entry->d_name;
        if (name != "." && name != "..") visit(name);
        at += entry->d_reclen;
      }
    }
  }

  Result<std::unique_ptr<LocalOutput>> CreateAt(const std::string& path) {
    ARROW_ASSIGN_OR_RAISE(Descriptor file, CreateFile(path));
    return std::make_unique<LocalOutput>(std::move(file), path);
  }

  Result<Descriptor> CreateFile(const std::string& path) {
    const std::string folder = ParentOf(path);
    // More than two tries are for a rival that takes its unused folders away in between.
    for (int attempt = 0;; ++attempt) {
      // A table keeps its files in folders. One in the root is output for the user alone.
      ARROW_ASSIGN_OR_RAISE(const Permissions permissions,
                            folder == root_ ? Permissions() : Permissions::InTable(root_, folder));
      Descriptor file(
          open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions.file_mode()));
      if (file.get() >= 0) {
        const Status granted = permissions.Grant(file.get(), path);
        if (granted.ok()) return file;
        unlink(path.c_str());
        return granted;
      }
      if (errno != ENOENT || attempt == 3) return SystemError(errno, "create", path);
      const std::scoped_lock lock(mutex_);
      ARROW_RETURN_NOT_OK(MakeFolder(folder));
    }
  }

  Status MakeFolder(const std::string& path) {
    const std::string parent = ParentOf(path);
    const auto make = [&]() -> Result<bool> {
      ARROW_ASSIGN_OR_RAISE(
          const Permissions permissions,
          path.size() <= root_.size() ? Permissions() : Permissions::InTable(root_, parent));
      return permissions.is_shared() ? MakeSharedFolder(path, permissions)
                                     : MakeOneFolder(path, permissions, path);
    };
    Result<bool> is_new = make();
    if (arrow::internal::ErrnoFromStatus(is_new.status()) == ENOENT) {
      ARROW_RETURN_NOT_OK(MakeFolder(parent));
      is_new = make();
    }
    ARROW_RETURN_NOT_OK(is_new);
    if (*is_new) made_folders_.push_back(path);
    return SyncFolder(parent);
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
