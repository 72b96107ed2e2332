#include "cli/invocation.h"

#include <fmt/ranges.h>

#include "base/wording.h"

namespace lance_nd::cli {

Result<Table> Invocation::OpenAt(const std::optional<std::string>& version) const {
  return version ? Table::Open(table, *version, storage) : Table::Open(table, storage);
}

Status Invocation::Answer(const std::string& document, std::string_view line) const {
  if (json) {
    console.Print(document + "\n");
    console.Log(Level::kDebug, line);
  } else {
    console.Report(line);
  }
  return Status::OK();
}

void Invocation::Add(std::string_view line) const {
  if (!json) console.Report(line);
}

std::string Invocation::Done(int64_t count, std::string_view noun, std::string_view done) const {
  return fmt::format("{} {}{}", Counted(count, noun), dry_run ? "would be " : "", done);
}

std::string Invocation::RuleMade(int64_t id) const {
  return fmt::format("; it {} for later files as rule {}", dry_run ? "would stand" : "stands", id);
}

std::string Invocation::VersionNow(uint64_t version, bool is_new) const {
  if (is_new && dry_run) return "dry run, nothing has changed";
  return fmt::format("{}version {}", is_new ? "" : "still ", version);
}

std::string Listed(std::vector<std::string> items) {
  if (items.size() > kListedAtMost) {
    items[kListedAtMost] =
        fmt::format("and {} more (--json lists all)", items.size() - kListedAtMost);
    items.resize(kListedAtMost + 1);
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

std::string Listed(const std::vector<uint64_t>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const uint64_t number : numbers) items.push_back(std::to_string(number));
  return Listed(std::move(items));
}

std::string Describe(const std::vector<Sibling>& siblings) {
  std::vector<std::string> fields;
  fields.reserve(siblings.size());
  for (const Sibling& sibling : siblings) fields.push_back(sibling.field);
  return "Stored apart, because the type differs between rows or could not be decoded: " +
         Listed(fields);
}

}  // namespace lance_nd::cli
