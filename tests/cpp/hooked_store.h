#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>

#include "store/store.h"
#include "testing.h"

namespace lance_nd {

/// A store, local unless it is given another, that lets a test step in before and after each call.
class HookedStore : public store::Store {
 public:
  /// `call` is the method's name, with "Done" appended after a change has been made. An error fails
  /// the call.
  using Hook = std::function<Status(std::string_view call, const std::string& name)>;

  explicit HookedStore(std::shared_ptr<store::Store> inner) : inner_(std::move(inner)) {}
  explicit HookedStore(const std::string& path) : HookedStore(Must(store::OpenStore(path))) {}

  Hook hook;
  std::atomic<int64_t> bytes_read = 0;

  /// Runs `action` once, at the first such call on a name with this prefix.
  void Once(std::string call, std::string prefix, std::function<Status()> action) {
    hook = [call = std::move(call), prefix = std::move(prefix), action = std::move(action)](
               std::string_view made, const std::string& name) mutable {
      if (!action || made != call || !name.starts_with(prefix)) return Status::OK();
      return std::exchange(action, nullptr)();
    };
  }

  const std::string& uri() const override { return inner_->uri(); }

  Result<std::unique_ptr<store::InputFile>> Open(const std::string& name,
                                                 int64_t expected_size) override {
    ARROW_RETURN_NOT_OK(Step("Open", name));
    ARROW_ASSIGN_OR_RAISE(auto file, inner_->Open(name, expected_size));
    return std::make_unique<Input>(*this, std::move(file), name);
  }

  Result<std::unique_ptr<store::OutputFile>> Create(const std::string& name) override {
    ARROW_RETURN_NOT_OK(Step("Create", name));
    ARROW_ASSIGN_OR_RAISE(auto file, inner_->Create(name));
    return std::make_unique<Output>(*this, std::move(file), name);
  }

  Result<std::unique_ptr<store::OutputFile>> Overwrite(const std::string& name) override {
    ARROW_RETURN_NOT_OK(Step("Overwrite", name));
    ARROW_ASSIGN_OR_RAISE(auto file, inner_->Overwrite(name));
    return std::make_unique<Output>(*this, std::move(file), name);
  }

  Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) override {
    ARROW_RETURN_NOT_OK(Step("PutIfAbsent", name));
    ARROW_ASSIGN_OR_RAISE(const bool created, inner_->PutIfAbsent(name, content));
    ARROW_RETURN_NOT_OK(Step("PutIfAbsentDone", name));
    return created;
  }

  Status Touch(const std::string& name) override {
    ARROW_RETURN_NOT_OK(Step("Touch", name));
    ARROW_RETURN_NOT_OK(inner_->Touch(name));
    return Step("TouchDone", name);
  }

  Result<std::vector<std::string>> List(const std::string& folder) override {
    ARROW_RETURN_NOT_OK(Step("List", folder));
    return inner_->List(folder);
  }

  Result<std::vector<store::ListedFile>> ListFiles(const std::string& folder) override {
    ARROW_RETURN_NOT_OK(Step("List", folder));
    return inner_->ListFiles(folder);
  }

  Result<std::optional<store::FileInfo>> Stat(const std::string& name) override {
    ARROW_RETURN_NOT_OK(Step("Stat", name));
    return inner_->Stat(name);
  }

  Status Remove(const std::vector<std::string>& names) override {
    for (const std::string& name : names) {
      ARROW_RETURN_NOT_OK(Step("Remove", name));
      ARROW_RETURN_NOT_OK(inner_->Remove({name}));
      ARROW_RETURN_NOT_OK(Step("RemoveDone", name));
    }
    return Status::OK();
  }

  Status Flush(const std::string& folder) override { return inner_->Flush(folder); }

  void RemoveUnusedFolders() override { inner_->RemoveUnusedFolders(); }

 private:
  struct Input : store::InputFile {
    Input(HookedStore& owner, std::unique_ptr<store::InputFile> file, std::string name)
        : owner(owner), file(std::move(file)), name(std::move(name)) {}
    int64_t size() const override { return file->size(); }
    Result<Bytes> Read(Range range) const override {
      ARROW_RETURN_NOT_OK(owner.Step("Read", name));
      owner.bytes_read += range.size();
      return file->Read(range);
    }
    HookedStore& owner;
    std::unique_ptr<store::InputFile> file;
    std::string name;
  };

  struct Output : store::OutputFile {
    Output(HookedStore& owner, std::unique_ptr<store::OutputFile> file, std::string name)
        : owner(owner), file(std::move(file)), name(std::move(name)) {}
    Status Append(ByteSpan bytes) override {
      ARROW_RETURN_NOT_OK(owner.Step("Append", name));
      return file->Append(bytes);
    }
    Status Finish() override {
      ARROW_RETURN_NOT_OK(owner.Step("Finish", name));
      ARROW_RETURN_NOT_OK(file->Finish());
      return owner.Step("FinishDone", name);
    }
    HookedStore& owner;
    std::unique_ptr<store::OutputFile> file;
    std::string name;
  };

  Status Step(std::string_view call, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    return hook ? hook(call, name) : Status::OK();
  }

  std::shared_ptr<store::Store> inner_;
  std::mutex mutex_;
};

}  // namespace lance_nd
