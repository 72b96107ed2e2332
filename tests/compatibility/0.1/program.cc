// Uses the C++ API of release 0.1.

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/compute/expression.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <lance_nd/lance_nd.h>

#define EXPECT(...) \
  if (!(__VA_ARGS__)) return arrow::Status::Invalid("line ", __LINE__, ": " #__VA_ARGS__)

namespace {

using namespace lance_nd;
using namespace std::chrono_literals;
using arrow::Status;
using Names = std::vector<std::string>;
using Numbers = std::vector<uint64_t>;

template <typename T>
T Must(arrow::Result<T> result) {
  return std::move(result).ValueOrDie();
}

Dataset Profile(int64_t id) {
  arrow::FloatBuilder builder;
  if (!builder.AppendValues({10.0F + id, 5, 4}).ok()) std::abort();
  const Variable temp{
      .name = "TEMP",
      .dims = {"level"},
      .shape = {3},
      .values = Must(builder.Finish()),
      .attrs = {{.name = "units", .value = std::make_shared<arrow::StringScalar>("degC")}},
      .raw = false};
  return {.attrs = {{"id", std::make_shared<arrow::Int64Scalar>(id)}},
          .variables = {temp},
          .encoding = ""};
}

Status WriteRows() {
  const ColumnOptions column{.compression = "zstd",
                             .compression_level = 3,
                             .byte_stream_split = "auto",
                             .rle_threshold = 0.5,
                             .structural_encoding = "miniblock"};
  Writer writer = Must(Writer::Open("t", {.mode = WriteMode::kCreate,
                                          .casting = Casting::kNo,
                                          .stats = false,
                                          .raw = false,
                                          .column_defaults = {.compression = "lz4"},
                                          .column_options = {{"TEMP", column}},
                                          .target_fragment_bytes = kDefaultFragmentBytes,
                                          .group_variables = false,
                                          .group_memory_bytes = 1 << 26,
                                          .storage = StorageOptions{},
                                          .executor = {},
                                          .stop = {}}));
  ARROW_RETURN_NOT_OK(writer.Write(std::vector{Profile(0), Profile(1), Profile(2)}));
  EXPECT(!writer.failed() && !writer.is_raw());
  Table table = Must(writer.Finish());
  Must(Writer::Open("t", {.mode = WriteMode::kOverwrite})).Abort();
  writer = Must(Writer::Open(table, {.mode = WriteMode::kAppend, .casting = Casting::kSafe}));
  ARROW_RETURN_NOT_OK(writer.Write(Profile(3)));
  ARROW_RETURN_NOT_OK(writer.Finish());
  ARROW_RETURN_NOT_OK(table.Refresh());
  ARROW_RETURN_NOT_OK(Widen(table, "TEMP", arrow::float64()));
  ARROW_RETURN_NOT_OK(AddStats(table));
  EXPECT(table.uri() == "t" && table.version() == 4 && table.num_rows() == 4);
  EXPECT(table.num_fragments() == 2 && table.has_stats() && !table.is_raw());
  EXPECT(table.variables() == Names{"TEMP"} && Must(table.schema())->GetFieldByName("TEMP"));
  EXPECT(Must(ParseCasting("same_kind")) == Casting::kSameKind);
  EXPECT(Must(ParseCasting("promote")) == Casting::kPromote);
  EXPECT(Must(ParseCasting("auto")) == Casting::kAuto);
  return Status::OK();
}

Status ReadRows() {
  const Table table = Must(Table::Open("t", StorageOptions{{"region", "eu-west-1"}}));
  EXPECT(Must(CountRows(
             table, {.filter = "nd_max(TEMP) > 11", .prune = "TEMP.values > 11", .stop = {}})) ==
         2);
  Scanner scanner = Must(Scanner::Open(table, {.filter = "__global_attrs__.id > 0",
                                               .prune = "",
                                               .project = Names{"TEMP"},
                                               .limit = 1,
                                               .values = true,
                                               .batch_size = 16,
                                               .batch_size_bytes = 1 << 20,
                                               .stop = {}}));
  const std::optional<Dataset> row = Must(scanner.Next());
  EXPECT(row && Find(row->attrs, "id")->value->ToString() == "1");
  EXPECT(Find(row->variables, "TEMP")->shape == std::vector<int64_t>{3});
  const std::vector<RowAddress> addresses = {scanner.address()};
  EXPECT(addresses[0].fragment == 0 && addresses[0].row == 1 && !Must(scanner.Next()));

  const std::vector<Slice> top = {{.start = 0, .count = 1, .step = 1}};
  const arrow::ArrayVector parts = Must(ReadSlices(table, addresses, "TEMP", top));
  EXPECT(static_cast<const arrow::DoubleArray&>(*parts.at(0)).Value(0) == 11);
  const Stack stack = Must(Stack::Open(table, "TEMP"));
  EXPECT(stack.rows() == 4 && stack.is_uniform() && stack.shapes().size() == 1 &&
         !stack.samples().empty());
  std::vector<double> surface(4);
  EXPECT(
      Must(stack.ReadInto(top, {reinterpret_cast<uint8_t*>(surface.data()), 4 * sizeof(double)})));
  EXPECT(surface == std::vector<double>{10, 11, 12, 13});

  const auto points = Must(Query(table, {.select = {"id", "TEMP"},
                                         .where = "TEMP > 4",
                                         .filter = "__global_attrs__.id < 3",
                                         .prune = "",
                                         .stop = {}}));
  EXPECT(Must(SavePoints(*points, "points.parquet")) == 6);
  return Status::OK();
}

Status TellErrorsApart() {
  EXPECT(KindOf(Table::Open("missing").status()) == ErrorKind::kTableNotFound);
  EXPECT(KindOf(Writer::Open("t").status()) == ErrorKind::kTableExists);
  EXPECT(KindOf(Table::Open("t", 99).status()) == ErrorKind::kVersionNotFound);
  EXPECT(KindOf(ParseCasting("never").status()) == ErrorKind::kInvalidArgument);
  EXPECT(KindOf(Status::OK()) == ErrorKind::kOther);
  EXPECT(KindName(ErrorKind::kInvalidTable) == "InvalidTable");
  EXPECT(KindName(ErrorKind::kSchemaMismatch) == "SchemaMismatch");
  EXPECT(KindName(ErrorKind::kCommitConflict) == "CommitConflict");
  EXPECT(KindName(ErrorKind::kCommitUnknown) == "CommitUnknown");
  EXPECT(KindOf(MakeError(ErrorKind::kCorrupt, "a message")) == ErrorKind::kCorrupt);
  return Status::OK();
}

Status LoadFiles() {
  const ExportResult exported = Must(Export(Must(Table::Open("t")), "in",
                                            {.filter = "",
                                             .project = std::nullopt,
                                             .jobs = 1,
                                             .control = {},
                                             .storage = {},
                                             .executor = {}}));
  const Names files = Must(FindNetCdfFiles({"in"}));
  EXPECT(exported.files_written == 4 && files.size() == 4);

  int calls = 0;
  int64_t files_done = 0;
  const IngestResult ingested = Must(Ingest(
      {files[0], files[1], "points.parquet"}, "f",
      {.write = {.casting = Casting::kAuto, .stats = true},
       .jobs = 1,
       .skip_errors = true,
       .file_attribute = "source_file",
       .control = {.stop = {}, .progress = [&](int64_t done, int64_t) { files_done = done; }},
       .on_file = [&](const std::string&, const Status&) { ++calls; },
       .on_warning = [](const std::string&) {}}));
  EXPECT(ingested.version == 1 && ingested.files_written == 2 && ingested.siblings.empty());
  const SkippedFile& skipped = ingested.skipped.at(0);
  EXPECT(skipped.file == "points.parquet" && !skipped.reason.empty() && calls == 3 &&
         files_done > 0);

  SyncOptions options{.min_age = 0s,
                      .commit_every = 0,
                      .force_removal = false,
                      .bring_back = false,
                      .compact = false,
                      .dry_run = false};
  options.jobs = 1;
  const SyncResult synced = Must(Sync({"in"}, "f", options));
  EXPECT(synced.version == 2 && synced.added == Names{files[2], files[3]} && synced.unchanged == 2);
  EXPECT(synced.changed.empty() && synced.deleted.empty() && synced.failed.empty());
  EXPECT(synced.withheld == 0 && synced.waiting == 0 && synced.fragments_compacted == 0);
  return Status::OK();
}

Status Maintain() {
  namespace cp = arrow::compute;
  Table table = Must(Table::Open("f"));
  const DeleteResult plan =
      Must(Delete(table, "__global_attrs__.id = 1",
                  {.control = {}, .dry_run = true, .list_source_files = true}));
  EXPECT(plan.version == 3 && plan.rows_deleted == 1 && plan.source_files.size() == 1);
  const auto is_second = cp::equal(cp::field_ref({"__global_attrs__", "id"}), cp::literal(1));
  EXPECT(Must(Delete(table, is_second)).rows_deleted == 1);

  const TableInfo info = Must(Info(table, 1 << 20));
  EXPECT(info.version == 3 && info.rows == 3 && info.variables == Names{"TEMP"});
  EXPECT(info.bytes > info.deleted_bytes && info.reclaimable_bytes > 0 && info.siblings.empty());
  const FragmentInfo& first = info.fragments.at(0);
  EXPECT(first.id == 0 && first.rows == 1 && first.deleted_rows == 1 && first.bytes > 0 &&
         first.needs_compaction);
  const Advice& advice = info.advice.at(0);
  EXPECT(advice.command.starts_with("lance-nd compact") && !advice.reason.empty());

  const Executor executor{.run = [](const std::string& task,
                                    const arrow::StopToken& stop) -> arrow::Result<std::string> {
                            return RunTask(task, "f", {}, stop);
                          },
                          .slots = 1};
  const CompactResult compacted = Must(Compact(table, {.target_fragment_bytes = 1 << 20,
                                                       .small_fraction = 0.5,
                                                       .large_factor = 2,
                                                       .deleted_fraction = 0.1,
                                                       .cluster = false,
                                                       .sort_by = {"id"},
                                                       .memory_limit = 1 << 30,
                                                       .control = {},
                                                       .dry_run = false,
                                                       .executor = executor}));
  EXPECT(compacted.version == 4 && compacted.fragments_removed == 2 &&
         compacted.fragments_added == 1);
  EXPECT(compacted.files_removed == 3 && compacted.files_added == 1 &&
         compacted.replaced == Numbers{0, 1});
  EXPECT(Must(Compact(table, CompactOptions{})).fragments_removed == 0);

  const VerifyResult checked = Must(
      Verify(table, {.all_versions = true, .drop_damaged = false, .control = {}, .executor = {}}));
  EXPECT(checked.ok() && checked.version == 4 && checked.newest_sound_version == 4U);
  EXPECT(checked.files_checked > 0 && checked.bytes_checked > 0 &&
         checked.files_without_checksums == 0);
  return Status::OK();
}

Status GoBack() {
  Table table = Must(Table::Open("f"));
  const Table first = Must(Checkout(table, 1));
  EXPECT(first.is_checked_out() && FormatTime(first.timestamp()).ends_with("Z"));
  ARROW_RETURN_NOT_OK(CreateTag(first, "first"));
  EXPECT(Must(Tags(table)).at("first") == 1);
  const TimePoint time = first.timestamp();
  for (const VersionRef& at :
       {VersionRef(first.version()), VersionRef("first"), VersionRef(time)}) {
    EXPECT(Must(Table::Open("f", at)).num_rows() == 2);
  }
  const DiffResult diff = Must(Diff(first, table, {.key = "id", .control = {}}));
  const RowKey& removed = diff.removed.at(0);
  EXPECT(diff.added.size() == 2 && removed->ToString() == "1" && diff.changed.empty());

  const RestoreResult restored = Must(Restore(table, 2, {.control = {}, .dry_run = false}));
  EXPECT(restored.version == 5 && restored.restored_version == 2 && restored.rows == 4);
  const VersionInfo last = Must(Versions(table)).back();
  EXPECT(last.version == 5 && last.timestamp > time && last.operation == "restore" &&
         last.rows == 4);
  EXPECT(last.rows_added == 1 && last.rows_removed == 0 && last.restored_version == 2 &&
         last.tags.empty());
  {
    const Pin pin = Must(Pin::Take(Must(Checkout(table, 2)), {.ttl = 60s, .stop = {}}));
    ARROW_RETURN_NOT_OK(pin.status());
    ARROW_RETURN_NOT_OK(Must(Pin::TakeLatest(table)).status());
    EXPECT(Must(CleanupOldVersions(table, std::chrono::days{7})).old_versions == 0);
    EXPECT(Must(CleanupOldVersions(table, {.keep = 2, .dry_run = true})).old_versions == 1);
    const CleanupResult cleaned =
        Must(CleanupOldVersions(table, {.older_than = 0s, .control = {}}));
    EXPECT(cleaned.old_versions == 2 && cleaned.bytes_removed > 0 &&
           cleaned.held_versions == Numbers{1, 2});
  }
  ARROW_RETURN_NOT_OK(DeleteTag(table, "first"));
  const PurgeResult purged =
      Must(Purge(table, "__global_attrs__.id = 0",
                 {.control = {}, .dry_run = false, .confirm = [](const PurgeResult& plan) {
                    return plan.rows_deleted == 1;
                  }}));
  EXPECT(purged.version == 6 && purged.old_versions == 3 &&
         purged.removed_versions == Numbers{1, 2, 5});
  EXPECT(purged.bytes_removed > 0 && purged.source_files.size() == 1 &&
         purged.unchecked_files.empty());
  return Status::OK();
}

Status FindDamage() {
  std::filesystem::resize_file(std::filesystem::directory_iterator("t/data")->path(), 10);
  const VerifyResult result = Must(Verify("t", {.drop_damaged = true}, {}));
  EXPECT(result.repaired && result.rows_dropped > 0 && !result.ok());
  const Problem& problem = result.problems.at(0);
  EXPECT(problem.file.starts_with("data/") && !problem.message.empty() && problem.rows > 0);
  EXPECT(problem.versions.back() == 4 && problem.source_files.empty());
  return Status::OK();
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "lance-nd-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  std::filesystem::current_path(folder);
  Status status;
  for (const auto step :
       {WriteRows, ReadRows, TellErrorsApart, LoadFiles, Maintain, GoBack, FindDamage}) {
    if (status.ok()) status = step();
  }
  std::filesystem::remove_all(folder);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
