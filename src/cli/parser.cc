#include "cli/commands/commands.h"
#include "cli/completion.h"

namespace lance_nd::cli {
namespace {

constexpr int kUsageExitCode = 2;

// Shows each argument by its name alone, without CLI11's notes on counts, checks and exclusions.
class PlainHelp : public CLI::Formatter {
 public:
  // Newer releases of CLI11 refuse a space in the name itself.
  std::string make_option_name(const CLI::Option* option, bool is_positional) const override {
    const std::string name = CLI::Formatter::make_option_name(option, is_positional);
    return name == "FILES" ? "FILES... TABLE" : name;
  }

  std::string make_option_usage(const CLI::Option* option) const override {
    return make_option_name(option, true);
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    std::string type = option->get_items_expected_max() == 0 ? "" : option->get_type_name();
    type = type.substr(0, type.find(':'));
    return type.empty() ? type : " " + type;
  }
};

[[noreturn]] void RefuseCommand(const std::string& word) {
  throw CLI::ValidationError(
      fmt::format("there is no command '{}'{}", word, DidYouMean(word, CommandNames(), SqlText)));
}

[[noreturn]] void RefuseOption(const CLI::App& command, const std::string& word) {
  const std::string option = word.substr(0, word.find('='));  // Its value may be a secret.
  // The dashes would make all names look alike.
  const std::string name = option.substr(option.starts_with("--") ? 2 : 1);
  const auto with_dashes = [](std::string_view meant) { return fmt::format("'--{}'", meant); };
  throw CLI::ValidationError(fmt::format("there is no option '{}' here{}", option,
                                         DidYouMean(name, OptionNames(command), with_dashes)));
}

void RefuseExtras(const CLI::App& app) {
  for (const std::string& word : app.remaining()) {
    if (word == "--") continue;  // It only ends the options.
    if (word.starts_with('-')) RefuseOption(app, word);
    if (app.get_parent() == nullptr && app.get_subcommands().empty()) RefuseCommand(word);
    throw CLI::ValidationError("'" + word + "' is one argument too many; put quotes around SQL");
  }
  for (const CLI::App* chosen : app.get_subcommands()) RefuseExtras(*chosen);
}

void ParseWords(CLI::App& program, const std::vector<std::string>& words) {
  if (words.size() > 1 && words.front() == kCompleteRequest) {
    PrintCompletions(program, {words.begin() + 1, words.end()});
    throw CLI::Success();
  }
  try {
    program.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::RequiredError&) {
    RefuseExtras(program);  // What is missing may only be mistyped.
    throw;
  }
  RefuseExtras(program);
}

}  // namespace

Result<int> RunCommandLine(const std::vector<std::string>& words, Invocation& call) {
  CLI::App program("Keeps an archive of NetCDF files in one versioned Lance table.", "lance-nd");
  program.formatter(std::make_shared<PlainHelp>());
  program.set_version_flag("--version", "lance-nd " LANCE_ND_VERSION);
  program.require_subcommand(0, 1);
  program.allow_extras();  // CLI11 would list them backwards.
  program.footer("Run 'lance-nd help COMMAND' for a command's options and an example.");
  for (const Command& command : kCommands) {
    program.add_subcommand(std::string(command.name), command.summary)
        ->footer(fmt::format("Example:\n  lance-nd {} {}", command.name, command.example));
  }
  try {
    for (const std::string& word : words) {
      if (word == "--") break;  // CLI11 does not check the arguments of a command after it.
      const Command* command = std::ranges::find(kCommands, word, &Command::name);
      if (command == std::end(kCommands)) continue;
      Arguments args(*program.get_subcommand(word), call, [&] { ParseWords(program, words); });
      ARROW_RETURN_NOT_OK(command->run(args, call));
      return EXIT_SUCCESS;
    }
    ParseWords(program, words);
    std::cerr << program.help();
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return program.exit(error);
    const auto chosen = program.get_subcommands();
    std::cerr << "ERROR " << Escape(error.what()) << "\nRun 'lance-nd "
              << (chosen.empty() ? "" : chosen.front()->get_name() + " ") << "--help' for help.\n";
  }
  return kUsageExitCode;
}

Status RunHelp(Arguments& args, Invocation& call) {
  std::string name;
  args.Value("COMMAND", "", name, "Without one, list them all")->check(Offering(CommandNames()));
  args.OnlyPrints();
  ARROW_RETURN_NOT_OK(args.Parse());
  if (name.empty()) return RunCommandLine({"--help"}, call).status();
  if (std::ranges::count(CommandNames(), name) == 0) RefuseCommand(name);
  return RunCommandLine({name, "--help"}, call).status();
}

}  // namespace lance_nd::cli
