#include "store/cloud/conditional_put.h"

#include <algorithm>

#include "base/random.h"
#include "store/cloud/download.h"

namespace lance_nd::store {

Result<bool> ConditionalPut::Put(const std::string& key, std::string_view content) {
  ARROW_RETURN_NOT_OK(CheckServer(key));
  const auto unknown = [&](const Status& cause) {
    return Error(ErrorKind::kCommitUnknown, "cannot tell whether {} was written: {}",
                 bucket_->UriOf(key), cause.message());
  };
  const PutQuery put{key, content, RandomUuid(), /*only_if_absent=*/true};
  const Result<Response> response = bucket_->Put(put);
  if (!response.ok()) return unknown(response.status());
  if (response->ok()) return true;

  const bool taken = bucket_->SaysTaken(*response);
  const bool surely_refused =
      response->sends == 0 || (response->sends == 1 && response->status / 100 == 4);
  if (!taken) {
    const Status failure = bucket_->Failure(*response, "write", key);
    // Even if the name is free now, a request that is still on its way may yet take it.
    return surely_refused ? failure : unknown(failure);
  }
  // Also after one try, since a gateway may have repeated it.
  const Result<bool> ours = IsOurs(put);
  if (ours.ok()) return *ours;
  if (surely_refused) return false;
  return unknown(ours.status());
}

Result<bool> ConditionalPut::IsOurs(const PutQuery& put) {
  ARROW_ASSIGN_OR_RAISE(const auto object, bucket_->Inspect(put.key));
  if (!object) return Status::IOError("the name was taken, and is free again");
  if (!object->write_id.empty()) return object->write_id == put.write_id;
  // Lance wrote it, or the server keeps no metadata.
  if (object->size != static_cast<int64_t>(put.content.size())) return false;
  ARROW_ASSIGN_OR_RAISE(const Bytes found, ReadObjectTail(*bucket_, put.key, INT64_MAX));
  return AsText(found.span()) == put.content;
}

void ConditionalPut::NoteWritten(const PutQuery& put) {
  constexpr size_t kMaxWitnessSize = 256 << 10;
  if (put.content.size() > kMaxWitnessSize) return;
  const std::scoped_lock lock(mutex_);
  if (!honours_condition_.has_value()) witness_ = {put.key, std::string(put.content)};
}

void ConditionalPut::NoteRemoved(std::span<const std::string> keys) {
  const std::scoped_lock lock(mutex_);
  if (witness_ && std::ranges::count(keys, witness_->key) > 0) witness_.reset();
}

Status ConditionalPut::CheckServer(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  if (!honours_condition_.has_value()) {
    ARROW_ASSIGN_OR_RAISE(honours_condition_, HonoursCondition(key));
  }
  if (*honours_condition_) return Status::OK();
  return InvalidArgument(
      "cannot write {}: the server does not honour conditional writes, so writers could overwrite "
      "each other's commits; use a server that does, or only read",
      bucket_->UriOf(key));
}

Result<bool> ConditionalPut::HonoursCondition(const std::string& key) {
  // A server that ignores the condition replaces the witness with the same bytes.
  if (const auto witness = std::exchange(witness_, std::nullopt)) {
    ARROW_ASSIGN_OR_RAISE(const bool refused, IsRefused(witness->key, witness->content));
    if (refused) return true;
  }
  // In the key's own folder, where the caller may write, and named like a local store's draft.
  const std::string probe =
      fmt::format("{}.{}.draft", key.substr(0, key.rfind('/') + 1), RandomUuid());
  Result<bool> refused = IsRefused(probe, "probe");
  if (refused.ok()) refused = IsRefused(probe, "probe");
  ARROW_UNUSED(bucket_->Send(bucket_->ToDelete(probe),
                             refused.ok() ? Service::Patience::kFull : Service::Patience::kBrief));
  return refused;
}

Result<bool> ConditionalPut::IsRefused(const std::string& key, std::string_view content) {
  constexpr int kNotImplemented = 501;
  ARROW_ASSIGN_OR_RAISE(const Response response,
                        bucket_->Put({key, content, RandomUuid(), /*only_if_absent=*/true}));
  if (bucket_->SaysTaken(response)) return true;
  if (response.ok() || response.status == kNotImplemented) return false;
  return bucket_->PutFailure(response, "write in", key.substr(0, key.rfind('/') + 1));
}

}  // namespace lance_nd::store
