#include "store/cloud/http/protocol_text.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include <curl/curl.h>
#include <fmt/chrono.h>

namespace lance_nd::store {

std::vector<std::string_view> Split(std::string_view text, char separator) {
  auto pieces = arrow::internal::SplitString(text, separator);
  std::erase(pieces, "");
  return pieces;
}

std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator) {
  const size_t at = text.find(separator);
  return {Trimmed(text.substr(0, at)),
          at == std::string_view::npos ? "" : Trimmed(text.substr(at + 1))};
}

std::optional<int64_t> ParseCount(std::string_view text) {
  const auto count = ParseNumber<int64_t>(text);
  return count >= 0 ? count : std::nullopt;
}

std::optional<TimePoint> ParseServerTime(const std::string& text) {
  namespace chrono = std::chrono;
  constexpr int64_t kLastSecond = 9'000'000'000;  // Later times do not fit in a TimePoint.
  std::tm parts{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  int64_t seconds = rest != nullptr ? timegm(&parts) : curl_getdate(text.c_str(), nullptr);
  chrono::nanoseconds fraction{};
  if (rest != nullptr) {
    if (*rest == '.') {
      ++rest;
      for (int64_t unit = 100'000'000; IsDigit(*rest); unit /= 10, ++rest) {
        fraction += chrono::nanoseconds((*rest - '0') * unit);
      }
    }
    if (strptime(rest, "%z", &parts) == nullptr) return std::nullopt;
    seconds -= parts.tm_gmtoff;
  }
  if (seconds < 0) return std::nullopt;
  return TimePoint(chrono::seconds(std::min(seconds, kLastSecond)) + fraction);
}

std::string FormatHttpTime(TimePoint time) {
  // Not strftime, whose names follow the locale.
  const time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  return fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", fmt::gmtime(seconds));
}

Result<std::string> ReadTextFile(const std::string& path) {
  // Not `SystemError`, whose ENOENT would say that a file of the table is missing. And what is
  // given in place of a path may be the secret itself.
  const auto failure = [&] {
    const std::string reason = std::generic_category().message(errno);
    const bool is_path = path.size() < 256 && path.find_first_of("{\n") == std::string::npos;
    return Status::IOError("cannot read ", is_path ? path : "a file of credentials", ": ", reason);
  };
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  if (!file) return failure();
  std::string text;
  std::array<char, 4096> buffer{};
  while (const size_t size = std::fread(buffer.data(), 1, buffer.size(), file.get())) {
    text.append(buffer.data(), size);
    if (text.size() > kMaxTextFileSize) {
      return Status::CapacityError(path, " is larger than ", kMaxTextFileSize >> 20, " MiB");
    }
  }
  if (std::ferror(file.get()) != 0) return failure();
  return std::string(Trimmed(text));
}

std::string EnvironmentVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

}  // namespace lance_nd::store
