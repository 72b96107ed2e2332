#include "task/task.h"

#include "testing.h"

namespace lance_nd {
namespace {

struct EchoTask {
  static constexpr std::string_view kName = "echo";
  task::Excerpt excerpt;
  std::map<std::string, Ranges> rows;
  std::optional<std::vector<std::string>> names;
  std::vector<Result<TimePoint>> outcomes;
  Status failure;

  Result<EchoTask> Run(const task::Context&) const {
    ARROW_RETURN_NOT_OK(failure);
    return *this;
  }
};

struct UnknownTask {
  static constexpr std::string_view kName = "unknown";
  int number = 0;

  Result<int> Run(const task::Context&) const { return number; }
};

class Tasks : public ::testing::Test {
 protected:
  using Edit = std::function<std::string(std::string)>;

  Tasks() { std::filesystem::create_directory(folder_ / table::kVersionFolder); }

  Executor Through(const Edit& on_task = std::identity(), const Edit& on_result = std::identity()) {
    return {
        [=, this](const std::string& task, const arrow::StopToken& stop) -> Result<std::string> {
          const task::Kind kind = task::Kind::Of<EchoTask>();
          return on_result(task::Run({&kind, 1}, on_task(task), folder_.path(), {}, stop));
        }};
  }

  static EchoTask Sample() {
    const file::Field leaf{.name = "item", .id = 1, .type = "float", .metadata = {{"k", "v"}}};
    const table::Fragment fragment{.id = 7,
                                   .files = {{.path = "a.lance", .fields = {1}, .place = {3}}},
                                   .deletions = table::DeletionFile{.is_bitmap = true, .count = 2},
                                   .physical_rows = 9};
    return {
        {5, {{{.name = "sst", .id = 0, .type = "list", .children = {leaf}}}}, "2.2", {fragment}},
        {{"a", {{1, 4}, {6, 7}}}, {"b", {}}},
        std::vector<std::string>(),
        {TimePoint(std::chrono::nanoseconds(-1)), Corrupt("torn")}};
  }

  TempDir folder_;
};

TEST_F(Tasks, ComeBackAsTheyWereSent) {
  const EchoTask sent = Sample();
  const EchoTask back = Must(task::Delegate(Through(), sent, {}));
  EXPECT_EQ(back.excerpt.version, 5);
  EXPECT_TRUE(back.excerpt.schema == sent.excerpt.schema);
  EXPECT_TRUE(back.excerpt.fragments == sent.excerpt.fragments);
  EXPECT_TRUE(back.rows == sent.rows && back.names == sent.names);
  EXPECT_EQ(Must(back.outcomes.at(0)), *sent.outcomes[0]);
  EXPECT_TRUE(Fails(back.outcomes.at(1), ErrorKind::kCorrupt, "torn"));
}

TEST_F(Tasks, KeepWhatAnErrorSays) {
  const auto outcome = [&](const Status& failure) {
    return task::Delegate(Through(), EchoTask{.failure = failure}, {}).status();
  };
  EXPECT_TRUE(Fails(outcome(InvalidArgument("no")), ErrorKind::kInvalidArgument, "no"));
  EXPECT_TRUE(outcome(Status::Cancelled("")).IsCancelled());
  EXPECT_TRUE(store::IsNotFound(outcome(SystemError(ENOENT, "open", "a"))));
  EXPECT_TRUE(
      Fails(task::Delegate(Through(), UnknownTask(), {}), ErrorKind::kInvalidArgument, "no task"));
}

TEST_F(Tasks, ReportDamageAtAnyByte) {
  for (size_t at = 0; at < 600; ++at) {
    const Edit cut = [&](const std::string& bytes) { return bytes.substr(0, at % bytes.size()); };
    const Edit flip = [&](std::string bytes) {
      bytes[at % bytes.size()] ^= 0x40;
      return bytes;
    };
    for (const Edit& edit : {cut, flip}) {
      ASSERT_TRUE(
          Fails(task::Delegate(Through(edit), Sample(), {}), ErrorKind::kCorrupt, "the task is"));
      ASSERT_TRUE(Fails(task::Delegate(Through(std::identity(), edit), Sample(), {}),
                        ErrorKind::kCorrupt, "result is"));
    }
  }
}

}  // namespace
}  // namespace lance_nd
