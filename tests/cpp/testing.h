#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>

#include <arrow/result.h>
#include <gtest/gtest.h>

#include "lance_nd/errors.h"

namespace lance_nd {

/// Ends the test, with the error's message, unless the call succeeded.
inline void Must(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(arrow::Result<T> result) {
  Must(result.status());
  return std::move(result).ValueUnsafe();
}

/// For `EXPECT_TRUE(Fails(call, kind, "part of the message"))`.
template <typename StatusOrResult>
::testing::AssertionResult Fails(const StatusOrResult& outcome, ErrorKind kind,
                                 std::string_view text) {
  const arrow::Status status = arrow::ToStatus(outcome);
  if (!status.ok() && KindOf(status) == kind && status.message().find(text) != std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "expected " << KindName(kind) << " with \"" << text << "\", got " << status.ToString();
}

/// A folder that is removed with this object.
class TempDir {
 public:
  TempDir() : path_(std::filesystem::temp_directory_path() / "lance-nd-test-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot create " + path_);
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

}  // namespace lance_nd
