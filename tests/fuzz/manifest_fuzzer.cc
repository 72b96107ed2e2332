// The input is a whole table: a byte that picks what to do with it, and then for each file a line
// "==FILE== <name>" and its content. Mutations go mostly to the latest manifest, which comes first,
// but also to transactions, tags, withheld ids, data and deletion files, and to names of leases.

#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "lance_nd/lance_nd.h"
#include "maintenance/copy/copy.h"
#include "maintenance/edit/gate.h"
#include "maintenance/withheld.h"
#include "read/table.h"
#include "storage_checks.h"
#include "storage_mutator.h"
#include "store/memory_store.h"
#include "write/writer.h"

namespace lance_nd::fuzz {
namespace {

constexpr std::string_view kFileMark = "\n==FILE== ";
constexpr const char* kFilter = "__global_attrs__.id > 1 AND nd_any(v > 2)";

// A fragment may rightly have millions of rows that hold nothing. To go through them proves
// nothing.
constexpr int64_t kFewRows = 20'000;

struct NamedFile {
  std::string name, content;
};

std::vector<NamedFile> Unpack(std::string_view input) {
  std::vector<NamedFile> files;
  for (size_t start = input.find(kFileMark); start != std::string_view::npos;) {
    input.remove_prefix(start + kFileMark.size());
    start = input.find(kFileMark);
    const std::string_view entry = input.substr(0, start);
    const std::string_view name = entry.substr(0, entry.find('\n'));
    files.emplace_back(std::string(name),
                       std::string(entry.substr(std::min(name.size() + 1, entry.size()))));
  }
  return files;
}

void MutateFile(Mutator& mutator, NamedFile& file) {
  auto& [name, content] = file;
  if (content.empty() || mutator.OneIn(50)) {
    mutator.MutateBytes(name);
  } else if (name.ends_with(".manifest")) {
    mutator.MutateManifest(content);
  } else if (name.ends_with(".txn")) {
    mutator.MutateMessage(content);
  } else if (name.ends_with(".lance")) {
    // The manifest knows its size.
    std::string mutant = content;
    mutator.MutateDataFile(mutant);
    if (mutant.size() == content.size()) content = mutant;
  } else {
    mutator.MutateBytes(content);
  }
}

void RequireSound(const std::vector<Attribute>& attrs) {
  for (const auto& [name, value] : attrs) RequireValid(*value, *value->type);
}

// Returns the number of rows.
Result<int64_t> Scan(const Table& table, ScanOptions options = {}) {
  options.limit = kFewRows;
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(table, options));
  for (int64_t rows = 0;; ++rows) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<Dataset> row, scanner.Next());
    if (!row) return rows;
    RequireSound(row->attrs);
    for (const Variable& variable : row->variables) {
      RequireSound(variable.attrs);
      RequireValid(*variable.values, *variable.values->type());
    }
  }
}

Status ReadSlicesOf(const Table& table, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const Stack stack, Stack::Open(table, name, {}));
  for (const std::vector<int64_t>& shape : stack.shapes()) {
    std::vector<Slice> slices;
    slices.reserve(shape.size());
    for (const int64_t size : shape) slices.push_back({size / 2, std::min<int64_t>(size, 1)});
    for (const int64_t width : {4, 8}) {
      Bytes room;
      ARROW_UNUSED(stack.ReadInto(slices, {room.Extend(width * stack.rows()), room.size()}, {}));
    }
    const auto parts = ReadSlices(table, std::array{RowAddress()}, name, slices);
    if (parts.ok()) RequireValid(*parts->front(), *parts->front()->type());
  }
  return Status::OK();
}

Status ReadPoints(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto points, Query(table, {.select = {"v", "id"}, .where = "v > 1"}));
  ARROW_ASSIGN_OR_RAISE(const auto batch, points->Next());
  if (!batch) return Status::OK();
  for (const auto& column : batch->columns()) RequireValid(*column, *column->type());
  return Status::OK();
}

Status LookBack(const Table& table) {
  ARROW_UNUSED(Versions(table));
  ARROW_UNUSED(Tags(table));
  ARROW_UNUSED(Info(table));
  ARROW_UNUSED(Checkout(table, table.timestamp()));
  ARROW_UNUSED(maintenance::withheld::Read(read::SnapshotOf(table)->store(),
                                           read::SnapshotOf(table)->manifest()));
  ARROW_ASSIGN_OR_RAISE(const Table tagged, Checkout(table, "first"));
  return tagged.num_rows() > kFewRows ? Status::OK() : Diff(tagged, table, {.key = "id"}).status();
}

Dataset WiderRow() {
  const auto values = RequireOk(arrow::MakeArrayFromScalar(arrow::DoubleScalar(0.1), 2));
  const std::vector<Attribute> attrs = {{"id", arrow::MakeScalar(0.5)}};
  return {attrs, {{"v", {"x"}, {2}, values, attrs}}};
}

Status AppendWiderRow(const table::Environment& environment) {
  ARROW_ASSIGN_OR_RAISE(Writer writer, write::OpenWriter(environment, {.mode = WriteMode::kAppend,
                                                                       .casting = Casting::kAuto}));
  ARROW_RETURN_NOT_OK(writer.Write(WiderRow()));
  return writer.Finish().status();
}

// A copy reads a record and a listing in its destination, so the table is one too.
Status CopyBothWays(const Table& table, const Control& control) {
  const table::Environment& original = read::SnapshotOf(table)->environment();
  table::Environment other = original;
  other.store = store::MakeMemoryStore(original.now, "release");
  ARROW_UNUSED(maintenance::CopyTable(table, other, {.at = table.version(), .control = control}));
  other.store = store::MakeMemoryStore(original.now, "backup");
  ARROW_RETURN_NOT_OK(maintenance::CopyTable(table, other, {.control = control}));
  ARROW_ASSIGN_OR_RAISE(const Table backup, read::OpenTable(other));
  return maintenance::CopyTable(backup, original, {.control = control}).status();
}

// The stored rules are read, and tried on a row as on a new file.
Status Correct(Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto admission,
                        edit::Admission::Of(read::SnapshotOf(table).get(), ""));
  Dataset row = WiderRow();
  ARROW_UNUSED(edit::Gate(admission, arrow::StopToken::Unstoppable()).Pass(row));
  ARROW_UNUSED(Rules(table));
  ARROW_UNUSED(Update(table, {"v = v / 2", "v.attrs.units = 'm'", "w = v"}));
  ARROW_UNUSED(Replace(table, "__global_attrs__.id = 2", WiderRow()));
  ARROW_UNUSED(Rename(table, "v", "u"));
  return Drop(table, {"w"}).status();
}

// The seeds know how many there are.
enum class Action {
  kVerify,
  kFilter,
  kSlice,
  kQuery,
  kLookBack,
  kCopy,
  kRepair,
  kCompact,
  kSort,
  kDelete,
  kPurge,
  kRestore,
  kCleanUp,
  kAppend,
  kAddStats,
  kCorrect,
  kCount
};

Status Perform(Action action, Table& table, const Control& control, const Status& scanned) {
  switch (action) {
    case Action::kFilter:
      ARROW_UNUSED(CountRows(table, {.prune = "v > 2"}));
      return Scan(table, {.filter = kFilter}).status();
    case Action::kSlice:
      for (const std::string& name : table.variables()) ARROW_UNUSED(ReadSlicesOf(table, name));
      return Status::OK();
    case Action::kQuery:
      return ReadPoints(table);
    case Action::kLookBack:
      return LookBack(table);
    case Action::kCopy:
      return CopyBothWays(table, control);
    case Action::kRepair:
      return Verify(table, {.drop_damaged = true, .control = control}).status();
    case Action::kCompact:
      return Compact(table, {.control = control}).status();
    case Action::kSort:
      return Compact(table, {.sort_by = {"v.max", "id"}, .control = control}).status();
    case Action::kDelete:
      return Delete(table, kFilter, {.control = control}).status();
    case Action::kPurge:
      ARROW_UNUSED(DeleteTag(table, "first"));
      return Purge(table, kFilter, {.control = control}).status();
    case Action::kRestore:
      return Restore(table, table.version(), {.control = control}).status();
    case Action::kCleanUp:
      return CleanupOldVersions(table, {.control = control}).status();
    case Action::kAppend:
      return AppendWiderRow(read::SnapshotOf(table)->environment());
    case Action::kAddStats:
      return AddStats(table, control.stop);
    case Action::kCorrect:
      return Correct(table);
    default:
      ARROW_ASSIGN_OR_RAISE(const VerifyResult result,
                            Verify(table, {.all_versions = true, .control = control}));
      Require(!result.ok() || KindOf(scanned) != ErrorKind::kCorrupt,
              "verify finds the damage that a scan does: " + scanned.message());
      return Status::OK();
  }
}

void UseTable(ByteSpan input) {
  const auto now = [] { return TimePoint(std::chrono::sys_days(std::chrono::year(2200) / 1 / 1)); };
  // Nobody will ever give up the leases among the files.
  arrow::StopSource patience;
  const table::Environment environment{store::MakeMemoryStore(now), now,
                                       [&](int) { patience.RequestStop(); }};
  for (const auto& [name, content] : Unpack(AsText(input))) {
    ARROW_UNUSED(environment.store->PutIfAbsent(name, AsBytes(content)));
  }
  Result<Table> table = read::OpenTable(environment);
  if (!table.ok()) return;
  const Result<int64_t> before = Scan(*table);
  Require(!before.ok() || *before == std::min(table->num_rows(), kFewRows),
          "a scan has the rows of its table");
  if (!TableAccess::SnapshotOf(*table)->manifest().schema.Load().ok()) return;
  if (before.ok() && *before == kFewRows) return;

  const auto action = static_cast<Action>(input[0] % static_cast<int>(Action::kCount));
  ARROW_UNUSED(Perform(action, *table, {.stop = patience.token()}, before.status()));
  if (action < Action::kRepair) return;
  const Result<int64_t> after = Scan(RequireOk(read::OpenTable(environment)));
  if (!before.ok() || after.status().IsOutOfMemory()) return;
  RequireOk(after.status());
  const bool keeps_rows = action == Action::kCompact || action == Action::kSort ||
                          action == Action::kCleanUp || action == Action::kAddStats ||
                          action == Action::kCorrect;
  Require(!keeps_rows || *after == *before, "maintenance keeps the rows");
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  PretendToSmallMachine();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) UseTable({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Mutator mutator(seed);
  std::vector<NamedFile> files = Unpack(AsText({data, size}));
  if (files.empty()) return Deliver("", data, size, max_size);
  MutateFile(mutator, files[mutator.OneIn(2) ? 0 : mutator.Below(files.size())]);
  std::string input(1, static_cast<char>(mutator.OneIn(4) ? mutator.Below(256) : data[0]));
  for (const auto& [name, content] : files)
    input += fmt::format("{}{}\n{}", kFileMark, name, content);
  return Deliver(input, data, size, max_size);
}

}  // namespace lance_nd::fuzz
