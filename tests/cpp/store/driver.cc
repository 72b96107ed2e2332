// store_driver URI [KEY=VALUE...] runs one store's calls for the Python tests. It reads a command
// a line, with tabs between the words, and answers "ok" and JSON, or an error's kind and message.

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include "store/remote.h"

namespace lance_nd::store {
namespace {

using Words = std::vector<std::string>;

/// Byte i of a file that `fill` writes is i % 251.
Bytes Pattern(Range range) {
  Bytes bytes;
  uint8_t* data = bytes.Extend(range.size());
  for (int64_t i = range.begin; i < range.end; ++i) *data++ = i % 251;
  return bytes;
}

Status Write(Store& store, const std::string& name, ByteSpan content) {
  ARROW_ASSIGN_OR_RAISE(const auto file, store.Create(name));
  ARROW_RETURN_NOT_OK(file->Append(content));
  return file->Finish();
}

/// Takes a name, its size, and the bounds of ranges. Says whether they hold the pattern.
Result<std::string> CheckRanges(Store& store, const Words& words) {
  ARROW_ASSIGN_OR_RAISE(const auto file, store.Open(words[0], std::stoll(words[1])));
  std::vector<Range> ranges;
  for (size_t i = 2; i + 1 < words.size(); i += 2) {
    ranges.push_back({std::stoll(words[i]), std::stoll(words[i + 1])});
  }
  ARROW_ASSIGN_OR_RAISE(const auto parts, file->ReadMany(ranges));
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (AsText(parts[i].span()) != AsText(Pattern(ranges[i]).span())) return "false";
  }
  return "true";
}

Result<std::string> ToJson(const Status& status) {
  ARROW_RETURN_NOT_OK(status);
  return "null";
}

Result<std::string> ToJson(const Result<Words>& names) {
  ARROW_RETURN_NOT_OK(names);
  return fmt::format("{}", *names);
}

Result<std::string> ToJson(const Result<Bytes>& text) {
  ARROW_RETURN_NOT_OK(text);
  return fmt::format("\"{}\"", AsText(text->span()));
}

Result<std::string> Run(RemoteStore& store, const std::string& command, const Words& words) {
  const std::string name = words.empty() ? "" : words[0];
  if (command == "list") return ToJson(store.List(name));
  if (command == "first") return ToJson(store.ListFirst(name, std::stoul(words[1])));
  if (command == "read") return ToJson(ReadFile(store, name));
  if (command == "tail") return ToJson(store.ReadTail(name, std::stoll(words[1])));
  if (command == "check") return CheckRanges(store, words);
  if (command == "touch") return ToJson(store.Touch(name));
  if (command == "remove") return ToJson(store.Remove(words));
  if (command == "write") return ToJson(Write(store, name, AsBytes(words[1])));
  if (command == "fill") {
    return ToJson(Write(store, name, Pattern({0, std::stoll(words[1])}).span()));
  }
  if (command == "upload") {
    std::ostringstream content;
    content << std::ifstream(words[1]).rdbuf();
    return ToJson(Write(store, name, AsBytes(content.str())));
  }
  if (command == "put") {
    ARROW_ASSIGN_OR_RAISE(const bool created, store.PutIfAbsent(name, AsBytes(words[1])));
    return created ? "true" : "false";
  }
  if (command == "size") {
    ARROW_ASSIGN_OR_RAISE(const auto info, store.Stat(name));
    return info ? std::to_string(info->size) : "null";
  }
  if (command == "count_tree") {
    ARROW_ASSIGN_OR_RAISE(const auto files, store.ListTree(name));
    return std::to_string(files.size());
  }
  if (command == "in_child") {
    const pid_t child = fork();
    if (child == 0) {
      _exit(Run(store, name, {words.begin() + 1, words.end()}).ValueOr("") == "true" ? 0 : 1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0 ? "true" : "false";
  }
  return InvalidArgument("no command is called {}", command);
}

void Serve(const std::string& uri, const StorageOptions& options) {
  const auto store = OpenRemoteStore(uri, options);
  for (std::string line; std::getline(std::cin, line);) {
    const auto words = arrow::internal::SplitString(line, '\t');
    const auto answer =
        store.ok() ? Run(**store, std::string(words[0]), Words(words.begin() + 1, words.end()))
                   : store.status();
    if (answer.ok()) {
      std::cout << "ok\t" << *answer;
    } else {
      const Status& error = answer.status();
      std::cout << (IsNotFound(error) ? "NotFound" : KindName(KindOf(error))) << '\t'
                << error.message();
    }
    std::cout << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace lance_nd::store

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  lance_nd::StorageOptions options;
  for (int i = 2; i < argc; ++i) {
    const std::string option = argv[i];
    options[option.substr(0, option.find('='))] = option.substr(option.find('=') + 1);
  }
  lance_nd::store::Serve(argv[1], options);
}
