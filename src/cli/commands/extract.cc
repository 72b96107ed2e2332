// Cubes are put together by the Python package, so this command has that do the work.

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "cli/python_process.h"
#include "report/json.h"

namespace lance_nd::cli {
namespace {

constexpr PythonModule kExtractor{"lance_nd._table.extract_command", "the Python of extract",
                                  "extract needs a Python with lance_nd"};

/// The options that become keywords of `Table.extract`, as pairs of a name and a value.
class Keywords {
 public:
  explicit Keywords(Arguments& args) : args_(args) {}

  CLI::Option* Declare(const char* option, const char* keyword, const char* type,
                       const char* help) {
    return args_
        .Text(option, type, help, [=, this](const std::string& text) { Add(keyword, text); })
        ->trigger_on_parse(std::string_view(keyword) == "sel");
  }
  void Add(const std::string& keyword, const std::string& text) {
    words.insert(words.end(), {keyword, text});
  }

  std::vector<std::string> words;

 private:
  Arguments& args_;
};

std::string Summary(const report::Json& result, const std::string& path) {
  std::vector<std::string> sizes;
  for (const auto& [dim, size] : result["sizes"].items())
    sizes.push_back(fmt::format("{}: {}", dim, size.get<int64_t>()));
  return fmt::format("{} ({}) written to {}", Counted(std::ssize(result["variables"]), "variable"),
                     Listed(sizes), path);
}

}  // namespace

Status RunExtract(Arguments& args, Invocation& call) {
  Keywords keywords(args);
  std::vector<std::string> project;
  std::vector<std::string> dropped;
  std::vector<std::string> concat_dims;
  args.TableAtVersion();
  args.Value("OUT", "", call.destination, "The new NetCDF file")->required();
  keywords.Declare("--filter", "filter", "SQL", "Only rows for which this SQL is true");
  args.List("--project", project, "Only these variables, with their coordinates");
  args.List("--drop-variables", dropped, "All but these variables");
  keywords.Declare("--sel", "sel", "DIM=LOW..HIGH",
                   "Only this range of a dimension, with both ends; may be repeated");
  keywords.Declare("--group", "group", "PATH", "Take this group of the files");
  args.List("--concat-dim", concat_dims, "Put the files together along these dimensions");
  keywords.Declare("--join", "join", "HOW", "For coordinates that differ (default: exact)")
      ->check(CLI::IsMember({"exact", "override", "outer"}));
  keywords
      .Declare("--compat", "compat", "HOW", "For repeated values that differ (default: equals)")
      ->check(CLI::IsMember({"equals", "override"}));
  keywords.Declare("--tolerance", "tolerance", "DISTANCE",
                   "Take coordinates this close for equal, such as 0.001 or 1s");
  args.Flag("--pad", "Fill up shorter dimensions with missing values",
            [&] { keywords.Add("pad", ""); });
  ARROW_RETURN_NOT_OK(args.Parse());
  call.after_interruption = "no file was written";

  ARROW_ASSIGN_OR_RAISE(const Table table, call.Open());
  keywords.Add("table", call.table);
  keywords.Add("version", std::to_string(table.version()));
  keywords.Add("path", call.destination);
  for (const std::string& name : project) keywords.Add("project", name);
  for (const std::string& name : dropped) keywords.Add("drop_variables", name);
  for (const std::string& name : concat_dims) keywords.Add("concat_dim", name);
  for (const auto& [key, value] : call.storage)
    keywords.Add("storage", fmt::format("{}={}", key, value));
  PythonProcess python(kExtractor);
  ARROW_ASSIGN_OR_RAISE(const std::string answer, python.Start(keywords.words, call.stop));
  return call.Answer(answer, Summary(report::Json::parse(answer), call.destination));
}

}  // namespace lance_nd::cli
