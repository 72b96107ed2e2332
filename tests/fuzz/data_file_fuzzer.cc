// The input is a data file, which is read by its own schema. Whatever decodes must be valid Arrow,
// must agree with reads of its parts, and must survive being written again, as in a compaction.

#include <deque>

#include <arrow/array/util.h>

#include "file/arrow_bridge.h"
#include "file/file_reader.h"
#include "file/file_writer.h"
#include "storage_checks.h"
#include "storage_mutator.h"
#include "store/memory_store.h"

namespace lance_nd::fuzz {
namespace {

using file::Field;
using file::FileReader;
using file::LeafData;

using Path = std::vector<const Field*>;

struct Leaf {
  Path path;
  file::LeafShape shape;
  file::ColumnPages pages;
  LeafData data;
};

void AddLeafPaths(Path path, std::vector<Path>& paths) {
  if (path.back()->is_leaf()) paths.push_back(path);
  for (const Field& child : path.back()->children) {
    path.push_back(&child);
    AddLeafPaths(path, paths);
    path.pop_back();
  }
}

bool AreEqual(const LeafData& one, const LeafData& other) {
  bool are_equal = one.rows == other.rows && one.runs == other.runs &&
                   one.values.count() == other.values.count() &&
                   AsText(one.values.data().span()) == AsText(other.values.data().span());
  for (int64_t i = 0; are_equal && one.values.width() == 0 && i < one.values.count(); ++i) {
    are_equal = one.values.offset(i) == other.values.offset(i);
  }
  return are_equal;
}

int64_t CountSlots(const file::LeafShape& shape, const LeafData& data) {
  int64_t slots = 0;
  for (const file::Run& run : data.runs) slots += run.def <= shape.max_slot_def ? run.count : 0;
  return slots;
}

LeafData RowsOf(const Leaf& leaf, RangeSpan rows) {
  LeafData part(leaf.shape);
  part.Append(leaf.shape, leaf.data, rows);
  return part;
}

// Parts are read even of a column that is damaged, since they may not meet the damage.
void ReadParts(const FileReader& reader, const Leaf& leaf, int64_t rows, bool is_sound) {
  const Ranges wanted = Union(Ranges{{rows / 3, rows / 2 + 1}}, Ranges{{rows - 1, rows}});
  LeafData part(leaf.shape);
  const Status status = reader.ReadRows(leaf.pages, leaf.shape, wanted, part);
  if (is_sound && !status.IsOutOfMemory()) {
    RequireOk(status);
    Require(AreEqual(part, RowsOf(leaf, wanted)), "some rows read as they do among all");
  }
  file::PageCursor cursor;
  for (const Range step : {Range{0, rows / 3}, Range{rows / 3, rows / 2}, Range{rows / 3, rows}}) {
    if (step.size() == 0) continue;
    LeafData some(leaf.shape);
    const Status read = reader.ReadRows(leaf.pages, leaf.shape, {&step, 1}, some, nullptr, &cursor);
    if (!is_sound || read.IsOutOfMemory()) continue;
    RequireOk(read);
    Require(AreEqual(some, RowsOf(leaf, {&step, 1})), "a cursor changes no row");
  }
  if (leaf.shape.max_rep != 1) return;

  const int64_t row = rows / 2;
  const LeafData whole = RowsOf(leaf, Ranges{{row, row + 1}});
  const int64_t length = is_sound ? CountSlots(leaf.shape, whole) : 2;
  LeafData beyond(leaf.shape);
  const Status past_end =
      reader.ReadElements(leaf.pages, leaf.shape, row, Ranges{{length, length + 1}}, beyond);
  if (!is_sound) return;
  Require(!past_end.ok(), "no element is read past the end of its list");
  if (length == 0) return;
  LeafData elements(leaf.shape);
  RequireOk(reader.ReadElements(leaf.pages, leaf.shape, row, Ranges{{0, length}}, elements));
  Require(AreEqual(elements, whole), "the elements of a list read as the list does");
}

void WriteAgain(store::Store& store, const Leaf& leaf, int minor_version) {
  const int64_t rows = leaf.data.rows;
  file::FileWriter writer(RequireOk(store.Create("again")), minor_version, 1 << 20);
  const std::array columns = {RequireOk(writer.AddColumn(leaf.path))};
  if (!writer.Append(*columns[0], RowsOf(leaf, Ranges{{0, rows}})).ok()) return;
  if (!writer.Finish({}, columns, rows).ok()) return;
  const auto reader = RequireOk(FileReader::Open(store, "again"));
  LeafData copy(leaf.shape);
  RequireOk(
      reader->ReadRows(RequireOk(reader->Pages(0, rows)), leaf.shape, Ranges{{0, rows}}, copy));
  Require(leaf.shape.is_bool ? copy.runs == leaf.data.runs : AreEqual(copy, leaf.data),
          "what is written again reads the same");
  RequireOk(store.Remove({"again"}));
}

Status ReadField(store::Store& store, const FileReader& reader, const Field& field,
                 std::span<const Path> paths, int32_t column, int64_t rows) {
  // Beyond this, the checks of a column take more time than they are worth.
  constexpr int64_t kSmall = 1 << 16;
  std::deque<Leaf> leaves;
  std::vector<file::LeafSlot> slots;
  for (const Path& path : paths) {
    ARROW_ASSIGN_OR_RAISE(const auto shape, file::LeafShape::Of(path));
    ARROW_ASSIGN_OR_RAISE(auto pages, reader.Pages(column++, rows));
    Leaf& leaf = leaves.emplace_back(Leaf{path, shape, std::move(pages), LeafData(shape)});
    slots.push_back({&leaf.shape, &leaf.data});
    for (const file::StoredPage& page : leaf.pages) ARROW_UNUSED(reader.ReadPage(page));
    const Status status = reader.ReadRows(leaf.pages, shape, Ranges{{0, rows}}, leaf.data);
    if (!status.ok()) leaf.data = LeafData(shape);
    if (leaf.data.memory() > 16 * kSmall) continue;
    ReadParts(reader, leaf, rows, status.ok());
    ARROW_RETURN_NOT_OK(status);
    const int64_t size = (rows + CountSlots(shape, leaf.data)) * std::max(shape.width, 1);
    if (size < kSmall && leaf.data.memory() < kSmall)
      WriteAgain(store, leaf, reader.minor_version());
  }
  ARROW_ASSIGN_OR_RAISE(const auto converted, file::ToArrow(field));
  ARROW_ASSIGN_OR_RAISE(const auto array, file::Assemble(converted->type(), 0, rows, slots));
  Require(array->length == rows, "a column has its file's rows");
  RequireValid(*arrow::MakeArray(array), *array->type);
  return Status::OK();
}

Status ReadFile(std::string_view content) {
  const auto store = store::MakeMemoryStore([] { return TimePoint(); });
  RequireOk(store->PutIfAbsent("file", AsBytes(content)));
  auto opened = FileReader::Open(*store, "file");
  if (!opened.ok()) opened = FileReader::Open(*store, "file", 0, 0, file::SealUse::kIgnore);
  ARROW_ASSIGN_OR_RAISE(const auto reader, opened);
  ARROW_UNUSED(reader->CheckEveryByte([](int32_t, Range, const Status&) {}));

  const std::string_view descriptor = DescriptorOf(content);
  std::vector<std::string_view> messages;
  for (proto::Reader schema(proto::TextField(descriptor, 1)); schema.Next();) {
    schema.number() == 1 ? messages.push_back(schema.Text()) : schema.Skip();
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<Field> fields, file::ParseFields(messages));
  const auto rows = static_cast<int64_t>(proto::IntegerField(descriptor, 2) % (1 << 24));
  if (rows == 0) return Status::OK();
  int32_t column = 0;
  for (const Field& field : fields) {
    std::vector<Path> paths;
    AddLeafPaths({&field}, paths);
    ARROW_UNUSED(ReadField(*store, *reader, field, paths, column, rows));
    column += static_cast<int32_t>(paths.size());
  }
  return Status::OK();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  PretendToSmallMachine();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ARROW_UNUSED(proto::Parse("the descriptor", [&] { return ReadFile(AsText({data, size})); }));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::string file(AsText({data, size}));
  Mutator(seed).MutateDataFile(file);
  return Deliver(file, data, size, max_size);
}

}  // namespace lance_nd::fuzz
