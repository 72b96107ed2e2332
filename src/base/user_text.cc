#include "base/user_text.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/core.h>

#include "base/text.h"

namespace lance_nd {
namespace {

constexpr size_t kMaxQuotedBytes = 120;
constexpr size_t kMaxSuggestions = 3;

/// Controls, and the marks that break lines or reorder the text around them.
bool IsUnprintable(std::string_view character) {
  return character < " " || (character >= "\x7f" && character <= "\xc2\x9f") ||
         (character.starts_with("\xe2\x80") && character[2] >= '\xa8' && character[2] <= '\xae') ||
         (character.starts_with("\xe2\x81") && character[2] >= '\xa6' && character[2] <= '\xa9');
}

/// Insertions, deletions, replacements and swaps of neighbours.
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

}  // namespace

size_t CharacterSize(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  const size_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  if (text.size() < size || !std::all_of(&text[1], text.data() + size, IsContinuationByte)) {
    return 0;
  }
  const auto second = static_cast<uint8_t>(text[1]);
  const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool no_character = (first == 0xED && second > 0x9F) || (first == 0xF4 && second > 0x8F);
  return overlong || no_character ? 0 : size;
}

std::string Escape(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const size_t size = CharacterSize(text);
    const std::string_view character = text.substr(0, std::max<size_t>(size, 1));
    if (size == 0 || IsUnprintable(character)) {
      for (const char byte : character) escaped += fmt::format("\\x{:02x}", uint8_t(byte));
    } else {
      escaped += character;
    }
    text.remove_prefix(character.size());
  }
  return escaped;
}

std::string Printable(std::string_view text) {
  if (text.size() <= kMaxQuotedBytes) return Escape(text);
  return Escape(Clipped(text, kMaxQuotedBytes)) + "...";
}

std::string SqlName(std::string_view name) {
  const auto is_plain = [](char c) {
    return c == '_' || IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  constexpr std::string_view kKeywords[] = {"and", "case", "false",  "not",  "null",
                                            "or",  "true", "select", "then", "when"};
  if (!name.empty() && !IsDigit(name[0]) && std::ranges::all_of(name, is_plain) &&
      std::ranges::count(kKeywords, AsciiToLower(name)) == 0) {
    return Printable(name);
  }
  std::string quoted = "`";
  for (const char c : Printable(name)) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

std::string SqlText(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + "'";
}

std::string DidYouMean(std::string_view name, const std::vector<std::string_view>& candidates) {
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
    text += SqlName(near[i].second);
  }
  return text + "?";
}

}  // namespace lance_nd
