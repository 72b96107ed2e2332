#include "table/shared_schema.h"

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "base/exceptions.h"

namespace lance_nd::table {
namespace {

// glibc grows the heap of any thread but the first page by page, with a system call for each. That
// took as long as the parsing. This has it grow at once, and touches none of the memory.
void MakeRoomOnHeap(size_t bytes) {
  constexpr size_t kLargestOnHeap = 30 << 20;
  // The first block of such a size may be mapped apart. Once that is freed, the next is not.
  for (int block = 0; block < 2; ++block) {
    void* volatile room = std::malloc(std::min(bytes, kLargestOnHeap));
    std::free(room);
  }
}

Result<std::vector<file::Field>> ParseEntries(std::string_view entries) {
  constexpr size_t kMemoryForEachByte = 12;
  MakeRoomOnHeap(kMemoryForEachByte * entries.size());
  return proto::Parse("the manifest", [&] {
    std::vector<std::string_view> messages;
    for (proto::Reader reader(entries); reader.Next();) messages.push_back(reader.Text());
    return file::ParseFields(messages);
  });
}

}  // namespace

struct SharedSchema::State {
  Pointer schema;
  std::atomic<bool> is_loaded = false;

  std::optional<std::string> stored_fields;
  file::Schema without_fields;
  std::string place;
  std::mutex mutex;
  Check check;
};

SharedSchema SharedSchema::Stored(std::string fields, proto::StringMap metadata) {
  SharedSchema stored;
  stored.state_ = std::make_shared<State>();
  stored.state_->stored_fields = std::move(fields);
  stored.state_->without_fields.metadata = std::move(metadata);
  return stored;
}

void SharedSchema::Set(Pointer schema) {
  if (state_ && state_->is_loaded && state_->schema == schema) return;
  state_ = schema ? std::make_shared<State>(std::move(schema), true) : nullptr;
}

void SharedSchema::SetPlace(std::string place) { state_->place = std::move(place); }

Status SharedSchema::Load() const {
  if (!state_ || state_->is_loaded) return Status::OK();
  const std::scoped_lock lock(state_->mutex);
  if (state_->is_loaded) return Status::OK();
  auto schema = std::make_shared<file::Schema>(state_->without_fields);
  ARROW_ASSIGN_OR_RAISE(schema->fields, At(state_->place, ParseEntries(*state_->stored_fields)));
  if (state_->check) ARROW_RETURN_NOT_OK(state_->check(*schema));
  state_->schema = std::move(schema);
  state_->is_loaded = true;
  return Status::OK();
}

Status SharedSchema::Require(Check check) const {
  const std::scoped_lock lock(state_->mutex);
  if (state_->is_loaded) return check(*state_->schema);
  state_->check = std::move(check);
  return state_->check(state_->without_fields);
}

const SharedSchema::Pointer& SharedSchema::get() const {
  static const Pointer none;
  if (Status loaded = Load(); !loaded.ok()) throw StatusError(std::move(loaded));
  return state_ ? state_->schema : none;
}

bool SharedSchema::operator==(const SharedSchema& other) const {
  return state_ == other.state_ || get() == other.get();
}

const file::Schema& SharedSchema::WithMetadata() const {
  return state_->is_loaded ? *state_->schema : state_->without_fields;
}

const std::string* SharedSchema::stored_fields() const {
  return state_->stored_fields ? &*state_->stored_fields : nullptr;
}

}  // namespace lance_nd::table
