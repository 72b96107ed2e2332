#pragma once

#include <atomic>
#include <deque>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "base/tasks.h"
#include "file/pages/page_encoder.h"
#include "file/pages/page_sink.h"
#include "file/parallel_writes.h"
#include "file/squeezed_rows.h"
#include "store/store.h"

namespace lance_nd::file {

/// Writes one data file. Columns may be added at any time and advance independently; pages are
/// encoded on all cores. Call it from one thread at a time. A writer that is dropped before
/// `Finish` removes its file.
class FileWriter {
 public:
  /// A column's rows that are not yet in a page.
  class Column {
   public:
    explicit Column(PageFormat format) : format_(std::move(format)), pending_(format_.shape) {}

    const LeafShape& shape() const { return format_.shape; }
    int64_t rows() const { return rows_in_pages_ + squeezed_.rows + pending_.rows; }

    /// Append rows here, then call `FileWriter::Appended`.
    LeafData& pending() { return pending_; }

    /// Appends rows that lack the whole column until it has `total` rows.
    void FillAbsent(int64_t total) {
      pending_.AppendRows(shape(), shape().absent_def(), total - rows());
    }

   private:
    friend class FileWriter;

    /// The rows before the pending ones that have no page yet either.
    struct Squeezed {
      std::vector<SqueezedRows> pieces;
      int64_t rows = 0;
      size_t memory = 0, full_memory = 0;
      /// The rows of this page have proved too varied.
      bool is_futile = false;
    };

    /// What its next page takes before it is encoded.
    size_t full_memory() const { return squeezed_.full_memory + pending_.memory(); }

    /// Columns compress very differently, so each goes by its own pages, once it has enough of
    /// them.
    bool HasRatioFor(size_t memory) const;
    int64_t Estimate(size_t memory) const;
    std::vector<const PageSink::Note*> Notes() const;

    PageFormat format_;
    Squeezed squeezed_;
    LeafData pending_;
    int64_t rows_in_pages_ = 0;
    size_t counted_memory_ = 0;
    int64_t counted_estimate_ = 0;
    std::atomic<int64_t> memory_encoded_ = 0, bytes_encoded_ = 0;
    /// The pages of each stretch of rows; each entry is filled by its own task.
    std::list<std::vector<PageSink::Note>> pages_;
  };

  /// `memory_budget` bounds the rows that wait for a page, and again those being encoded. An eighth
  /// as much goes to small pages that wait for the end of the file.
  FileWriter(std::unique_ptr<store::OutputFile> output, int minor_version, size_t memory_budget);

  int minor_version() const { return minor_version_; }

  /// `path` leads from a top-level field to a leaf. The column lives as long as the writer.
  Result<Column*> AddColumn(std::span<const Field* const> path);

  /// Turns pending rows into pages where enough have gathered.
  Status Appended(Column& column);

  /// Appends rows, and gives each long one a page of its own.
  Status Append(Column& column, LeafData rows);

  /// Drops the pending rows of a column that will not be part of the file.
  void Abandon(Column& column);

  /// Ends the column's current page.
  Status Flush(Column& column);
  Status FlushAll();

  /// Appends a page that `fetch` gets on any thread, after the column's pending rows. Remote
  /// fetches overlap, as far as the memory budget allows.
  Status AppendPage(Column& column, int64_t rows, size_t size,
                    std::function<Result<EncodedPage>()> fetch, bool is_remote = false);

  /// The size that the file is likely to have with the rows so far.
  int64_t EstimatedSize() const;
  /// Encodes enough of what waits to make `EstimatedSize` close.
  Status RefineEstimate();

  /// Call it before the first row. The file then encodes on the threads of `writes`, which must
  /// outlive it, and is safe in the store only after `writes.Wait()`.
  void Join(ParallelWrites& writes);

  /// `columns` are the leaves of `schema`, depth first, each with `rows` rows. Returns the size.
  Result<int64_t> Finish(const Schema& schema, std::span<Column* const> columns, int64_t rows);

 private:
  void Recount(Column& column);
  void Squeeze(Column& column);
  Status MakeRoom();
  Status Spawn(std::function<Status()> task, size_t memory, int64_t estimate);

  PageSink sink_;
  const int minor_version_;
  const size_t memory_budget_;
  ParallelWrites* parallel_ = nullptr;
  /// The most tasks that run at once.
  int threads_ = CoreCount();
  std::deque<Column> columns_;
  size_t pending_memory_ = 0;
  int64_t estimate_pending_ = 0;
  std::atomic<int64_t> estimate_in_tasks_ = 0;

  /// Last, so that its tasks end before what they use.
  TaskGroup tasks_;
};

}  // namespace lance_nd::file
