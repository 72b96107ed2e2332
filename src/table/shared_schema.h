#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>

#include "file/schema.h"

namespace lance_nd::table {

/// A pointer to the schema of a version. The fields of a wide table are most of its manifest. So
/// they are parsed only when they are first used, and written back as they came while they stay the
/// same. Safe to share between threads.
class SharedSchema {
 public:
  using Pointer = std::shared_ptr<const file::Schema>;
  using Check = std::function<Status(const file::Schema&)>;

  SharedSchema() = default;
  template <std::convertible_to<Pointer> Given>
  SharedSchema(Given schema) {
    Set(std::move(schema));
  }
  template <std::convertible_to<Pointer> Given>
  SharedSchema& operator=(Given schema) {
    Set(std::move(schema));
    return *this;
  }

  /// `fields` are a manifest's entries for them, with their tags.
  static SharedSchema Stored(std::string fields, proto::StringMap metadata);

  /// Parses the fields, if that is still to do.
  Status Load() const;
  /// Runs `check` now. If the fields are not parsed yet, it sees none, and runs again in `Load`.
  Status Require(Check check) const;
  /// Says where it comes from, in case that it cannot be parsed.
  void SetPlace(std::string place);

  /// These load it, and throw a `StatusError` if that fails.
  const Pointer& get() const;
  operator const Pointer&() const { return get(); }
  const file::Schema& operator*() const { return *get(); }
  const file::Schema* operator->() const { return get().get(); }

  explicit operator bool() const { return state_ != nullptr; }
  /// Whether both point to one object.
  bool operator==(const SharedSchema& other) const;

  /// This needs no loading, and so may lack the fields.
  const file::Schema& WithMetadata() const;
  /// Null unless it is as a manifest had it.
  const std::string* stored_fields() const;

 private:
  struct State;

  void Set(Pointer schema);

  std::shared_ptr<State> state_;
};

}  // namespace lance_nd::table
