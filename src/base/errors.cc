#include "base/errors.h"

#include <algorithm>
#include <cstring>
#include <system_error>

#include <arrow/util/io_util.h>

namespace lance_nd {
namespace {

constexpr const char* kDetailType = "lance_nd::ErrorKind";

class KindDetail : public arrow::StatusDetail {
 public:
  explicit KindDetail(ErrorKind kind) : kind_(kind) {}
  const char* type_id() const override { return kDetailType; }
  std::string ToString() const override { return std::string(KindName(kind_)); }
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

struct KindTraits {
  ErrorKind kind;
  std::string_view name;
  arrow::StatusCode code = arrow::StatusCode::IOError;
};

KindTraits TraitsOf(ErrorKind kind) {
  constexpr KindTraits kKinds[] = {
      {ErrorKind::kTableNotFound, "TableNotFound", arrow::StatusCode::KeyError},
      {ErrorKind::kTableExists, "TableExists", arrow::StatusCode::AlreadyExists},
      {ErrorKind::kVersionNotFound, "VersionNotFound", arrow::StatusCode::KeyError},
      {ErrorKind::kInvalidTable, "InvalidTable", arrow::StatusCode::Invalid},
      {ErrorKind::kSchemaMismatch, "SchemaMismatch", arrow::StatusCode::TypeError},
      {ErrorKind::kCommitConflict, "CommitConflict"},
      {ErrorKind::kCommitUnknown, "CommitUnknown"},
      {ErrorKind::kCorrupt, "Corrupt"},
      {ErrorKind::kInvalidArgument, "InvalidArgument", arrow::StatusCode::Invalid}};
  const auto* found = std::ranges::find(kKinds, kind, &KindTraits::kind);
  return found != std::end(kKinds) ? *found : KindTraits{kind, "Other"};
}

}  // namespace

ErrorKind KindOf(const Status& status) {
  const auto& detail = status.detail();
  if (!detail || std::strcmp(detail->type_id(), kDetailType) != 0) return ErrorKind::kOther;
  return static_cast<const KindDetail&>(*detail).kind();
}

std::string_view KindName(ErrorKind kind) { return TraitsOf(kind).name; }

Status MakeError(ErrorKind kind, std::string message) {
  return {TraitsOf(kind).code, std::move(message), std::make_shared<KindDetail>(kind)};
}

Status At(std::string_view place, const Status& status) {
  if (status.ok() || status.IsCancelled()) return status;
  return {status.code(), fmt::format("{}: {}", place, status.message()), status.detail()};
}

Status SystemError(int error_number, std::string_view action, std::string_view path) {
  const std::string reason = std::generic_category().message(error_number);
  return {arrow::StatusCode::IOError, fmt::format("cannot {} {}: {}", action, path, reason),
          arrow::internal::StatusDetailFromErrno(error_number)};
}

}  // namespace lance_nd
