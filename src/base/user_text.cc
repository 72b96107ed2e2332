#include "base/user_text.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/core.h>

namespace lance_nd {
namespace {

constexpr size_t kMaxQuotedBytes = 120;
constexpr size_t kMaxSuggestions = 3;

// The character at the start of valid UTF-8, if it is a control or turns the writing direction.
std::optional<std::pair<uint32_t, size_t>> ControlAt(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<uint32_t>(static_cast<uint8_t>(text[i])); };
  if (byte(0) < 0x20 || byte(0) == 0x7F) return std::pair(byte(0), 1);
  if (byte(0) == 0xC2 && byte(1) < 0xA0) return std::pair(byte(1), 2);
  if (byte(0) != 0xE2) return std::nullopt;
  const uint32_t code = 0x2000 | ((byte(1) & 0x3F) << 6) | (byte(2) & 0x3F);
  if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069))
    return std::pair(code, 3);
  return std::nullopt;
}

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

}  // namespace

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(older, previous);
    std::swap(previous, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min(std::min(previous[j], row[j - 1]) + 1,
                        previous[j - 1] + (a[i - 1] != b[j - 1] ? 1 : 0));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string Escape(std::string_view text) {
  const std::string valid = EscapeInvalidUtf8(text);
  std::string escaped;
  for (std::string_view rest = valid; !rest.empty();) {
    const auto control = ControlAt(rest);
    if (!control) {
      escaped += rest[0];
    } else if (control->first == '\n') {
      escaped += "\\n";
    } else {
      escaped += control->second == 1 ? fmt::format("\\x{:02x}", control->first)
                                      : fmt::format("\\u{:04x}", control->first);
    }
    rest.remove_prefix(control ? control->second : 1);
  }
  return escaped;
}

std::string Printable(std::string_view text) {
  if (text.size() <= kMaxQuotedBytes) return Escape(text);
  return Escape(Clipped(text, kMaxQuotedBytes)) + "...";
}

std::string SqlIdentifier(std::string_view name) {
  constexpr std::string_view kKeywords[] = {"and", "case", "false",  "not",  "null",
                                            "or",  "true", "select", "then", "when"};
  const bool is_plain = !name.empty() && !IsDigit(name[0]) && std::ranges::all_of(name, [](char c) {
    return c == '_' || IsLetterOrDigit(c);
  }) && std::ranges::count(kKeywords, AsciiToLower(name)) == 0;
  return is_plain ? std::string(name) : Quote(name, '`');
}

std::string SqlText(std::string_view text) { return Quote(text, '\''); }

std::string SqlName(std::string_view name) { return SqlIdentifier(Printable(name)); }

std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates,
                       std::string (*spell)(std::string_view)) {
  const std::string wanted = AsciiToLower(name.substr(0, kMaxQuotedBytes));
  std::vector<std::pair<size_t, std::string_view>> near;
  for (const std::string_view candidate : candidates) {
    const std::string lower = AsciiToLower(candidate.substr(0, kMaxQuotedBytes));
    const size_t distance = EditDistance(wanted, lower);
    const bool overlaps = std::min(wanted.size(), lower.size()) >= 3 &&
                          (lower.find(wanted) != std::string::npos || wanted.starts_with(lower));
    if (overlaps || distance <= (wanted.size() + 2) / 3) near.emplace_back(distance, candidate);
  }
  std::ranges::sort(near);
  near.erase(std::unique(near.begin(), near.end()), near.end());
  if (near.empty()) return "";
  near.resize(std::min(near.size(), kMaxSuggestions));
  std::string text = "; did you mean ";
  for (size_t i = 0; i < near.size(); ++i) {
    if (i > 0) text += i + 1 == near.size() ? " or " : ", ";
    text += spell(near[i].second);
  }
  return text + "?";
}

}  // namespace lance_nd
