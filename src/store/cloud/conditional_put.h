#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "store/cloud/bucket.h"

namespace lance_nd::store {

/// Put-if-absent that trusts neither the server nor the network. Safe to share between threads.
class ConditionalPut {
 public:
  explicit ConditionalPut(std::shared_ptr<Bucket> bucket) : bucket_(std::move(bucket)) {}

  /// See `Store::PutIfAbsent`. The error is `InvalidArgument` if the server ignores the condition,
  /// and `CommitUnknown` if the put may have landed.
  Result<bool> Put(const std::string& key, std::string_view content);

  /// An object that we have just written lets one request test the server, in place of three.
  void NoteWritten(const PutQuery& put);
  void NoteRemoved(std::span<const std::string> keys);

 private:
  struct Witness {
    std::string key;
    std::string content;
  };

  Status CheckServer(const std::string& key);
  Result<bool> HonoursCondition(const std::string& key);
  Result<bool> IsRefused(const std::string& key, std::string_view content);
  Result<bool> IsOurs(const PutQuery& put);

  const std::shared_ptr<Bucket> bucket_;
  std::mutex mutex_;
  std::optional<bool> honours_condition_;
  std::optional<Witness> witness_;
};

}  // namespace lance_nd::store
