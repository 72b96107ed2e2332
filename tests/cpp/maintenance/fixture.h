#pragma once

#include <fstream>
#include <numeric>

#include "hooked_store.h"
#include "lance_nd/maintenance.h"
#include "read/table.h"
#include "rows.h"
#include "table/commit/commit.h"
#include "write/writer.h"

namespace lance_nd {

inline Ids Sequence(int64_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

/// A row as if from the file "/in/<id>.nc".
inline Dataset FileRow(int64_t id, std::vector<Variable> variables = {}) {
  Dataset row = Row(id, std::move(variables));
  row.attrs.push_back({"source_file", arrow::MakeScalar(fmt::format("/in/{}.nc", id))});
  row.attrs.push_back({"source_mtime", arrow::MakeScalar(int64_t{1})});
  row.attrs.push_back({"source_size", arrow::MakeScalar(int64_t{2})});
  return row;
}

inline std::string ContentOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline int64_t BytesIn(const std::string& folder) {
  int64_t bytes = 0;
  for (const std::string& name : FilesIn(folder)) {
    bytes += static_cast<int64_t>(std::filesystem::file_size(std::filesystem::path(folder) / name));
  }
  return bytes;
}

/// A table whose store and clock the test controls. Rivals go through `uri_`, past the hooks.
class MaintenanceTest : public ::testing::Test {
 protected:
  table::Environment Environment() {
    return {store_, [this] { return table::SystemTime() + clock_ahead_; }, [](int) {}};
  }

  Table Open() { return Must(read::OpenTable(Environment())); }
  Table Rival() { return Must(Table::Open(uri_)); }

  /// Commits one fragment of `count` rows with the next ids, each of about `bytes`.
  Table AddFragment(int64_t count, int64_t bytes = 40) {
    const auto mode = next_id_ == 0 ? WriteMode::kCreate : WriteMode::kAppend;
    Writer writer = Must(write::OpenWriter(Environment(), {.mode = mode, .stats = true}));
    for (int64_t i = 0; i < count; ++i, ++next_id_) {
      Must(writer.Write(Row(next_id_, {Vector("v", Noise(bytes / 4, next_id_))})));
    }
    return Must(writer.Finish());
  }

  /// Commits a manifest that says something else of the same files.
  void EditFirstFragment(const std::function<void(table::Fragment&)>& edit) {
    table::NewFiles files(Environment());
    Must(table::Commit(files, {}, [&](const table::SnapshotPointer& latest) {
      table::Proposal proposal{latest->manifest(), table::Transaction::Merge(latest->manifest())};
      edit(proposal.manifest.fragments[0]);
      return proposal;
    }));
  }

  static std::vector<int64_t> RowsPerFragment(const Table& table) {
    std::vector<int64_t> rows;
    for (const FragmentInfo& fragment : Must(Info(table)).fragments) rows.push_back(fragment.rows);
    return rows;
  }

  std::vector<uint64_t> VersionNumbers() {
    std::vector<uint64_t> numbers;
    for (const VersionInfo& info : Must(Versions(Rival()))) numbers.push_back(info.version);
    return numbers;
  }

  /// Makes a file of the table look as if it was written that much earlier.
  void Age(const std::string& name, std::chrono::seconds age) const {
    const std::string path = uri_ + "/" + name;
    std::filesystem::last_write_time(path, std::filesystem::last_write_time(path) - age);
  }

  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
  std::shared_ptr<HookedStore> store_ = std::make_shared<HookedStore>(uri_);
  std::chrono::hours clock_ahead_{0};
  int64_t next_id_ = 0;
};

}  // namespace lance_nd
