#include <chrono>
#include <future>

#include "bindings.h"
#include "calls.h"
#include "report/results.h"

// A native table never changes. A change returns the new handle, so threads can share the old one.
// Results cross as the JSON that the command line prints.
namespace lance_nd::python {
namespace {

using arrow::StopToken;
using report::AsJson;
using Changed = std::pair<Table, std::string>;

Changed DeleteRows(Table table, const std::string& predicate, bool dry_run, bool list_source_files,
                   const CommitNote& note, bool standing) {
  const DeleteResult result = Call([&](const StopToken& stop) {
    return Delete(table, predicate, {{stop}, dry_run, list_source_files, note, standing});
  });
  return {table, AsJson(result)};
}

Changed CompactTable(Table table, std::optional<int64_t> target_fragment_bytes,
                     std::optional<double> deleted_fraction, std::optional<double> small_fraction,
                     std::optional<double> large_factor, bool cluster,
                     std::optional<int64_t> memory_limit,
                     std::optional<std::vector<std::string>> sort_by,
                     std::vector<std::string> order_by, bool dry_run, const Runner& runner,
                     const CommitNote& note) {
  CompactOptions options{.cluster = cluster,
                         .sort_by = sort_by.value_or(std::vector<std::string>()),
                         .dry_run = dry_run,
                         .executor = ToExecutor(runner),
                         .order_by = std::move(order_by),
                         .note = note};
  options.forget_order = sort_by && sort_by->empty() && options.order_by.empty() && !cluster;
  options.memory_limit = memory_limit.value_or(options.memory_limit);
  options.target_fragment_bytes = target_fragment_bytes.value_or(options.target_fragment_bytes);
  options.deleted_fraction = deleted_fraction.value_or(options.deleted_fraction);
  options.small_fraction = small_fraction.value_or(options.small_fraction);
  options.large_factor = large_factor.value_or(options.large_factor);
  const CompactResult result = Call([&](StopToken stop) {
    options.control.stop = std::move(stop);
    return Compact(table, options);
  });
  return {table, AsJson(result)};
}

std::string CleanUp(const Table& table, std::optional<int64_t> older_than_ns,
                    std::optional<int64_t> keep, bool dry_run) {
  const std::chrono::nanoseconds age(older_than_ns.value_or(CleanupOptions::kDefaultAge.count()));
  return AsJson(Call([&](const StopToken& stop) {
    return CleanupOldVersions(table, {age, keep, {stop}, dry_run});
  }));
}

// The purge has a thread of its own, so that `confirm` runs in the caller's, where Ctrl+C can end a
// prompt. If `confirm` raises, the broken promise of an answer ends the purge.
Changed PurgeRows(Table table, const std::string& predicate, bool dry_run,
                  const std::optional<nb::handle>& confirm, const CommitNote& note) {
  arrow::StopSource stop;
  std::promise<std::optional<std::string>> question;
  bool has_asked = false;
  std::future<arrow::Result<PurgeResult>> purge;
  std::promise<bool> answer;
  PurgeOptions options{{stop.token()}, dry_run, {}, note};
  if (confirm) {
    options.confirm = [&, agrees = answer.get_future().share()](const PurgeResult& plan) {
      question.set_value(AsJson(plan));
      has_asked = true;
      return agrees.get();
    };
  }
  purge = std::async(std::launch::async, [&, options] {
    auto result = Purge(table, predicate, options);
    if (!has_asked) question.set_value(std::nullopt);
    return result;
  });
  const auto plan =
      Call(stop, [&](const auto&) { return arrow::Result(question.get_future().get()); });
  if (plan) answer.set_value(nb::cast<bool>((*confirm)(*plan)));
  const PurgeResult result = Call(stop, [&](const auto&) { return purge.get(); });
  return {table, AsJson(result)};
}

Changed RestoreVersion(Table table, nb::handle at, bool dry_run, const CommitNote& note) {
  const VersionRef wanted = ToVersionRef(at);
  const RestoreResult result =
      Call([&](const StopToken& stop) { return Restore(table, wanted, {{stop}, dry_run, note}); });
  return {table, AsJson(result)};
}

Changed VerifyTable(Table table, bool all_versions, bool drop_damaged, const Runner& runner,
                    bool dry_run, const CommitNote& note, const nb::bytes& copy,
                    const StorageOptions& copy_storage) {
  const Executor executor = ToExecutor(runner);
  const std::string repair_from = FromBytes(copy);
  const VerifyResult result = Call([&](const StopToken& stop) {
    return Verify(
        table,
        {all_versions, drop_damaged, {stop}, executor, dry_run, note, repair_from, copy_storage});
  });
  return {table, AsJson(result)};
}

std::string VerifyAt(const nb::bytes& uri, const StorageOptions& storage, bool all_versions,
                     bool drop_damaged, const Runner& runner, bool dry_run, const CommitNote& note,
                     const nb::bytes& copy, const StorageOptions& copy_storage) {
  const Executor executor = ToExecutor(runner);
  const std::string repair_from = FromBytes(copy);
  return AsJson(Call([&, path = FromBytes(uri)](const StopToken& stop) {
    return Verify(
        path,
        {all_versions, drop_damaged, {stop}, executor, dry_run, note, repair_from, copy_storage},
        storage);
  }));
}

std::string CopyTo(const Table& table, const nb::bytes& destination, std::optional<nb::handle> at,
                   const StorageOptions& storage, bool dry_run, const CommitNote& note) {
  CopyOptions options{.storage = storage, .dry_run = dry_run, .note = note};
  if (at) options.at = ToVersionRef(*at);
  return AsJson(Call([&, path = FromBytes(destination)](StopToken stop) {
    options.control.stop = std::move(stop);
    return Copy(table, path, options);
  }));
}

nb::list History(const Table& table) {
  nb::list history;
  for (const VersionInfo& info : Call([&](const StopToken&) { return Versions(table); })) {
    nb::dict entry;
    report::ForEachKey(info, Nanos(info.timestamp), [&](const char* key, const auto& value) {
      entry[nb::steal(PyUnicode_InternFromString(key))] = value;
    });
    history.append(entry);
  }
  return history;
}

std::pair<Table, Pin> TakePin(Table table, int64_t ttl_seconds, bool latest) {
  Pin pin = Call([&](const StopToken& stop) {
    const PinOptions options{std::chrono::seconds(ttl_seconds), stop};
    return latest ? Pin::TakeLatest(table, options) : Pin::Take(table, options);
  });
  return {table, std::move(pin)};
}

}  // namespace

void BindMaintenance(nb::module_& module, nb::class_<Table>& type) {
  nb::class_<Pin>(module, "Pin").def_prop_ro("problem", [](const Pin& pin) {
    return ToBytes(pin.status().message());
  });
  module.def("verify", VerifyAt);

  type.def("delete", DeleteRows)
      .def("compact", CompactTable)
      .def("cleanup", CleanUp)
      .def("purge", PurgeRows)
      .def("restore", RestoreVersion)
      .def("verify", VerifyTable)
      .def("copy", CopyTo)
      .def("history", History)
      .def("pin", TakePin)
      .def("widen",
           [](Table table, const std::string& variable, nb::handle to, const CommitNote& note) {
             const auto wider = ImportType(to);
             Call([&](const StopToken& stop) { return Widen(table, variable, wider, stop, note); });
             return table;
           })
      .def("add_stats",
           [](Table table, const CommitNote& note) {
             Call([&](const StopToken& stop) { return AddStats(table, stop, note); });
             return table;
           })
      .def("preview_add_stats",
           [](const Table& table) {
             return Call([&](const StopToken&) { return PreviewAddStats(table); });
           })
      .def("info",
           [](const Table& table, std::optional<int64_t> target) {
             return AsJson(table, Call([&](const StopToken&) {
                             return Info(table, target.value_or(kTablesFragmentBytes));
                           }));
           })
      .def("tags",
           [](const Table& table) {
             return AsJson(CallUnwatched([&](const StopToken&) { return TagDetails(table); }));
           })
      .def("create_tag",
           [](const Table& table, const std::string& name, bool dry_run, const CommitNote& note) {
             Call([&](const StopToken& stop) {
               return CreateTag(table, name, {stop}, {dry_run, note});
             });
           })
      .def("delete_tag",
           [](const Table& table, const std::string& name, bool dry_run) {
             CallUnwatched([&](const StopToken&) { return DeleteTag(table, name, {dry_run}); });
           })
      .def("diff", [](const Table& from, const Table& to, const std::string& key) {
        return AsJson(from, to,
                      Call([&](const StopToken& stop) { return Diff(from, to, {key, {stop}}); }));
      });
}

}  // namespace lance_nd::python
