#include <algorithm>
#include <utility>

#include <arrow/compute/api_scalar.h>

#include "model/values/missing.h"
#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/masks.h"
#include "sql/limits.h"

namespace lance_nd::sql {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

int64_t CountCharacters(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuationByte);
}

size_t NextCharacter(std::string_view text, size_t offset) {
  do {
    ++offset;
  } while (offset < text.size() && IsContinuationByte(text[offset]));
  return offset;
}

/// The characters from `begin` up to `end`, counted from 0. Both may lie outside the text.
std::string_view Characters(std::string_view text, Int128 begin, Int128 end) {
  const auto offset_of = [text](Int128 index) {
    size_t offset = 0;
    for (; index > 0 && offset < text.size(); --index) offset = NextCharacter(text, offset);
    return offset;
  };
  return text.substr(0, offset_of(std::max(begin, end))).substr(offset_of(begin));
}

/// Gives up once the result is longer than `most_bytes`.
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to,
                       size_t most_bytes = SIZE_MAX) {
  std::string result;
  for (size_t at = 0;
       !from.empty() && result.size() <= most_bytes && (at = text.find(from)) != kNowhere;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

/// On a mismatch only the latest % needs to take more, so this never backtracks further.
bool MatchesLike(std::string_view text, std::string_view pattern) {
  size_t t = 0;
  size_t p = 0;
  size_t retry_text = 0;
  size_t retry_pattern = kNowhere;
  while (t < text.size()) {
    const bool more = p < pattern.size();
    const size_t literal = more && pattern[p] == '\\' && p + 1 < pattern.size() ? p + 1 : p;
    if (more && pattern[p] == '%') {
      retry_pattern = ++p;
      retry_text = t;
      if (p == pattern.size()) return true;
    } else if (more && pattern[p] == '_') {
      t = NextCharacter(text, t);
      ++p;
    } else if (more && pattern[literal] == text[t]) {
      ++t;
      p = literal + 1;
    } else if (retry_pattern != kNowhere) {
      t = retry_text = NextCharacter(text, retry_text);
      p = retry_pattern;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('%', p) == kNowhere;
}

Status CheckEscape(const Nodes& arguments) {
  if (arguments.size() < 3) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string escape, ConstantText(arguments[2], "the escape"));
  return escape == "\\" ? Status::OK() : InvalidArgument("the only escape character is \\");
}

/// Blanks after a wildcard are asked for, and no padding: '% ' must not become '%'.
std::string_view PatternWithoutPadding(std::string_view pattern) {
  const std::string_view bare = model::WithoutPadding(pattern);
  return bare.ends_with('%') || bare.ends_with('\\') ? pattern : bare;
}

Result<NodePtr> Like(const Nodes& arguments) {
  ARROW_RETURN_NOT_OK(CheckEscape(arguments));
  return Map(arrow::boolean(), arguments, [](Views in, int64_t row, CellWriter& out) {
    out.Boolean(MatchesLike(model::WithoutPadding(in[0].Text(row)),
                            PatternWithoutPadding(in[1].Text(row))));
  });
}

Result<NodePtr> Search(NodePtr text, const std::string& regex, bool ignore_case) {
  const auto options = std::make_shared<arrow::compute::MatchSubstringOptions>(regex, ignore_case);
  const Status status = CallArrow("match_substring_regex", {Datum("")}, options.get()).status();
  if (!status.ok()) return InvalidArgument("{}", Printable(status.message()));
  return ApplyArrow(arrow::boolean(), "match_substring_regex", {std::move(text)}, options);
}

Result<NodePtr> LikeIgnoringCase(const Nodes& arguments) {
  ARROW_RETURN_NOT_OK(CheckEscape(arguments));
  if (arguments[1]->is_null()) return NullConstant(arrow::boolean());
  ARROW_ASSIGN_OR_RAISE(const std::string written, ConstantText(arguments[1], "the pattern"));
  const std::string_view pattern = PatternWithoutPadding(written);
  std::string regex = "(?s)^";
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%' || pattern[i] == '_') {
      regex += pattern[i] == '%' ? ".*" : ".";
      continue;
    }
    if (pattern[i] == '\\' && i + 1 < pattern.size()) ++i;
    const std::string_view byte(&pattern[i], 1);
    regex += IsAsciiByte(byte[0]) ? fmt::format("\\x{:02x}", int{byte[0]}) : byte;
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr text, WithoutPadding(arguments[0]));
  return Search(std::move(text), regex + "$", true);
}

/// Arrow's regular expressions (RE2) and Lance's agree, except where this refuses.
Result<NodePtr> RegexLike(const Nodes& arguments) {
  if (arguments[1]->is_null()) return NullConstant(arrow::boolean());
  ARROW_ASSIGN_OR_RAISE(std::string regex, ConstantText(arguments[1], "the pattern"));
  bool has_unicode_class = false;
  bool in_brackets = false;
  for (size_t i = 0; i < regex.size(); ++i) {
    const std::string_view rest = std::string_view(regex).substr(i);
    bool differs = false;
    if (rest[0] == '\\' && rest.size() > 1) {
      has_unicode_class |= std::string_view("dDwWsSbB").find(rest[1]) != kNowhere;
      differs = rest[1] == '<' || rest[1] == '>' || rest.starts_with("\\b{");
      ++i;
    } else if (in_brackets && rest.starts_with("[:") && rest.find(":]") != kNowhere) {
      i += rest.find(":]") + 1;
    } else if (in_brackets) {
      differs = rest[0] == '[' || rest.starts_with("&&") || rest.starts_with("--") ||
                rest.starts_with("~~");
      in_brackets = rest[0] != ']';
    } else if (rest[0] == '[') {
      in_brackets = true;
      i += rest.starts_with("[^]") ? 2 : rest.starts_with("[]") ? 1 : 0;
    }
    if (differs) {
      return InvalidArgument("'{}' is not supported in a regular expression",
                             Printable(Characters(rest, 0, 2)));
    }
  }
  if (arguments.size() > 2) {
    ARROW_ASSIGN_OR_RAISE(const std::string flags, ConstantText(arguments[2], "the flags"));
    if (flags.find_first_not_of("ims") != kNowhere) {
      return InvalidArgument("the flags of a regular expression are i, m and s");
    }
    if (!flags.empty()) regex = fmt::format("(?{}){}", flags, regex);
  }
  NodePtr text = arguments[0];
  if (has_unicode_class) {
    const auto require_ascii = [](Views in, int64_t row, CellWriter& out) {
      if (IsAscii(in[0].Text(row))) return out.Copy(in[0], row);
      out.Refuse(fmt::format(R"(\d, \w, \s and \b need ASCII text, not '{}'; use such as [0-9])",
                             Printable(in[0].Text(row))));
    };
    ARROW_ASSIGN_OR_RAISE(text, Map(arrow::utf8(), {text}, require_ascii, {.fallible = true}));
  }
  return Search(std::move(text), regex, false);
}

/// Arrow maps one character to one. Lance follows Unicode's special rules, of which this applies
/// the two for Latin script and refuses the others.
Result<NodePtr> ChangeCase(const Nodes& arguments, bool upper) {
  const auto prepare = [upper](Views in, int64_t row, CellWriter& out) {
    constexpr std::pair<std::string_view, std::string_view> kSpecialInUpper[] = {
        {"\u0149", "\u0149"}, {"\u01f0", "\u01f0"}, {"\u0390", "\u0390"}, {"\u03b0", "\u03b0"},
        {"\u0587", "\u0587"}, {"\u1e96", "\u1e9a"}, {"\u1f50", "\u1ffc"}, {"\ufb00", "\ufb17"}};
    const std::string_view text = in[0].Text(row);
    for (size_t i = IsAscii(text) ? text.size() : 0; i < text.size(); i = NextCharacter(text, i)) {
      const std::string_view character = text.substr(i, NextCharacter(text, i) - i);
      const auto holds = [&](auto span) {
        return character >= span.first && character <= span.second;
      };
      if (upper ? std::ranges::any_of(kSpecialInUpper, holds) : character == "Σ") {
        return out.Refuse(fmt::format("cannot change the case of '{}'; use ILIKE", character));
      }
    }
    out.Text(upper ? ReplaceAll(text, "ß", "SS") : ReplaceAll(text, "İ", "i\u0307"));
  };
  ARROW_ASSIGN_OR_RAISE(NodePtr text, Map(arrow::utf8(), arguments, prepare, {.fallible = true}));
  return ApplyArrow(arrow::utf8(), upper ? "utf8_upper" : "utf8_lower", {std::move(text)});
}

Result<NodePtr> Trim(const Nodes& arguments, bool front, bool back) {
  return Map(arrow::utf8(), arguments, [front, back](Views in, int64_t row, CellWriter& out) {
    const std::string_view text = in[0].Text(row);
    const std::string_view blanks = in.size() > 1 ? in[1].Text(row) : " ";
    size_t begin = front ? text.size() : 0;
    size_t end = back ? 0 : text.size();
    for (size_t i = 0; i < text.size(); i = NextCharacter(text, i)) {
      if (blanks.find(text.substr(i, NextCharacter(text, i) - i)) != kNowhere) continue;
      begin = std::min(begin, i);
      end = std::max(end, NextCharacter(text, i));
    }
    out.Text(text.substr(begin, std::max(begin, end) - begin));
  });
}

Result<NodePtr> Substring(const Nodes& arguments) {
  const auto cut = [](Views in, int64_t row, CellWriter& out) {
    const std::string_view text = in[0].Text(row);
    const Int128 begin = in[1].Integer(row) - 1;
    if (in.size() == 2) return out.Text(Characters(text, begin, text.size()));
    if (in[2].Integer(row) < 0) return out.Refuse("the length of a substring cannot be negative");
    out.Text(Characters(text, begin, begin + in[2].Integer(row)));
  };
  return Map(arrow::utf8(), arguments, cut, {.fallible = arguments.size() > 2});
}

void Left(Views in, int64_t row, CellWriter& out) {
  const std::string_view text = in[0].Text(row);
  const Int128 count = in[1].Integer(row);
  out.Text(Characters(text, 0, count < 0 ? CountCharacters(text) + count : count));
}

void Right(Views in, int64_t row, CellWriter& out) {
  const std::string_view text = in[0].Text(row);
  const Int128 count = in[1].Integer(row);
  out.Text(Characters(text, count < 0 ? -count : CountCharacters(text) - count, text.size()));
}

void SplitPart(Views in, int64_t row, CellWriter& out) {
  std::string_view text = in[0].Text(row);
  const std::string_view separator = in[1].Text(row);
  const Int128 position = in[2].Integer(row);
  if (position == 0) return out.Refuse("split_part counts from 1, or back from -1");
  for (Int128 left = position < 0 ? -position : position;; --left) {
    const size_t at = separator.empty() ? kNowhere
                      : position > 0    ? text.find(separator)
                                        : text.rfind(separator);
    if (at == kNowhere) return out.Text(left == 1 ? text : "");
    const std::string_view before = text.substr(0, at);
    const std::string_view after = text.substr(at + separator.size());
    if (left == 1) return out.Text(position > 0 ? before : after);
    text = position > 0 ? after : before;
  }
}

void TextPosition(Views in, int64_t row, CellWriter& out) {
  const std::string_view text = in[0].Text(row);
  const size_t at = text.find(in[1].Text(row));
  out.Integer(at == kNowhere ? 0 : CountCharacters(text.substr(0, at)) + 1);
}

void TextLength(Views in, int64_t row, CellWriter& out) {
  out.Integer(CountCharacters(in[0].Text(row)));
}

void ByteLength(Views in, int64_t row, CellWriter& out) { out.Integer(in[0].Text(row).size()); }

void Contains(Views in, int64_t row, CellWriter& out) {
  out.Boolean(in[0].Text(row).find(in[1].Text(row)) != kNowhere);
}

void StartsWith(Views in, int64_t row, CellWriter& out) {
  out.Boolean(in[0].Text(row).starts_with(in[1].Text(row)));
}

void EndsWith(Views in, int64_t row, CellWriter& out) {
  out.Boolean(in[0].Text(row).ends_with(in[1].Text(row)));
}

void Replace(Views in, int64_t row, CellWriter& out) {
  const std::string text =
      ReplaceAll(in[0].Text(row), in[1].Text(row), in[2].Text(row), kMaxBuiltTextBytes);
  if (out.AdmitsText(text.size())) out.Text(text);
}

/// Joins all arguments but the first, which is the separator.
Result<NodePtr> JoinTexts(Nodes arguments, bool skip_nulls) {
  for (NodePtr& argument : arguments) {
    ARROW_ASSIGN_OR_RAISE(argument, Cast(argument, arrow::utf8()));
  }
  const auto join = [](Views in, int64_t row, CellWriter& out) {
    if (in[0].IsNull(row)) return out.Null();
    std::string joined;
    std::string_view separator;
    for (size_t i = 1; i < in.size(); ++i) {
      if (in[i].IsNull(row)) continue;
      joined.append(std::exchange(separator, in[0].Text(row))).append(in[i].Text(row));
      if (!out.AdmitsText(joined.size())) return;
    }
    out.Text(joined);
  };
  return Map(arrow::utf8(), std::move(arguments), join, {.sees_nulls = skip_nulls});
}

Result<NodePtr> Concatenate(Nodes arguments, bool skip_nulls) {
  arguments.insert(arguments.begin(), Constant(Datum("").scalar()));
  return JoinTexts(std::move(arguments), skip_nulls);
}

Result<NodePtr> ConcatenateOperator(const Nodes& arguments) {
  if (std::ranges::count(arguments, Family::kBoolean, &Node::family) == 2) {
    return InvalidArgument("|| joins text; to join conditions, use OR");
  }
  return Concatenate(arguments, false);
}

constexpr Function kTextFunctions[] = {
    {"like", "ttT", Like},
    {"ilike", "ttT", LikeIgnoringCase},
    {"regexp_like", "ttT", RegexLike},
    {"||", "aa", ConcatenateOperator},
    {"concat", "a*", [](const Nodes& a) { return Concatenate(a, true); }},
    {"concat_ws", "ta*", [](const Nodes& a) { return JoinTexts(a, true); }},
    {"lower", "t", [](const Nodes& a) { return ChangeCase(a, false); }},
    {"upper", "t", [](const Nodes& a) { return ChangeCase(a, true); }},
    {"trim btrim", "tT", [](const Nodes& a) { return Trim(a, true, true); }},
    {"ltrim", "tT", [](const Nodes& a) { return Trim(a, true, false); }},
    {"rtrim", "tT", [](const Nodes& a) { return Trim(a, false, true); }},
    {"substr substring", "tiI", Substring},
    {"left", "ti", [](const Nodes& a) { return Map(arrow::utf8(), a, Left); }},
    {"right", "ti", [](const Nodes& a) { return Map(arrow::utf8(), a, Right); }},
    {"split_part", "tti",
     [](const Nodes& a) { return Map(arrow::utf8(), a, SplitPart, {.fallible = true}); }},
    {"replace", "ttt", [](const Nodes& a) { return Map(arrow::utf8(), a, Replace); }},
    {"strpos instr", "tt", [](const Nodes& a) { return Map(arrow::int32(), a, TextPosition); }},
    {"length char_length character_length", "t",
     [](const Nodes& a) { return Map(arrow::int32(), a, TextLength); }},
    {"octet_length", "t", [](const Nodes& a) { return Map(arrow::int32(), a, ByteLength); }},
    {"contains", "tt", [](const Nodes& a) { return Map(arrow::boolean(), a, Contains); }},
    {"starts_with", "tt", [](const Nodes& a) { return Map(arrow::boolean(), a, StartsWith); }},
    {"ends_with", "tt", [](const Nodes& a) { return Map(arrow::boolean(), a, EndsWith); }},
};

}  // namespace

std::span<const Function> TextFunctions() { return kTextFunctions; }

}  // namespace lance_nd::sql
