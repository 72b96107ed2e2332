#include "table/line_file.h"

namespace lance_nd::table {

std::optional<Lines> ParseLines(std::string_view content) {
  Lines lines;
  for (size_t start = 0, end = 0; (end = content.find('\n', start)) != std::string_view::npos;
       start = end + 1) {
    lines.emplace_back(content.substr(start, end - start));
  }
  if (lines.empty()) return std::nullopt;
  lines.pop_back();
  if (JoinLines(lines) != content) return std::nullopt;
  return lines;
}

std::string JoinLines(const Lines& lines) {
  std::string content;
  for (const std::string& line : lines) content.append(line).append("\n");
  return content + fmt::format("{:016x}\n", Checksum(AsBytes(content)));
}

Result<Lines> ReadLines(store::Store& store, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(store, name));
  if (auto lines = ParseLines(AsText(content.span()))) return std::move(*lines);
  return Corrupt("{}/{} does not match its checksum; 'copy' writes it anew", store.uri(), name);
}

Status WriteLines(store::Store& store, const std::string& name, const Lines& lines) {
  const Result<Lines> before = ReadLines(store, name);
  if (!before.ok() || *before != lines)
    ARROW_RETURN_NOT_OK(store::OverwriteFile(store, name, AsBytes(JoinLines(lines))));
  return store.Flush(name.substr(0, name.rfind('/')));
}

}  // namespace lance_nd::table
