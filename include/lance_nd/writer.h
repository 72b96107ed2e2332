#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <arrow/util/cancel.h>

#include "lance_nd/control.h"
#include "lance_nd/dataset.h"
#include "lance_nd/executor.h"
#include "lance_nd/table.h"

namespace lance_nd {

namespace write {
class WriterState;
}

enum class WriteMode {
  /// `TableExists` if there is a table. The folder must be missing or empty.
  kCreate,
  /// Replaces rows, columns and settings in a new version, or creates the table.
  kOverwrite,
  /// `TableNotFound` if there is no table.
  kAppend,
};

/// What happens when a variable or attribute has another type than its column. Only `kSameKind`
/// ever rounds a value. What a mode does not allow is a `SchemaMismatch`.
enum class Casting {
  kNo,
  /// Converts the new data if the column's type holds it.
  kSafe,
  /// Also converts to a smaller type of the same or a later kind (bool, unsigned, signed, float).
  kSameKind,
  /// As `kSafe`; failing that, widens the variable's column.
  kPromote,
  /// Converts nothing: another type goes into a sibling column `<name>@<type>`. Readers and
  /// predicates know it under its own name.
  kAuto,
};

/// Reads "no", "safe", "same_kind", "promote" or "auto".
arrow::Result<Casting> ParseCasting(std::string_view name);

/// How a column is encoded. What is not set is chosen page by page.
struct ColumnOptions {
  /// "none", "lz4" or "zstd".
  std::optional<std::string> compression;
  /// For zstd only.
  std::optional<int> compression_level;
  /// "off", "on" or "auto".
  std::optional<std::string> byte_stream_split;
  /// Run-length coding is used where runs per value are below this, from 0 to 1.
  std::optional<double> rle_threshold;
  /// "miniblock" or "fullzip".
  std::optional<std::string> structural_encoding;
};

inline constexpr int64_t kDefaultFragmentBytes = int64_t{128} << 20;
/// The size that the table remembers, or else the default.
inline constexpr int64_t kTablesFragmentBytes = INT64_MIN;

struct WriteOptions {
  WriteMode mode = WriteMode::kCreate;
  Casting casting = Casting::kNo;
  /// These two are set when a table is created or overwritten. An append follows the table.
  bool stats = false;
  bool raw = false;
  /// Stored with a new table. For an append they must be empty or equal the stored ones.
  ColumnOptions column_defaults;
  /// By variable. They count only in the write that creates its column.
  std::map<std::string, ColumnOptions> column_options;
  /// On disk. A fragment ends with the `Write` that takes it to this size. A new or overwritten
  /// table remembers it.
  int64_t target_fragment_bytes = kTablesFragmentBytes;
  /// Puts rows with similar variables into the same fragments, and gives up their order for that.
  bool group_variables = false;
  /// Shared by the fragments that are open at once.
  int64_t group_memory_bytes = int64_t{1} << 30;
  StorageOptions storage;
  /// Reads and writes the files of an ingest or sync, and converts the columns that a write widens.
  Executor executor;
  arrow::StopToken stop;
  /// The most fragments that are on their way to the store at once, and the most threads that
  /// encode them. With 0, one fragment at a time is encoded on all cores.
  int write_parallelism = 0;
  /// A sync gives it to each version that it makes.
  CommitNote note;
};

/// Adds rows to a table in one new version, new columns and widened types included. Until `Finish`
/// nobody sees them, and a writer that is aborted or dropped leaves nothing. Use it from one thread
/// at a time. A forked child can neither use nor harm it.
class Writer {
 public:
  static arrow::Result<Writer> Open(std::string_view uri, const WriteOptions& options = {});

  /// Appends to, or overwrites, the table that the handle is on.
  static arrow::Result<Writer> Open(const Table& table, const WriteOptions& options);

  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  ~Writer();

  /// Copies the rows. If one is invalid or does not fit the table, all of this call are refused and
  /// the writer carries on. After an I/O error, every later call fails with that error.
  arrow::Status Write(std::span<const Dataset> rows);
  arrow::Status Write(const Dataset& row) { return Write({&row, 1}); }

  /// Whether an error has ended the writer, as opposed to refusing some rows.
  bool failed() const;

  /// Whether the table being written stores raw NetCDF values.
  bool is_raw() const;

  /// Commits and closes the writer. Without rows, an append changes nothing and the others fail.
  arrow::Result<Table> Finish();
  void Abort();

 private:
  friend class write::WriterState;
  explicit Writer(std::unique_ptr<write::WriterState> state);

  std::unique_ptr<write::WriterState> state_;
};

/// The encoding that new columns get.
arrow::Result<ColumnOptions> ColumnDefaults(const Table& table);

/// Replaces those in one new version, unless they are the same. Existing columns keep their
/// encoding.
arrow::Status SetColumnDefaults(Table& table, const ColumnOptions& defaults,
                                const arrow::StopToken& stop = {}, const CommitNote& note = {});

/// Changes a variable's numbers and stats to a type that holds them all, in one new version.
/// Predicates then compare them in that type.
arrow::Status Widen(Table& table, std::string_view variable,
                    const std::shared_ptr<arrow::DataType>& to, const arrow::StopToken& stop = {},
                    const CommitNote& note = {});

/// Computes the stats of all rows in one new version; later appends keep them up. If the table has
/// stats already, only those that another writer has outdated are renewed.
arrow::Status AddStats(Table& table, const arrow::StopToken& stop = {},
                       const CommitNote& note = {});

/// The dry run of `AddStats`: the version that the table would have afterwards.
arrow::Result<uint64_t> PreviewAddStats(const Table& table);

}  // namespace lance_nd
