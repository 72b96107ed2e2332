#include "lance_nd/writer.h"

#include "bindings.h"
#include "calls.h"
#include "lance_nd/netcdf.h"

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

nb::tuple IngestFiles(const std::vector<nb::bytes>& files, const nb::bytes& uri,
                      const WriteOptions& write, int jobs, bool skip_errors,
                      const std::string& file_attribute) {
  std::vector<std::string> sources;
  sources.reserve(files.size());
  for (const nb::bytes& file : files) sources.push_back(FromBytes(file));
  nb::list warnings;
  std::vector<std::string> messages;
  IngestOptions options{write, jobs, skip_errors, file_attribute};
  options.on_warning = [&](const std::string& message) { messages.push_back(message); };
  const IngestResult result = Call([&, path = FromBytes(uri)](StopToken stop) {
    options.control.stop = std::move(stop);
    return Ingest(sources, path, options);
  });
  for (const std::string& message : messages) warnings.append(ToBytes(message));
  nb::list skipped;
  for (const SkippedFile& file : result.skipped) {
    skipped.append(nb::make_tuple(ToBytes(file.path), ToBytes(file.reason)));
  }
  return nb::make_tuple(result.version, result.files_written, skipped, ToList(result.siblings),
                        warnings);
}

}  // namespace

void BindWriter(nb::module_& module) {
  nb::enum_<WriteMode>(module, "WriteMode")
      .value("create", WriteMode::kCreate)
      .value("overwrite", WriteMode::kOverwrite)
      .value("append", WriteMode::kAppend);

  nb::class_<ColumnOptions>(module, "ColumnOptions")
      .def(nb::init<>())
      .def_rw("compression", &ColumnOptions::compression)
      .def_rw("compression_level", &ColumnOptions::compression_level)
      .def_rw("byte_stream_split", &ColumnOptions::byte_stream_split)
      .def_rw("rle_threshold", &ColumnOptions::rle_threshold)
      .def_rw("structural_encoding", &ColumnOptions::structural_encoding);

  nb::class_<WriteOptions>(module, "WriteOptions")
      .def("__init__",
           [](WriteOptions* self, WriteMode mode, const std::string& casting) {
             new (self) WriteOptions{.mode = mode, .casting = Check(ParseCasting(casting))};
           })
      .def_rw("stats", &WriteOptions::stats)
      .def_rw("group_variables", &WriteOptions::group_variables)
      .def_rw("group_memory_bytes", &WriteOptions::group_memory_bytes)
      .def_rw("raw", &WriteOptions::raw)
      .def_rw("column_defaults", &WriteOptions::column_defaults)
      .def_rw("column_options", &WriteOptions::column_options)
      .def_rw("target_fragment_bytes", &WriteOptions::target_fragment_bytes);

  nb::class_<RowSink>(module, "RowSink")
      .def(nb::init<const nb::bytes&, WriteOptions>())
      .def_prop_ro("is_raw", &RowSink::is_raw)
      .def("write", &RowSink::Write)
      .def("finish", &RowSink::Finish)
      .def("abort", &RowSink::Abort, nb::call_guard<nb::gil_scoped_release>());

  module.def("ingest", IngestFiles);
}

}  // namespace lance_nd::python
