// The input is what a manifest says of a deletion file, and then the file: a byte of flags, and the
// fragment's rows and deleted rows in 32 bits each.

#include "storage_checks.h"
#include "store/memory_store.h"
#include "table/deletions.h"

namespace lance_nd::fuzz {
namespace {

constexpr size_t kHeaderBytes = 9;
constexpr uint8_t kIsBitmap = 1;
constexpr uint8_t kIsOurs = 2;
constexpr uint8_t kLacksItsChecksum = 4;

// More take the same paths, and seconds for each input.
constexpr int64_t kMostRows = 1 << 19;

void ReadDeletions(ByteSpan input) {
  const uint8_t flags = input[0];
  const ByteSpan content = input.subspan(kHeaderBytes);
  table::Fragment fragment{
      .deletions = {{.is_bitmap = (flags & kIsBitmap) != 0, .count = Load<uint32_t>(&input[5])}},
      .physical_rows = std::min<int64_t>(Load<uint32_t>(&input[1]), kMostRows)};
  const bool is_damaged = (flags & kIsOurs) != 0 && (flags & kLacksItsChecksum) != 0;
  if ((flags & kIsOurs) != 0) {
    const auto checksum = static_cast<uint32_t>(Checksum(content) + (is_damaged ? 1 : 0));
    fragment.deletions->id = uint64_t{0x4C4E4431} << 32 | checksum;
  }
  const auto store = store::MakeMemoryStore([] { return TimePoint(); });
  RequireOk(store->PutIfAbsent(fragment.deletions->name(fragment.id), content));

  const Result<Ranges> deleted = table::ReadDeletedRows(*store, fragment);
  if (!deleted.ok()) {
    return Require(KindOf(deleted.status()) == ErrorKind::kCorrupt, "a refusal names damage");
  }
  Require(!is_damaged, "a wrong checksum is noticed");
  const Ranges live = RequireOk(table::ReadLiveRows(*store, fragment));
  Require(
      Count(live) == fragment.live_rows() && Complement(live, fragment.physical_rows) == *deleted,
      "each row is either live or deleted, in the numbers of the manifest");

  constexpr int64_t kFew = 1 << 16;
  if (fragment.deleted_rows() > kFew) return;
  table::NewFiles files({store});
  RequireOk(table::WriteDeletedRows(files, 1, *deleted, fragment));
  Require(RequireOk(table::ReadDeletedRows(*store, fragment)) == *deleted,
          "what is written again reads the same");
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  PretendToSmallMachine();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size >= kHeaderBytes) ReadDeletions({data, size});
  return 0;
}

}  // namespace lance_nd::fuzz
