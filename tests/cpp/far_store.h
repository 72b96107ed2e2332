#pragma once

#include <chrono>
#include <condition_variable>

#include "hooked_store.h"

namespace lance_nd {

/// A local folder that passes for an object store, in which each range of a data file is a request.
class FarStore : public HookedStore {
 public:
  using HookedStore::HookedStore;

  std::atomic<int> requests = 0;

  /// Lets `skipped` requests pass, and fails the `count` after them unless all are open at once.
  void ExpectTogether(int skipped, int count) {
    const std::scoped_lock lock(mutex_);
    to_skip_ = skipped;
    missing_ = count;
  }

  bool is_remote() const override { return true; }

  Result<std::unique_ptr<store::InputFile>> Open(const std::string& name,
                                                 int64_t expected_size) override {
    ARROW_ASSIGN_OR_RAISE(auto file, HookedStore::Open(name, expected_size));
    if (!name.starts_with("data/")) return file;
    if (expected_size == 0) ++requests;
    return std::make_unique<Input>(*this, std::move(file));
  }

 private:
  struct Input : store::InputFile {
    Input(FarStore& owner, std::unique_ptr<store::InputFile> file)
        : owner(owner), file(std::move(file)) {}
    int64_t size() const override { return file->size(); }
    Result<Bytes> Read(Range range) const override {
      ARROW_RETURN_NOT_OK(owner.Request());
      return file->Read(range);
    }
    FarStore& owner;
    std::unique_ptr<store::InputFile> file;
  };

  Status Request() {
    constexpr std::chrono::seconds kPatience{20};
    ++requests;
    std::unique_lock lock(mutex_);
    if (missing_ == 0 || to_skip_-- > 0) return Status::OK();
    --missing_;
    arrived_.notify_all();
    const bool met = arrived_.wait_for(lock, kPatience, [this] { return missing_ == 0; });
    return met ? Status::OK() : Status::IOError("the requests did not overlap");
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  int to_skip_ = 0, missing_ = 0;
};

}  // namespace lance_nd
