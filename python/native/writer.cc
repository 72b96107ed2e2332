#include "lance_nd/writer.h"

#include "base/quantities.h"
#include "bindings.h"
#include "calls.h"
#include "report/results.h"

namespace lance_nd::python {
namespace {

using arrow::StopToken;

class RowSink {
 public:
  RowSink(const nb::bytes& uri, WriteOptions options)
      : writer_(Call(stop_, [&, path = FromBytes(uri)](StopToken stop) {
          options.stop = std::move(stop);
          return Writer::Open(path, options);
        })) {}

  bool is_raw() const { return writer_.is_raw(); }

  void Write(const std::vector<Dataset>& rows) {
    Call(stop_, [&](const StopToken&) { return writer_.Write(rows); });
  }

  Table Finish() {
    return Call(stop_, [&](const StopToken&) { return writer_.Finish(); });
  }

  void Abort() { writer_.Abort(); }

 private:
  arrow::StopSource stop_;
  Writer writer_;
};

// Runs `Ingest` or `Sync`, and returns the result as JSON, and the warnings.
template <auto Load>
nb::tuple LoadFiles(const std::vector<nb::bytes>& files, const nb::bytes& uri, SyncOptions options,
                    const Runner& runner) {
  options.write.executor = ToExecutor(runner);
  std::vector<std::string> sources;
  sources.reserve(files.size());
  for (const nb::bytes& file : files) sources.push_back(FromBytes(file));
  std::vector<std::string> messages;
  options.on_warning = [&](const std::string& message) { messages.push_back(message); };
  const auto result = Call([&, path = FromBytes(uri)](StopToken stop) {
    options.control.stop = std::move(stop);
    return Load(sources, path, options);
  });
  nb::list warnings;
  for (const std::string& message : messages) warnings.append(ToBytes(message));
  return nb::make_tuple(report::AsJson(result), warnings);
}

}  // namespace

void BindWriter(nb::module_& module) {
  nb::class_<CommitNote>(module, "Note")
      .def("__init__", [](CommitNote* self, const nb::bytes& message, const nb::bytes& author) {
        new (self) CommitNote{FromBytes(message), FromBytes(author)};
      });

  nb::class_<ColumnOptions>(module, "ColumnOptions")
      .def(nb::init<>())
      .def_rw("compression", &ColumnOptions::compression)
      .def_rw("compression_level", &ColumnOptions::compression_level)
      .def_rw("byte_stream_split", &ColumnOptions::byte_stream_split)
      .def_rw("rle_threshold", &ColumnOptions::rle_threshold)
      .def_rw("structural_encoding", &ColumnOptions::structural_encoding);

  nb::class_<WriteOptions>(module, "WriteOptions")
      .def("__init__",
           [](WriteOptions* self, std::string_view mode, const std::string& casting) {
             new (self) WriteOptions{.casting = Check(ParseCasting(casting))};
             if (mode != "create")
               self->mode = mode == "append" ? WriteMode::kAppend : WriteMode::kOverwrite;
           })
      .def_rw("stats", &WriteOptions::stats)
      .def_rw("group_variables", &WriteOptions::group_variables)
      .def_rw("group_memory_bytes", &WriteOptions::group_memory_bytes)
      .def_rw("storage", &WriteOptions::storage)
      .def_rw("note", &WriteOptions::note)
      .def_rw("raw", &WriteOptions::raw)
      .def_rw("column_defaults", &WriteOptions::column_defaults)
      .def_rw("column_options", &WriteOptions::column_options)
      .def_rw("write_parallelism", &WriteOptions::write_parallelism)
      .def_rw("target_fragment_bytes", &WriteOptions::target_fragment_bytes);

  nb::class_<RowSink>(module, "RowSink")
      .def(nb::init<const nb::bytes&, WriteOptions>())
      .def_prop_ro("is_raw", &RowSink::is_raw)
      .def("write", &RowSink::Write)
      .def("finish", &RowSink::Finish)
      .def("abort", &RowSink::Abort, nb::call_guard<nb::gil_scoped_release>());

  nb::class_<SyncOptions>(module, "LoadOptions")
      .def(
          "__init__",
          [](SyncOptions* self, const WriteOptions& write, int jobs, const std::string& attribute) {
            new (self) SyncOptions{{.write = write, .jobs = jobs, .file_attribute = attribute}};
          })
      .def_ro("write", &SyncOptions::write)
      .def_rw("engine", &SyncOptions::engine)
      .def_rw("engine_options", &SyncOptions::engine_options)
      .def_rw("require", &SyncOptions::require)
      .def_rw("skip_errors", &SyncOptions::skip_errors)
      .def_prop_rw(
          "min_age_ns", [](const SyncOptions& self) { return self.min_age.count(); },
          [](SyncOptions& self, int64_t age) { self.min_age = std::chrono::nanoseconds(age); })
      .def_rw("memory_limit", &SyncOptions::memory_limit)
      .def_rw("split_bytes", &SyncOptions::split_bytes)
      .def_rw("commit_every", &SyncOptions::commit_every)
      .def_rw("force_removal", &SyncOptions::force_removal)
      .def_rw("bring_back", &SyncOptions::bring_back)
      .def_rw("compact", &SyncOptions::compact)
      .def_rw("keep_missing", &SyncOptions::keep_missing)
      .def_rw("bring_back_purged", &SyncOptions::bring_back_purged)
      .def("exclude", [](SyncOptions& self,
                         const nb::bytes& glob) { self.exclude.push_back(FromBytes(glob)); })
      .def_rw("dry_run", &IngestOptions::dry_run);

  module.def("parse_age", [](const std::string& text) { return Check(ParseAge(text)).count(); });
  module.def("use_python", [](const nb::bytes& program) { UsePython(FromBytes(program)); });
  module.def("ingest", LoadFiles<Ingest>);
  module.def("sync", LoadFiles<Sync>);
}

}  // namespace lance_nd::python
