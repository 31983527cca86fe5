#include "tests/runtime/fake_model.h"
#include "tests/runtime/mutate.h"

#include <array>
#include <sys/resource.h>

namespace fs = std::filesystem;

namespace mlc::test {
namespace {

// Appends its input as a column of "log", and counts the calls. A negative input fails midway.
FakeModel logger() {
  return {[](MlcContext *context, const MlcBuffer *inputs) {
            const auto *x = static_cast<const float *>(inputs->data);
            int64_t column = mlcRtGlobal(context, 0)->shape[1];
            mlcRtBeginStateWrite(context);
            const MlcGlobal *log =
                mlcRtResizeGlobal(context, 0, std::array<int64_t, 2>{2, column + 1}.data());
            if (!log || x[0] < 0)
              return 1;
            for (int64_t row = 0; row < 2; ++row)
              static_cast<float *>(log->data)[row * log->capacity[1] + column] = x[row];
            *static_cast<float *>(mlcRtGlobal(context, 1)->data) += 1;
            return 0;
          },
          {{"x", {2}}},
          {},
          {{"log", {2, MLC_DYNAMIC}}, {"count", {}}}};
}

MlcStatus append(const Session &session, float value) {
  return call(session, Tensor{{2}, {value, 10 * value}}.view());
}

Session startWith(const Floats &values) {
  Session session = logger().start();
  for (float value : values)
    require(append(session, value));
  return session;
}

TEST_CASE("a global grows without being copied on every call") {
  Session session = startWith({1, 2, 3});
  CHECK(stateOf(session) == Floats{1, 2, 3, 10, 20, 30});
  for (int step = 3; step < 1000; ++step)
    require(append(session, 4));
  CHECK(stateOf(session, 1) == Floats{1000});
  CHECK(mlcSessionStat(session.get(), MLC_STAT_COPIED_BYTES) == 1023 * 2 * sizeof(float));
}

TEST_CASE("state can be written, cloned and reset") {
  Session session = startWith({1, 2, 3});
  MlcSession *cloned = nullptr;
  require(mlcSessionClone(session.get(), &cloned));
  Session clone(cloned);

  DLTensor view;
  require(mlcSessionReadState(session.get(), 0, &view));
  std::array<int64_t, 2> shorter{2, 2};
  view.shape = shorter.data();
  require(mlcSessionWriteState(session.get(), 0, &view));
  require(append(session, 5));
  CHECK(stateOf(session) == Floats{1, 2, 5, 10, 20, 50});

  checkFails(mlcSessionWriteState(session.get(), 1, &view), MLC_INVALID_ARGUMENT,
             "state 'count' is 2x2xf32, expected f32");
  checkFails(mlcSessionReadState(session.get(), 2, &view), MLC_INVALID_ARGUMENT,
             "no state number 2");
  require(mlcSessionResetState(session.get()));
  CHECK(stateOf(session).empty());
  CHECK(stateOf(session, 1) == Floats{0});

  require(mlcSessionGuard(clone.get()));
  require(append(clone, 4));
  CHECK(stateOf(clone) == Floats{1, 2, 3, 4, 10, 20, 30, 40});
}

TEST_CASE("state is cut back where it lies") {
  Session session = startWith({1, 2, 3});
  int64_t allocations = mlcSessionStat(session.get(), MLC_STAT_ALLOCATIONS);
  int64_t copied = mlcSessionStat(session.get(), MLC_STAT_COPIED_BYTES);
  require(mlcSessionTruncateState(session.get(), "log", 1, 1));
  require(append(session, 5));
  CHECK(stateOf(session) == Floats{1, 5, 10, 50});
  for (const char *names : {"l*", "*g", "*l*o*g*", "**og"})
    require(mlcSessionTruncateState(session.get(), names, -1, 2));
  require(mlcSessionTruncateState(session.get(), "log", -1, 0));
  require(append(session, 6));
  CHECK(stateOf(session) == Floats{6, 60});
  CHECK(mlcSessionStat(session.get(), MLC_STAT_ALLOCATIONS) == allocations);
  CHECK(mlcSessionStat(session.get(), MLC_STAT_COPIED_BYTES) == copied);
}

TEST_CASE("a cut that is refused changes nothing") {
  Session session = startWith({1, 2});
  auto refuses = [&](const char *names, int32_t axis, int64_t size, const std::string &words) {
    checkFails(mlcSessionTruncateState(session.get(), names, axis, size), MLC_INVALID_ARGUMENT,
               words);
  };
  refuses("*", 1, 1, "state 'count' is f32, which has no dynamic axis 1");
  for (int32_t axis : {0, 2, -3})
    refuses("log", axis, 1, "no dynamic axis");
  refuses("log", 1, 3, "cannot cut state 'log' back to 3 positions: it has 2");
  refuses("log", 1, -1, "back to -1 positions");
  for (const char *names : {"", "lo", "logs", "l?g", "*x*", "*o"})
    refuses(names, 1, 1, "no state named");
  CHECK(stateOf(session) == Floats{1, 2, 10, 20});
  CHECK(append(session, -1) == MLC_RUN_ERROR);
  CHECK(mlcSessionTruncateState(session.get(), "log", 1, 2) == MLC_INVALID_STATE);
}

TEST_CASE("torn state is refused until it is reset or loaded") {
  fs::path file = makeFolder() / "state";
  Session session = startWith({1});
  require(mlcSessionSaveState(session.get(), file.c_str()));
  checkFails(append(session, -1), MLC_RUN_ERROR, "line 1: it failed (the state was partly written");
  checkFails(append(session, 2), MLC_INVALID_STATE, "reset or load");
  checkFails(mlcSessionSaveState(session.get(), file.c_str()), MLC_INVALID_STATE, "reset or load");
  require(mlcSessionLoadState(session.get(), file.c_str()));
  require(append(session, 2));
  CHECK(stateOf(session) == Floats{1, 2, 10, 20});
  CHECK(append(session, -1) == MLC_RUN_ERROR);
  require(mlcSessionResetState(session.get()));
  CHECK(append(session, 2) == MLC_OK);
}

constexpr const char *fixture = "tests/runtime/data/version_1.state";

TEST_CASE("version 1 of the state file is still written and read") {
  fs::path file = makeFolder() / "state";
  require(mlcSessionSaveState(startWith({1, 2, 3}).get(), file.c_str()));
  CHECK(readFile(file) == readFile(fixture));
  Session session = startWith({});
  require(mlcSessionLoadState(session.get(), fixture));
  CHECK(stateOf(session) == Floats{1, 2, 3, 10, 20, 30});
  CHECK(stateOf(session, 1) == Floats{3});
}

TEST_CASE("a bad state file is refused by name, and changes nothing") {
  fs::path file = makeFolder() / "state";
  Session session = startWith({7});
  std::string good = readFile(fixture);
  auto refuses = [&](const std::string &bytes, const std::string &words) {
    writeFile(file, bytes);
    checkFails(mlcSessionLoadState(session.get(), file.c_str()), MLC_INVALID_STATE,
               "'" + file.native() + "' " + words);
  };
  for (size_t size = 0; size < good.size(); ++size)
    refuses(good.substr(0, size), "is truncated");
  refuses(good + "\n", "is damaged");
  refuses("hello", "is not an mlc state file");
  refuses(std::string(good).replace(8, 1, "\2"), "has version 2");
  refuses(std::string(good).replace(45, 1, "\1"), "is damaged: its checksum");
  checkFails(mlcSessionLoadState(session.get(), file.parent_path().c_str()), MLC_FILE_ERROR,
             "it is a folder");

  Mutator mutator;
  for (int round = 0; round < 2000; ++round)
    refuses(mutator.mutate(good), "");
  CHECK(stateOf(session) == Floats{7, 70});

  FakeModel other = logger(), renamed = logger();
  other.identity = 8;
  renamed.globals[0].name = "another input";
  for (const FakeModel &model : {other, renamed})
    checkFails(mlcSessionLoadState(model.start().get(), fixture), MLC_INVALID_STATE,
               "belongs to another model");
}

TEST_CASE("a save that fails leaves the earlier file whole") {
  fs::path file = makeFolder() / "state";
  writeFile(file, "earlier");
  Session session = startWith(Floats(100, 1));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  rlimit small{100, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  MlcStatus status = mlcSessionSaveState(session.get(), file.c_str());
  setrlimit(RLIMIT_FSIZE, &usual);
  checkFails(status, MLC_FILE_ERROR, "File too large");
  CHECK(readFile(file) == "earlier");
  CHECK(countFiles(file.parent_path()) == 1);
}

TEST_CASE("saving keeps a link and a file's permissions") {
  fs::path folder = makeFolder();
  writeFile(folder / "private", "");
  fs::permissions(folder / "private", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("private", folder / "link");
  require(mlcSessionSaveState(startWith({1, 2, 3}).get(), (folder / "link").c_str()));
  CHECK(readFile(folder / "private") == readFile(fixture));
  CHECK(fs::status(folder / "private").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

} // namespace
} // namespace mlc::test
