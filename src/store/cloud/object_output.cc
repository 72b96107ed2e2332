#include "store/cloud/object_output.h"

#include <mutex>

#include <arrow/util/string.h>

#include "base/random.h"
#include "base/tasks.h"

namespace lance_nd::store {
namespace {

constexpr size_t kMaxParts = 10'000;
constexpr int kPartsInFlight = 8;
constexpr size_t kBytesInFlight = kPartsInFlight * PartSize(0);

class ObjectOutput : public OutputFile {
 public:
  ObjectOutput(std::shared_ptr<Bucket> bucket, std::string key,
               std::function<void(const PutQuery&)> on_put)
      : bucket_(std::move(bucket)), key_(std::move(key)), on_put_(std::move(on_put)) {
    senders_->AllowThreads(kPartsInFlight);
  }

  ~ObjectOutput() override {
    senders_.reset();
    if (finished_) return;
    if (upload_) upload_->Abort();
    if (is_to_be_removed_)
      ARROW_UNUSED(bucket_->Send(bucket_->ToDelete(key_), Service::Patience::kBrief));
  }

  Status Append(ByteSpan bytes) override {
    while (!bytes.empty()) {
      // A full part waits for one more byte, so that the last is known and is not empty.
      if (buffer_.size() == PartSize(parts_)) ARROW_RETURN_NOT_OK(SendBuffer(/*is_last=*/false));
      const size_t count = std::min(bytes.size(), PartSize(parts_) - buffer_.size());
      if (parts_ > 0) buffer_.Reserve(PartSize(parts_));
      buffer_.Append(bytes.first(count));
      bytes = bytes.subspan(count);
    }
    return Status::OK();
  }

  Status Finish() override {
    is_to_be_removed_ = on_put_ != nullptr;
    ARROW_RETURN_NOT_OK(upload_ ? FinishUpload() : PutWhole());
    finished_ = true;
    return Status::OK();
  }

 private:
  Status PutWhole() {
    const PutQuery put{key_, AsText(buffer_.span()), write_id_};
    ARROW_RETURN_NOT_OK(bucket_->Write(put));
    if (on_put_) on_put_(put);
    return Status::OK();
  }

  Status FinishUpload() {
    ARROW_RETURN_NOT_OK(SendBuffer(/*is_last=*/true));
    Status status = senders_->Wait();
    if (status.ok()) status = upload_->Complete(arrow::internal::JoinStrings(receipts_, ""));
    if (status.ok()) return status;
    // If the reply to the last step was lost, the upload is unknown when we ask again.
    const auto object = bucket_->Inspect(key_);
    const bool landed =
        object.ok() && *object && (*object)->write_id == write_id_ && (*object)->size == size_;
    return landed ? Status::OK() : status;
  }

  Status SendBuffer(bool is_last) {
    if (parts_ == kMaxParts) {
      return Status::IOError("cannot write ", bucket_->UriOf(key_), ": it is too large");
    }
    if (!upload_) upload_ = bucket_->NewUpload(key_, write_id_);
    const size_t size = buffer_.size();
    const size_t room = kBytesInFlight - std::min(size, kBytesInFlight);
    ARROW_RETURN_NOT_OK(senders_->WaitUntilWeight(upload_->is_sequential() ? 0 : room));
    const auto content = std::make_shared<Bytes>(std::exchange(buffer_, {}));
    const Part part{parts_++, size_, AsText(content->span()), is_last};
    size_ += static_cast<int64_t>(size);
    senders_->Spawn([this, content, part] { return Send(part); }, size);
    return Status::OK();
  }

  Status Send(const Part& part) {
    std::unique_lock lock(mutex_);
    if (!begun_) begun_ = upload_->Begin();
    ARROW_RETURN_NOT_OK(*begun_);
    lock.unlock();
    ARROW_ASSIGN_OR_RAISE(std::string receipt, upload_->Send(part));
    lock.lock();
    receipts_.resize(std::max(receipts_.size(), part.index + 1));
    receipts_[part.index] = std::move(receipt);
    return Status::OK();
  }

  const std::shared_ptr<Bucket> bucket_;
  const std::string key_;
  const std::function<void(const PutQuery&)> on_put_;
  const std::string write_id_ = RandomUuid();

  Bytes buffer_;
  size_t parts_ = 0;
  int64_t size_ = 0;
  bool is_to_be_removed_ = false;
  bool finished_ = false;
  std::unique_ptr<Upload> upload_;

  std::mutex mutex_;
  std::optional<Status> begun_;
  std::vector<std::string> receipts_;
  std::unique_ptr<TaskGroup> senders_ = std::make_unique<TaskGroup>();
};

}  // namespace

std::unique_ptr<OutputFile> CreateObject(std::shared_ptr<Bucket> bucket, std::string key,
                                         std::function<void(const PutQuery&)> on_put) {
  return std::make_unique<ObjectOutput>(std::move(bucket), std::move(key), std::move(on_put));
}

}  // namespace lance_nd::store
