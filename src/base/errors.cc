#include "base/errors.h"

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

arrow::StatusCode CodeOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kTableNotFound:
    case ErrorKind::kVersionNotFound:
      return arrow::StatusCode::KeyError;
    case ErrorKind::kTableExists:
      return arrow::StatusCode::AlreadyExists;
    case ErrorKind::kSchemaMismatch:
      return arrow::StatusCode::TypeError;
    case ErrorKind::kInvalidTable:
    case ErrorKind::kInvalidArgument:
      return arrow::StatusCode::Invalid;
    default:
      return arrow::StatusCode::IOError;
  }
}

}  // namespace

ErrorKind KindOf(const Status& status) {
  const auto& detail = status.detail();
  if (!detail || std::strcmp(detail->type_id(), kDetailType) != 0) return ErrorKind::kOther;
  return static_cast<const KindDetail&>(*detail).kind();
}

std::string_view KindName(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kTableNotFound:
      return "TableNotFound";
    case ErrorKind::kTableExists:
      return "TableExists";
    case ErrorKind::kVersionNotFound:
      return "VersionNotFound";
    case ErrorKind::kInvalidTable:
      return "InvalidTable";
    case ErrorKind::kSchemaMismatch:
      return "SchemaMismatch";
    case ErrorKind::kCommitConflict:
      return "CommitConflict";
    case ErrorKind::kCommitUnknown:
      return "CommitUnknown";
    case ErrorKind::kCorrupt:
      return "Corrupt";
    case ErrorKind::kInvalidArgument:
      return "InvalidArgument";
    case ErrorKind::kOther:
      break;
  }
  return "Other";
}

Status MakeError(ErrorKind kind, std::string message) {
  return {CodeOf(kind), std::move(message), std::make_shared<KindDetail>(kind)};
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
