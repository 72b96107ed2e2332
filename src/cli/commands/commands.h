#pragma once

#include "cli/arguments.h"

namespace lance_nd::cli {

/// Declares the command's arguments, calls `args.Parse()`, and only then does the work.
using Run = Status(Arguments& args, Invocation& call);

Run RunUpdate, RunRename, RunDrop, RunRules;

Run RunCreate, RunAppend, RunSync, RunInfo, RunCount, RunScan, RunQuery, RunExport, RunDelete,
    RunPurge, RunCompact, RunCleanup, RunVerify, RunCopy, RunAddStats, RunVersions, RunRestore,
    RunTag, RunDiff, RunCompletion, RunHelp, RunDescribe, RunExtract;

struct Command {
  std::string_view name;
  Run* run;
  const char* summary;
  const char* example;
};

inline constexpr Command kCommands[] = {
    {"create", RunCreate, "Make a table from NetCDF files", "argo/ argo.lance"},
    {"append", RunAppend, "Add NetCDF files to a table", "'incoming/**/*.nc' argo.lance"},
    {"sync", RunSync, "Make a table match files: add, replace and remove rows",
     "argo/ argo.lance --min-age 60"},
    {"info", RunInfo, "Show a table's size and shape, and what to run next", "argo.lance --at 3"},
    {"describe", RunDescribe, "Show a table's variables, period and area, and what is odd",
     "argo.lance --html argo.html"},
    {"count", RunCount, "Count rows", "argo.lance --filter \"TEMP IS NOT NULL\""},
    {"scan", RunScan, "List rows", "argo.lance --project TEMP,PRES --limit 3 --values"},
    {"query", RunQuery, "List or save matching points as a flat table",
     "argo.lance --select LATITUDE,PRES,TEMP --where \"TEMP > 25\" -o warm.parquet"},
    {"extract", RunExtract, "Save a box, a period and some variables of a cube as one NetCDF file",
     "sst.lance box.nc --project sst --sel time=2024-03..2024-05 --sel lat=-10..10"},
    {"export", RunExport, "Write rows back as NetCDF files",
     "argo.lance out/ --filter \"DOXY IS NOT NULL\""},
    {"verify", RunVerify, "Check every byte, and say what is damaged", "argo.lance"},
    {"delete", RunDelete, "Remove the rows for which a predicate is true",
     "argo.lance \"__global_attrs__.source_file LIKE '%13857%'\" --dry-run"},
    {"purge", RunPurge, "Remove rows for good, with every version that holds them",
     "argo.lance \"__global_attrs__.source_file LIKE '%13857%'\" --dry-run"},
    {"update", RunUpdate, "Set the values of variables, or attributes",
     "argo.lance --set \"TEMP = NULL\" --where \"TEMP_QC = '4'\" --dry-run"},
    {"rename", RunRename, "Rename a variable or an attribute, in later files too",
     "argo.lance DOXY oxygen --dry-run"},
    {"drop", RunDrop, "Remove variables or attributes, from later files too",
     "argo.lance PI_NAME __global_attrs__.history --dry-run"},
    {"rules", RunRules, "List the standing rules that each new file passes, or delete one",
     "argo.lance"},
    {"compact", RunCompact, "Merge small fragments, split large ones, drop deleted rows",
     "argo.lance --target-size 256MiB"},
    {"add-stats", RunAddStats, "Compute each row's minimum and maximum where they are missing",
     "argo.lance"},
    {"cleanup", RunCleanup, "Remove old versions and free their space",
     "argo.lance --older-than 7d"},
    {"versions", RunVersions, "List a table's versions, and what each did", "argo.lance"},
    {"restore", RunRestore, "Make an earlier version the latest again", "argo.lance 3"},
    {"tag", RunTag, "List tags, or name a version and keep it from cleanups",
     "argo.lance release-2026.1"},
    {"diff", RunDiff, "List the rows added, removed and changed between versions",
     "argo.lance release-2026.1"},
    {"copy", RunCopy, "Make or update a checked copy, as a backup or to publish",
     "argo.lance /backup/argo.lance"},
    {"completion", RunCompletion, "Print the script that sets up a shell's completion", "bash"},
    {"help", RunHelp, "Show a command's options and an example", "sync"}};

/// Runs the command that the words name. Returns its error, or else the exit code.
Result<int> RunCommandLine(const std::vector<std::string>& words, Invocation& call);

}  // namespace lance_nd::cli
