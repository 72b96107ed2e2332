#include "store/remote.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

constexpr std::string_view kRefusalType = "lance_nd::store::Refusal";

class RefusalDetail : public arrow::StatusDetail {
 public:
  const char* type_id() const override { return kRefusalType.data(); }
  std::string ToString() const override { return "refused"; }
};

}  // namespace

Status AsRefusal(const Status& error) {
  return error.WithDetail(std::make_shared<RefusalDetail>());
}

bool IsRefusal(const Status& status) {
  return status.detail() && status.detail()->type_id() == kRefusalType;
}

bool IsRemoteUri(std::string_view uri) {
  return uri.starts_with("s3://") || uri.starts_with("gs://") || uri.starts_with("az://") ||
         uri.starts_with("memory://");
}

bool IsWebUri(std::string_view uri) {
  const std::string start = AsciiToLower(uri.substr(0, 8));
  return start == "https://" || start.starts_with("http://");
}

Result<RemoteUri> ParseRemoteUri(std::string_view uri) {
  const bool is_web = IsWebUri(uri);
  if (!is_web && !IsRemoteUri(uri)) {
    return InvalidArgument("a bucket's URI starts with s3://, gs://, az:// or memory://");
  }
  RemoteUri parts;
  parts.scheme = AsciiToLower(uri.substr(0, uri.find(':')));
  std::string_view rest = uri.substr(parts.scheme.size() + 3);
  if (is_web && rest.find_first_of("?#") != std::string_view::npos) {
    return InvalidArgument(
        "the {}:// URI has a '?' or '#'; give just the address of the table's folder",
        parts.scheme);
  }
  if (rest.find_first_of("?#") != std::string_view::npos) {
    return InvalidArgument(
        "the {}:// URI has a '?' or '#'; give tokens and settings as storage options, and write "
        "these characters in a name as %3F and %23",
        parts.scheme);
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const size_t slash = std::min(rest.find('/'), rest.size());
  parts.bucket = rest.substr(0, slash);
  const auto is_plain = [marks = std::string_view(is_web ? "-._:[]" : "-._$")](char c) {
    return IsLetterOrDigit(c) || marks.find(c) != std::string_view::npos;
  };
  if (!IsSafeName(parts.bucket) || !std::ranges::all_of(parts.bucket, is_plain)) {
    if (is_web) {
      return InvalidArgument(
          "the {0}:// URI does not start with a host; write {0}://HOST/PATH, without a user or a "
          "password",
          parts.scheme);
    }
    return InvalidArgument(
        "the {0}:// URI does not start with the name of a bucket; write {0}://BUCKET/PATH, and "
        "give keys, accounts and endpoints as storage options",
        parts.scheme);
  }
  if (slash == rest.size()) return parts;
  parts.path = PercentDecode(rest.substr(slash + 1));
  if (!IsSafeName(parts.path)) {
    return InvalidArgument("{}: the path has an empty part, '.', '..' or a NUL character",
                           FormatRemoteUri(parts));
  }
  return parts;
}

std::string FormatRemoteUri(const RemoteUri& uri) {
  std::string text = fmt::format("{}://{}{}", uri.scheme, uri.bucket, uri.path.empty() ? "" : "/");
  for (const char c : uri.path) {
    if (c == '%' || c == '?' || c == '#' || std::iscntrl(static_cast<unsigned char>(c)) != 0) {
      text += PercentEncode({&c, 1});
    } else {
      text += c;
    }
  }
  return text;
}

Result<std::string> Keys::OfFile(const std::string& name) const {
  ARROW_RETURN_NOT_OK(CheckName(name, uri_));
  return prefix_ + name;
}

Result<std::string> Keys::OfFolder(const std::string& folder) const {
  if (folder.empty()) return prefix_;
  ARROW_RETURN_NOT_OK(CheckName(folder, uri_));
  return prefix_ + folder + "/";
}

}  // namespace lance_nd::store
