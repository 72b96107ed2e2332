#pragma once

#include <CLI/CLI.hpp>

/// A shell asks the program itself at each Tab, so what it offers is what the parser takes.
namespace lance_nd::cli {

/// As the first word, it asks for the completions of the others.
inline constexpr std::string_view kCompleteRequest = "__complete";

/// Prints what the last of the words may become. If there is nothing, a shell offers file names.
void PrintCompletions(const CLI::App& program, std::vector<std::string> words);

std::vector<std::string_view> CommandNames();
/// The long ones, without their dashes.
std::vector<std::string_view> OptionNames(const CLI::App& command);

}  // namespace lance_nd::cli
