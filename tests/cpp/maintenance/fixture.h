#pragma once

#include <numeric>

#include "hooked_store.h"
#include "lance_nd/maintenance.h"
#include "nd/open.h"
#include "rows.h"

namespace lance_nd {

inline Ids Sequence(int64_t count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

/// A table whose store and clock the test controls. Rivals go through `uri_`, past the hooks.
class MaintenanceTest : public ::testing::Test {
 protected:
  table::Environment Environment() {
    return {store_, [this] { return table::SystemTime() + clock_ahead_; }, [](int) {}};
  }

  Table Open() { return Must(nd::OpenTable(Environment())); }
  Table Rival() { return Must(Table::Open(uri_)); }

  /// Commits one fragment of `count` rows with the next ids, each of about `bytes`.
  Table AddFragment(int64_t count, int64_t bytes = 40) {
    const auto mode = next_id_ == 0 ? WriteMode::kCreate : WriteMode::kAppend;
    Writer writer = Must(nd::OpenWriter(Environment(), {.mode = mode, .stats = true}));
    for (int64_t i = 0; i < count; ++i, ++next_id_) {
      Must(writer.Write(Row(next_id_, {Vector("v", Noise(bytes / 4, next_id_))})));
    }
    return Must(writer.Finish());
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

  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
  std::shared_ptr<HookedStore> store_ = std::make_shared<HookedStore>(uri_);
  std::chrono::hours clock_ahead_{0};
  int64_t next_id_ = 0;
};

}  // namespace lance_nd
