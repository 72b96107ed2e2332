#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "file/schema.h"
#include "lance_nd/control.h"
#include "lance_nd/time_point.h"
#include "table/folders.h"
#include "table/shared_schema.h"

namespace lance_nd::table {

/// Where a file lies, if not in the table's own folders.
struct Place {
  /// One of the manifest's base paths, which we do not follow.
  std::optional<uint32_t> base_id;
  /// The folder of a branch, with a slash at its end. It is not stored.
  std::string root;

  bool operator==(const Place&) const = default;
};

/// In these structs, `other` holds parts of a message that we pass on without reading them.
struct DataFile {
  std::string path;
  /// Leaf ids, and the column of the file that holds each.
  std::vector<int32_t> fields;
  std::vector<int32_t> columns;
  int major_version = 0;
  int minor_version = 0;
  /// 0 if the writer did not say.
  int64_t size = 0;
  std::string other;
  Place place;

  std::string name() const { return place.root + kDataFolder + "/" + path; }
  bool operator==(const DataFile&) const = default;
};

struct DeletionFile {
  bool is_bitmap = false;
  uint64_t read_version = 0;
  uint64_t id = 0;
  int64_t count = 0;
  std::string other;
  Place place;
  /// The bitmap, if Lance keeps it here and there is no file.
  std::string in_manifest;

  std::string name(uint64_t fragment_id) const;
  bool operator==(const DeletionFile&) const = default;
};

/// The least and the greatest value that a fragment's rows have for one name. See docs/format.md.
struct KeyBounds {
  /// All of the fragment's leaves that have a say in those values, ascending.
  std::vector<int32_t> leaves;
  /// Lance's name for the type of the values.
  std::string type;
  std::string least, greatest;
  std::string units;

  bool operator==(const KeyBounds&) const = default;
};

struct Fragment {
  uint64_t id = 0;
  std::vector<DataFile> files;
  std::optional<DeletionFile> deletions;
  int64_t physical_rows = 0;
  std::string other;
  /// The live rows that are parts of another: see `parts.h`. Each commit counts them anew.
  int64_t further_parts = 0;
  std::vector<KeyBounds> bounds;

  int64_t deleted_rows() const { return deletions ? deletions->count : 0; }
  int64_t live_rows() const { return physical_rows - deleted_rows(); }

  bool has_deletion_file() const { return deletions && deletions->in_manifest.empty(); }

  /// The files that hold these leaves no longer list them. A file that has no other goes, and so do
  /// the bounds that rest on them.
  void Forget(std::span<const int32_t> leaves);
  /// Drops the bounds that rest on a leaf which `is_gone`.
  void DropBounds(const std::function<bool(int32_t)>& is_gone);
  /// Adds a data file whose leaves keep their ids, and so take the place of earlier ones.
  void Supersede(DataFile newer);

  /// Its data files and its deletion file.
  std::vector<std::string> FileNames() const;
  /// The same in all versions in which it has the same physical rows and columns, whatever its id.
  std::string DataKey() const;
  bool operator==(const Fragment&) const = default;
};

/// What a commit did. The numbers are stored.
enum class Operation : uint32_t {
  kUnknown = 0,
  kCreate = 1,
  kOverwrite = 2,
  kAppend = 3,
  kDelete = 4,
  kCompact = 5,
  kRestore = 6,
  kAlter = 7,
  kUpdate = 8,
  kIndex = 9,
  kConfigure = 10,
  kReserve = 11,
  kSync = 12,
  kPurge = 13,
  kRepair = 14,
  kRename = 15,
  kDrop = 16,
  kReplace = 17,
  kRules = 18,
  kCopy = 19,
};

std::string_view OperationName(Operation operation);

/// What a commit did to the rows. A row that it replaced counts as both added and removed.
struct Change {
  int64_t rows_added = 0;
  int64_t rows_removed = 0;
  /// 0 unless it was a restore.
  uint64_t restored_version = 0;

  static Change Net(int64_t growth, int64_t replaced = 0) {
    return {replaced + std::max<int64_t>(growth, 0), replaced + std::max<int64_t>(-growth, 0)};
  }
};

/// All that a list of versions shows of one.
struct Summary {
  TimePoint timestamp;
  int64_t rows = 0;
  Operation operation = Operation::kUnknown;
  /// Empty for a commit of another writer.
  std::optional<Change> change;
  CommitNote note;
};

/// One version of a table.
struct Manifest {
  uint64_t version = 0;
  TimePoint timestamp;
  /// Unknown in a manifest of another writer; its transaction tells.
  Operation operation = Operation::kUnknown;
  Change change;
  SharedSchema schema;
  /// In row order.
  std::vector<Fragment> fragments;
  uint64_t reader_flags = 0;
  uint64_t writer_flags = 0;
  /// The highest id that a fragment ever had.
  std::optional<uint64_t> max_fragment_id;
  std::string file_version = "2.2";
  proto::StringMap table_metadata;
  std::string transaction_file;
  std::string inline_transaction;
  /// The serialised list of indices; empty if there are none.
  std::string index_section;
  std::string other;
  /// How many fragments `ParseManifest` has left out as known.
  size_t fragments_left_out = 0;

  bool is_ours() const { return operation != Operation::kUnknown; }

  /// A row in several parts counts once.
  int64_t CountRows() const;
  int32_t NextFieldId() const;
  /// Takes the next id.
  uint64_t NewFragmentId();
};

/// Our manifests end with a summary and a checksum, in this many last bytes of the file.
inline constexpr size_t kManifestTailBytes = 83;

/// Without the note. Empty for a manifest of another writer.
std::optional<Summary> ParseSummary(ByteSpan tail);

/// `kDefer` parses the fields of our own manifests at their first use, and other writers' at once.
enum class SchemaUse { kParse, kDefer, kSkip };

/// Leaves out each fragment that the sound manifest `known` has at the same position.
Result<Manifest> ParseManifest(ByteSpan content, SchemaUse schema_use = SchemaUse::kParse,
                               ByteSpan known = {});
Bytes SerializeManifest(const Manifest& manifest, const CommitNote& note = {});

/// `InvalidArgument` if readers would refuse the manifest for its size.
Status CheckLimits(const Manifest& manifest, size_t serialized_bytes);

/// Bounds are values of rows. A transaction must not have them, since it outlives a purge of those.
enum class FragmentDetail { kAll, kWithoutBounds };

void WriteFragment(proto::Writer& message, uint32_t number, const Fragment& fragment,
                   FragmentDetail detail);

}  // namespace lance_nd::table
