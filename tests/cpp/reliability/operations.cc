#include "reliability/operations.h"

#include <fmt/ranges.h>

#include "archive/sync/sync.h"
#include "lance_nd/edit.h"
#include "lance_nd/maintenance.h"
#include "lance_nd/verify.h"
#include "maintenance/copy/copy.h"
#include "read/table.h"
#include "reliability/simulation.h"
#include "store/memory_store.h"
#include "table/versions/tags.h"
#include "write/writer.h"

namespace lance_nd::reliability {
namespace {

// The table starts with rows below this, and with two of the files that a sync looks after.
constexpr int64_t kFirstRows = 12;
constexpr int64_t kGoneFile = 20;
constexpr int64_t kChangedFile = 22;
constexpr int64_t kNewFile = 24;

const std::string& SyncFolder() {
  static const TempDir folder;
  static const std::string path = [] {
    for (const int64_t id : {kChangedFile, kNewFile}) WriteSampleFile(id, folder.path());
    return folder.path();
  }();
  return path;
}

Ids Without(Ids rows, const Ids& gone) {
  std::erase_if(rows, [&](int64_t id) { return std::ranges::count(gone, id) > 0; });
  return rows;
}

Ids Joined(Ids rows, const Ids& more) {
  rows.insert(rows.end(), more.begin(), more.end());
  return rows;
}

bool AreSame(const Ids& before, const Ids& after) { return before == after; }

Model& ModelOf(Actor& actor) { return actor.simulation().model(); }

Result<Table> OpenToChange(Actor& actor) {
  ARROW_ASSIGN_OR_RAISE(Table table, read::OpenTable(actor.environment()));
  actor.intent().base = table.version();
  return table;
}

uint64_t AnyListedVersion(Actor& actor) {
  const std::vector<uint64_t> listed = ModelOf(actor).Listed();
  return listed[actor.simulation().Below(std::ssize(listed))];
}

Status ExpectCommitted(Actor& actor, uint64_t version) {
  const Intent& intent = actor.intent();
  ModelOf(actor).Expect(
      intent.commits == std::vector{version},
      fmt::format("{} reports version {}, but made {}", intent.name, version, intent.commits));
  return Status::OK();
}

Status WriteIds(Actor& actor, WriteMode mode, const Ids& ids,
                const std::string& folder = "/elsewhere") {
  actor.intent().allows = [=](const Ids& before, const Ids& after) {
    return after == (mode == WriteMode::kAppend ? Joined(before, ids) : ids) &&
           (mode != WriteMode::kCreate || before.empty());
  };
  const WriteOptions options{.mode = mode, .casting = Casting::kAuto};
  Result<Writer> writer = Status::Invalid("not opened");
  if (mode == WriteMode::kAppend) {
    ARROW_ASSIGN_OR_RAISE(const Table table, OpenToChange(actor));
    writer = Writer::Open(table, options);
  } else {
    writer = write::OpenWriter(actor.environment(), options);
  }
  ARROW_ASSIGN_OR_RAISE(const Table table, WriteSampleRows(std::move(writer), ids, folder));
  return ExpectCommitted(actor, table.version());
}

template <WriteMode mode>
Status RunWrite(Actor& actor) {
  Ids ids(1 + actor.simulation().Below(4));
  for (int64_t& id : ids) id = actor.simulation().NewId();
  return WriteIds(actor, mode, ids);
}

Status DeleteIds(Actor& actor, const Ids& ids) {
  actor.intent().allows = [=](const Ids& before, const Ids& after) {
    return after == Without(before, ids) && after != before;
  };
  const uint64_t first = ModelOf(actor).latest();
  ARROW_ASSIGN_OR_RAISE(Table table, OpenToChange(actor));
  ARROW_ASSIGN_OR_RAISE(const DeleteResult result, Delete(table, IdIn(ids)));
  const Ids& left = ModelOf(actor).RowsOf(result.version);
  ModelOf(actor).Expect(result.version >= first && left == Without(left, ids),
                        actor.intent().name + " left rows");
  return result.rows_deleted > 0 ? ExpectCommitted(actor, result.version) : Status::OK();
}

Status RunDelete(Actor& actor) {
  Simulation& simulation = actor.simulation();
  const int64_t first = simulation.Below(kFirstRows);
  return DeleteIds(actor, {first, first + simulation.Below(3), 100 + simulation.Below(4),
                           kChangedFile + simulation.Below(8)});
}

Status CompactWith(Actor& actor, const CompactOptions& options) {
  // The table may remember a rival's sort key.
  actor.intent().allows = [keeps_order = options.forget_order](const Ids& before,
                                                               const Ids& after) {
    return keeps_order ? before == after : std::ranges::is_permutation(before, after);
  };
  ARROW_ASSIGN_OR_RAISE(Table table, OpenToChange(actor));
  ARROW_ASSIGN_OR_RAISE(const CompactResult result, Compact(table, options));
  return result.fragments_removed > 0 ? ExpectCommitted(actor, result.version) : Status::OK();
}

Status RunCompact(Actor& actor) {
  return CompactWith(actor, {.target_fragment_bytes = 6000 << actor.simulation().Below(4),
                             .forget_order = actor.simulation().Below(4) > 0});
}

Status RunSort(Actor& actor) { return CompactWith(actor, {.sort_by = {"source_file"}}); }

Status RunCluster(Actor& actor) { return CompactWith(actor, {.cluster = true}); }

Status RunWiden(Actor& actor) {
  actor.intent().allows = AreSame;
  ARROW_ASSIGN_OR_RAISE(Table table, OpenToChange(actor));
  return Widen(table, "x1", arrow::int64());
}

Status RunAddStats(Actor& actor) {
  actor.intent().allows = AreSame;
  ARROW_ASSIGN_OR_RAISE(Table table, OpenToChange(actor));
  return AddStats(table);
}

Status RunSetDefaults(Actor& actor) {
  actor.intent().allows = AreSame;
  ARROW_ASSIGN_OR_RAISE(Table table, OpenToChange(actor));
  return SetColumnDefaults(table, {.compression = "zstd"});
}

Status EditWith(Actor& actor, const std::function<Result<EditResult>(Table&)>& edit) {
  actor.intent().allows = AreSame;
  ARROW_ASSIGN_OR_RAISE(Table table, OpenToChange(actor));
  ARROW_ASSIGN_OR_RAISE(const EditResult result, edit(table));
  const bool has_changed = result.rows_updated > 0 || result.rule > 0;
  return has_changed ? ExpectCommitted(actor, result.version) : Status::OK();
}

Status RunUpdate(Actor& actor) {
  UpdateOptions options;
  options.filter = fmt::format("__global_attrs__.id % 3 <> {}", actor.simulation().Below(3));
  options.standing = actor.simulation().Below(3) == 0;
  return EditWith(actor, [&](Table& table) {
    return Update(table, {"v = -v", "v.attrs.sign = -coalesce(v.attrs.sign, 1)"}, options);
  });
}

Status RunRename(Actor& actor) {
  return EditWith(actor, [](Table& table) { return Rename(table, "v.attrs.note", "remark"); });
}

Status RunDrop(Actor& actor) {
  return EditWith(actor, [](Table& table) { return Drop(table, {"v.attrs.spare"}); });
}

Status RunReplace(Actor& actor) {
  const Ids& live = ModelOf(actor).RowsOf(ModelOf(actor).latest());
  const int64_t id = live.empty() ? 0 : live[actor.simulation().Below(std::ssize(live))];
  return EditWith(actor, [&](Table& table) { return Replace(table, IdIn({id}), SampleRow(id)); });
}

Status RunRestore(Actor& actor) {
  const uint64_t source = AnyListedVersion(actor);
  actor.intent().allows = [rows = ModelOf(actor).RowsOf(source)](const Ids&, const Ids& after) {
    return after == rows;
  };
  ARROW_ASSIGN_OR_RAISE(Table table, read::OpenTable(actor.environment()));
  ARROW_ASSIGN_OR_RAISE(const RestoreResult result, Restore(table, source));
  return ExpectCommitted(actor, result.version);
}

Status RunCleanup(Actor& actor) {
  Simulation& simulation = actor.simulation();
  const CleanupOptions options{.older_than = std::chrono::hours(simulation.Below(4) / 3),
                               .keep = 1 + simulation.Below(6) / 4};
  actor.intent().keeps = options.keep;
  ARROW_ASSIGN_OR_RAISE(const Table table, read::OpenTable(actor.environment()));
  return CleanupOldVersions(table, options).status();
}

Status RunPurge(Actor& actor) {
  Model& model = ModelOf(actor);
  // Some of these rows never were, which leaves a purge only the files of dead writers to remove.
  const Ids ids = {actor.simulation().Below(kFirstRows + 4)};
  actor.intent().keeps = 1;
  actor.intent().allows = [=](const Ids& before, const Ids& after) {
    return after == Without(before, ids);
  };
  ARROW_ASSIGN_OR_RAISE(Table table, read::OpenTable(actor.environment()));
  ARROW_ASSIGN_OR_RAISE(const PurgeResult result, Purge(table, IdIn(ids)));
  const bool is_in_a_version = std::ranges::any_of(model.Listed(), [&](uint64_t version) {
    return model.Has(version) && std::ranges::count(model.RowsOf(version), ids[0]) > 0;
  });
  model.Expect(!is_in_a_version && (!model.IsOnDisk(ids[0]) || !result.unchecked_files.empty()),
               fmt::format("{} left the row {}", actor.intent().name, ids[0]));
  return Status::OK();
}

Status RunSync(Actor& actor) {
  actor.intent().allows = [](const Ids& before, const Ids& after) {
    const Ids files = {kGoneFile, kChangedFile, kNewFile};
    const auto is_sound = [&](int64_t id) {
      const auto count = std::ranges::count(after, id);
      return id == kGoneFile ? count <= std::ranges::count(before, id)
                             : count <= 1 && count >= std::ranges::count(before, id);
    };
    // Its compaction follows the table's sort key.
    return std::ranges::is_permutation(Without(before, files), Without(after, files)) &&
           std::ranges::all_of(files, is_sound);
  };
  SyncOptions options{.force_removal = true};
  options.jobs = 1;
  options.compact = actor.simulation().Below(2) == 0;
  ARROW_ASSIGN_OR_RAISE(const SyncResult result,
                        archive::SyncTable(actor.environment(), {SyncFolder()}, options));
  const std::vector<uint64_t>& commits = actor.intent().commits;
  for (const std::string& file : result.added) {
    const int64_t id = std::stoll(file.substr(SyncFolder().size() + 1));
    ModelOf(actor).Expect(
        !commits.empty() && std::ranges::count(ModelOf(actor).RowsOf(commits[0]), id) == 1,
        actor.intent().name + " did not add " + file);
  }
  return Status::OK();
}

Status RunTag(Actor& actor) {
  const uint64_t version = AnyListedVersion(actor);
  ARROW_ASSIGN_OR_RAISE(const Table table, read::OpenTable(actor.environment(), version));
  const std::string name = fmt::format("v{}", version);
  const auto unsure = ModelOf(actor).unsure_tags.insert(table::TagFileName(name));
  const Status outcome = CreateTag(table, name);
  if (KindOf(outcome) != ErrorKind::kCommitUnknown) ModelOf(actor).unsure_tags.erase(unsure);
  ARROW_RETURN_NOT_OK(outcome);
  ModelOf(actor).Expect(ModelOf(actor).Has(version), actor.intent().name + " names no version");
  ModelOf(actor).holds.emplace(version, [] { return true; });
  return Status::OK();
}

Status ExpectRows(Actor& actor, const Table& table) {
  ARROW_ASSIGN_OR_RAISE(const Ids ids, ReadSampleRows(table));
  ModelOf(actor).Expect(
      ids == ModelOf(actor).RowsOf(table.version()),
      fmt::format("{} got {} from version {}", actor.intent().name, ids, table.version()));
  return Status::OK();
}

Status RunRead(Actor& actor) {
  ARROW_ASSIGN_OR_RAISE(const Table table,
                        read::OpenTable(actor.environment(), AnyListedVersion(actor)));
  return ExpectRows(actor, table);
}

Status RunPinnedRead(Actor& actor) {
  ARROW_ASSIGN_OR_RAISE(const Table table,
                        read::OpenTable(actor.environment(), AnyListedVersion(actor)));
  ARROW_ASSIGN_OR_RAISE(const Pin pin, Pin::Take(table));
  // A cleanup that froze in the act of removing can outlast a pin's wait.
  const auto is_held = [&] {
    return pin.status().ok() && !actor.simulation().weather().has_stalls;
  };
  const auto hold = ModelOf(actor).holds.emplace(table.version(), is_held);
  const Status read = ExpectRows(actor, table);
  ModelOf(actor).Expect(!is_held() || ModelOf(actor).Has(table.version()),
                        actor.intent().name + " held nothing");
  ModelOf(actor).holds.erase(hold);
  return read;
}

Status RunVerify(Actor& actor) {
  ARROW_ASSIGN_OR_RAISE(Table table, read::OpenTable(actor.environment()));
  ARROW_ASSIGN_OR_RAISE(const VerifyResult result, Verify(table, {.drop_damaged = true}));
  for (const Problem& problem : result.problems) {
    ModelOf(actor).Expect(
        ModelOf(actor).unsure_tags.contains(problem.file) ||
            (actor.simulation().weather().has_stalls && problem.file.starts_with("_refs")),
        fmt::format("{} cries wolf: {}", actor.intent().name, problem.message));
  }
  return Status::OK();
}

// Twice, so that the second finds what rivals have done to the source since the first.
Status RunCopy(Actor& actor) {
  Simulation& simulation = actor.simulation();
  table::Environment backup = actor.environment();
  backup.store = store::MakeMemoryStore([&simulation] { return simulation.now(); }, "backup");
  const bool is_of_one_version = simulation.Below(4) == 0;
  for (int round = 0; round < 2; ++round) {
    ARROW_ASSIGN_OR_RAISE(const Table table, read::OpenTable(actor.environment()));
    CopyOptions options;
    if (is_of_one_version) options.at = table.version();
    const Status outcome = maintenance::CopyTable(table, backup, options).status();
    const auto history = Must(table::History::List(*backup.store));
    ModelOf(actor).Expect(!outcome.ok() || history.latest() >= table.version(),
                          actor.intent().name + " left out the latest version");
    for (const uint64_t version : history.versions()) {
      const Status read = ExpectRows(actor, Must(read::OpenTable(backup, version)));
      ModelOf(actor).Expect(read.ok(), actor.intent().name + " is not whole: " + read.message());
    }
    ARROW_RETURN_NOT_OK(outcome);
  }
  return Status::OK();
}

constexpr Operation kOperations[] = {
    {"create", RunWrite<WriteMode::kCreate>, 0},
    {"append", RunWrite<WriteMode::kAppend>, 8},
    {"overwrite", RunWrite<WriteMode::kOverwrite>, 2},
    {"delete", RunDelete, 6},
    {"compact", RunCompact, 5},
    {"sort", RunSort},
    {"cluster", RunCluster},
    {"widen", RunWiden},
    {"add_stats", RunAddStats},
    {"set_defaults", RunSetDefaults},
    {"update", RunUpdate, 4},
    {"rename", RunRename},
    {"drop", RunDrop},
    {"replace", RunReplace, 2},
    {"restore", RunRestore, 5},
    {"cleanup", RunCleanup, 4, true},
    {"purge", RunPurge, 4, true},
    {"sync", RunSync, 2, true},
    {"tag", RunTag, 3},
    {"read", RunRead, 2},
    {"pinned_read", RunPinnedRead, 3},
    {"verify", RunVerify},
    {"copy", RunCopy, 2},
};

// What an operation says if a rival has taken away its version, name or row.
constexpr std::string_view kRacedAway[] = {"holds version", "has no variable", "has no field",
                                           "and picks none"};

// Rivals may get in the way, but must not make an operation report damage or a wrong row.
bool IsExcusable(Actor& actor, const Status& error) {
  switch (KindOf(error)) {
    case ErrorKind::kCommitConflict:
    case ErrorKind::kCommitUnknown:
    case ErrorKind::kVersionNotFound:
    case ErrorKind::kTableExists:
      return true;
    case ErrorKind::kInvalidArgument:
      // The names go with the last row, in the next compaction or purge.
      if (error.message().find("there is no variable or global attribute") != std::string::npos)
        return ModelOf(actor).HasBeenEmpty();
      return std::ranges::any_of(kRacedAway, [&](std::string_view text) {
        return error.message().find(text) != std::string::npos;
      });
    case ErrorKind::kOther:
      return actor.has_met_fault() && !error.IsUnknownError();
    default:
      return false;
  }
}

}  // namespace

std::span<const Operation> Operations() { return kOperations; }

const Operation& OperationNamed(std::string_view name) {
  return *std::ranges::find(kOperations, name, &Operation::name);
}

Status Perform(Actor& actor, const Operation& operation) {
  const Intent& intent = actor.Begin(std::string(operation.name));
  Status outcome = operation.run(actor);
  actor.simulation().Log(fmt::format("{} ends: {}", intent.name, outcome.ToString()));
  if (outcome.ok() || actor.has_crashed()) return outcome;
  ModelOf(actor).Expect(IsExcusable(actor, outcome),
                        fmt::format("{} fails: {}", intent.name, outcome.ToString()));
  ModelOf(actor).Expect(
      intent.commits.empty() || operation.has_steps || KindOf(outcome) == ErrorKind::kCommitUnknown,
      intent.name + " reports a failure, but has committed");
  return outcome;
}

void MakeHistory(Simulation& simulation) {
  Actor founder(simulation, "founder", {}, {});
  const std::function<Status()> steps[] = {
      [&] { return WriteIds(founder, WriteMode::kCreate, {0, 1, 2, 3}); },
      [&] { return WriteIds(founder, WriteMode::kAppend, {4, 5}); },
      [&] {
        return simulation.Below(3) == 0 ? DeleteIds(founder, {4, 5}) : CompactWith(founder, {});
      },
      [&] {
        return WriteIds(founder, WriteMode::kAppend, {kGoneFile, kChangedFile}, SyncFolder());
      },
      [&] { return WriteIds(founder, WriteMode::kAppend, {6, 7, 8, 9, 10, 11}); },
      [&] { return DeleteIds(founder, {2, 9}); }};
  simulation.Run({[&] {
    for (const auto& step : steps) {
      founder.Begin("history");
      const Status status = step();
      simulation.model().Expect(status.ok(), status.message());
    }
  }});
}

}  // namespace lance_nd::reliability
