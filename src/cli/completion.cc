#include "cli/completion.h"

#include "cli/commands/commands.h"

namespace lance_nd::cli {
namespace {

// The words of the line are only ever passed on, in quotes, so that nothing in them is run.
constexpr const char* kBash = R"sh(_lance_nd() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2")
} 2>/dev/null
complete -o default -F _lance_nd lance-nd
)sh";
constexpr const char* kZsh = R"sh(_lance_nd() {
  local -a found=(${(f)"$(lance-nd __complete "${(@)words[2,CURRENT-1]}" "$PREFIX")"})
  if (($#found)); then compadd -a found; else _files; fi
}
compdef _lance_nd lance-nd
)sh";
constexpr const char* kFish = R"sh(function __lance_nd
  set -l current (commandline -ct)
  lance-nd __complete (commandline -opc)[2..] "$current"
end
complete -c lance-nd -f -n '__lance_nd | string length -q' -a '(__lance_nd)'
)sh";

// CLI11 notes an argument's choices after its type, as in "NAME:{zstd,lz4}".
std::vector<std::string> ChoicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

std::vector<std::string> WordsAfter(const CLI::App& program, const std::vector<std::string>& words,
                                    bool wants_option) {
  const std::vector<std::string_view> commands = CommandNames();
  if (words.empty() && !wants_option) return {commands.begin(), commands.end()};
  if (std::ranges::count(words, "--") > 0) return {};
  const CLI::App* command = &program;
  if (!words.empty()) {
    if (std::ranges::count(commands, words.front()) == 0) return {};
    command = program.get_subcommand(words.front());
  }
  for (const CLI::Option* option : command->get_options()) {
    if (words.empty() || option->get_items_expected_max() == 0) continue;
    const bool is_first_argument = option->get_positional() && words.size() == 1 && !wants_option;
    if (is_first_argument || option->check_name(words.back())) return ChoicesOf(*option);
  }
  if (!wants_option) return {};
  std::vector<std::string> options;
  for (const std::string_view name : OptionNames(*command))
    options.push_back("--" + std::string(name));
  return options;
}

}  // namespace

Status RunCompletion(Arguments& args, Invocation& call) {
  const std::map<std::string, std::string> scripts = {
      {"bash", kBash}, {"zsh", kZsh}, {"fish", kFish}};
  std::string shell;
  args.Value("SHELL", "", shell, "bash, zsh or fish")->required()->check(CLI::IsMember(scripts));
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  call.console.Print(scripts.at(shell));
  return Status::OK();
}

void PrintCompletions(const CLI::App& program, std::vector<std::string> words) {
  const std::string start = std::move(words.back());
  words.pop_back();
  std::erase(words, "=");  // bash makes three words of "--casting=safe".
  for (const std::string& word : WordsAfter(program, words, start.starts_with('-'))) {
    if (word.starts_with(start)) std::cout << word << "\n";
  }
}

std::vector<std::string_view> CommandNames() {
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) names.push_back(command.name);
  return names;
}

std::vector<std::string_view> OptionNames(const CLI::App& command) {
  std::vector<std::string_view> names;
  for (const CLI::Option* option : command.get_options())
    names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  return names;
}

}  // namespace lance_nd::cli
