#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "file/leaf.h"
#include "file/pages/page_decoder.h"
#include "file/schema.h"
#include "store/store.h"

namespace lance_nd::file {

/// The pages of one column, in row order. It must not outlive its reader.
using ColumnPages = std::vector<StoredPage>;

ColumnPages::const_iterator PageOfRow(const ColumnPages& pages, int64_t row);

/// With `kIgnore`, a file whose metadata is damaged opens if it can. Its pages are still checked,
/// but may be taken for another column's: this is for naming what is lost, and never for data.
enum class SealUse { kCheck, kIgnore };

/// Reads one data file. Safe to share between threads. Errors name the file.
class FileReader {
 public:
  /// `expected_size` and `columns` are what the manifest says of the file, or 0.
  static Result<std::shared_ptr<const FileReader>> Open(store::Store& store,
                                                        const std::string& name,
                                                        int64_t expected_size = 0,
                                                        size_t columns = 0,
                                                        SealUse seal_use = SealUse::kCheck);

  /// The file, as messages name it.
  const std::string& place() const { return place_; }
  int minor_version() const { return minor_version_; }
  int64_t size() const { return bytes_.size(); }
  bool is_remote() const { return bytes_.is_remote(); }

  /// Whether the file carries our seal, and so has a checksum for every byte.
  bool is_sealed() const { return !seal_.empty(); }

  using DamageReport = std::function<void(int32_t column, Range rows, const Status& problem)>;

  /// Streams a sealed file to its end, and reports each damaged page once. Damage outside the
  /// pages costs no row, and is returned as `Corrupt`. `Open` has checked the metadata. Checks
  /// nothing in a file without a seal. `sink`, if set, gets the very bytes that are checked.
  Status CheckEveryByte(const DamageReport& on_damaged_page,
                        store::OutputFile* sink = nullptr) const;

  int32_t num_columns() const { return static_cast<int32_t>(column_table_.size() / 16); }

  /// The fields that the file was written with, without their metadata. Their leaves are its
  /// columns, in order. The ids need not be the table's.
  Result<std::vector<Field>> ReadFields() const;

  /// Whether a sealed file has pages that belong to no column.
  Result<bool> HasUnusedPages() const;

  /// Parses the metadata of one column only, and checks that it has `rows` rows.
  Result<ColumnPages> Pages(int32_t column, int64_t rows) const;

  /// Adds what to fetch from a remote file before reading these rows of a column.
  void AddBytesToFetch(const ColumnPages& pages, RangeSpan rows, Ranges& bytes) const;
  /// The same before `ReadElements` of a long row: what it needs to find its chunks.
  void AddBytesToSlice(const ColumnPages& pages, int64_t row, Ranges& bytes) const;
  /// The result must not outlive the reader.
  Result<FileBytes> Fetch(Ranges bytes) const;

  /// Appends these rows of a column. `fetched` is a result of `Fetch`. A `cursor` serves one
  /// column, and in a remote file it needs the same `fetched` each time.
  Status ReadRows(const ColumnPages& pages, const LeafShape& shape, RangeSpan rows, LeafData& out,
                  const FileBytes* fetched = nullptr, PageCursor* cursor = nullptr) const;

  /// Appends one row that holds these elements of the list in `row`, and reads only the chunks
  /// that hold them. `elements` must not be empty, and the leaf must lie in exactly one list.
  Status ReadElements(const ColumnPages& pages, const LeafShape& shape, int64_t row,
                      RangeSpan elements, LeafData& out, const FileBytes* fetched = nullptr) const;

  /// The page as it is stored, checked against its checksums.
  Result<EncodedPage> ReadPage(const StoredPage& page) const;

 private:
  Status ReadTail(int64_t first_read_bytes, SealUse seal_use);
  Status HoldTail(int64_t start);
  Status CheckSeal(int64_t metadata_start);
  Result<Range> PlaceOfDescriptor() const;
  Result<ByteSpan> ColumnMessage(int32_t column) const;
  Result<ByteSpan> TailBytes(uint64_t position, uint64_t size) const;

  std::string place_;
  std::unique_ptr<store::InputFile> input_;
  FileBytes bytes_;
  /// The end of the file, from `tail_start_`: at least all column metadata.
  ByteSpan tail_;
  int64_t tail_start_ = 0;
  ByteSpan column_table_, global_table_, seal_;
  int minor_version_ = 0;
};

}  // namespace lance_nd::file
