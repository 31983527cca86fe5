#include "tests/runtime/fake_model.h"

#include <catch2/generators/catch_generators.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <cstring>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace mlc::test {
namespace {

// As a product with a large weight is dispatched. Kernels with the same `Site` come from one place.
template <int Site = 0>
MlcErrorSite dispatchProduct(MlcContext *context, const Piece &piece, int64_t scratchBytes = 64) {
  auto kernel = [](const void *arguments, int64_t index, int64_t pieces, void *scratch) {
    return (*static_cast<const Piece *>(arguments))(index, pieces, scratch);
  };
  return mlcRtDispatch(context, kernel, &piece, /*maxPieces=*/12, scratchBytes, 0,
                       /*flops=*/1 << 26, /*bytes=*/1 << 26);
}

float firstOf(const MlcBuffer *input) { return *static_cast<const float *>(input->data); }

// Doubles its input in one kernel, and adds the first element to "sum" in another. A negative
// element fails the first kernel, and the first element 99 asks for too much scratch.
FakeModel doubler() {
  return {[](MlcContext *context, const MlcBuffer *inputs) {
            const auto *x = static_cast<const float *>(inputs->data);
            int64_t size = inputs->shape[0];
            auto *y = static_cast<float *>(mlcRtResult(context, 0, 1, &size));
            auto twice = [&](int64_t piece, int64_t pieces, void *scratch) {
              auto *own = static_cast<volatile float *>(scratch);
              for (int64_t i = size * piece / pieces; i < size * (piece + 1) / pieces; ++i) {
                if (x[i] < 0)
                  return 1;
                *own = x[i];
                y[i] = *own + x[i];
              }
              return 0;
            };
            if (MlcErrorSite error = y ? dispatchProduct(context, twice, x[0] == 99 ? -1 : 64) : 1)
              return error;
            mlcRtBeginStateWrite(context);
            return dispatch(context, 1, 0, [&](int64_t, int64_t, void *) {
              *static_cast<float *>(mlcRtGlobal(context, 0)->data) += x[0];
              return 0;
            });
          },
          {{"x", {MLC_DYNAMIC}}},
          {{"y", {MLC_DYNAMIC}}},
          {{"sum", {}}}};
}

struct Batch {
  Batch(const FakeModel &fake, int count, int32_t threads = 1) : statuses(count) {
    MlcModel *loaded = nullptr;
    require(fake.load(&loaded));
    Model model(loaded);
    for (int i = 0; i < count; ++i) {
      sessions.push_back(owners.emplace_back(createSession(loaded)).get());
      require(mlcSessionSetThreads(sessions.back(), threads));
    }
  }

  MlcStatus call(const std::vector<Floats> &inputs, const DLTensor *results = nullptr) {
    std::vector<Tensor> tensors(inputs.size());
    std::vector<DLTensor> views(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      tensors[i] = {{std::ssize(inputs[i])}, inputs[i]};
      views[i] = tensors[i].view();
    }
    return mlcSessionCallBatch(sessions.data(), static_cast<int32_t>(inputs.size()), 0,
                               views.data(), 1, results, results ? 1 : 0, statuses.data());
  }

  Floats result(int row) const { return elementsOf(*mlcSessionResult(sessions[row], 0)); }

  std::vector<Session> owners;
  std::vector<MlcSession *> sessions;
  std::vector<MlcStatus> statuses;
};

TEST_CASE("a batch gives each session its own results and state") {
  Batch batch(doubler(), 3, GENERATE(1, 2, 8));
  if (GENERATE(false, true))
    require(mlcSessionGuard(batch.sessions[1]));
  for (int round = 0; round < 20; ++round) {
    require(batch.call({{1}, Floats(1000, 2), {3, 4}}));
    REQUIRE(batch.result(0) == Floats{2});
    REQUIRE(batch.result(1) == Floats(1000, 4));
    REQUIRE(batch.result(2) == Floats{6, 8});
  }
  // Sessions leave, change places, and are called by themselves.
  std::swap(batch.sessions[0], batch.sessions[2]);
  require(batch.call({{3}, {2}}));
  require(batch.call({{3}}));
  CHECK(evaluate(batch.owners[0], {{1}, {1}}) == Floats{2});
  CHECK(stateOf(batch.owners[0]) == Floats{21});
  CHECK(stateOf(batch.owners[1]) == Floats{42});
  CHECK(stateOf(batch.owners[2]) == Floats{66});
}

TEST_CASE("a batch stacks few rows, unless one fails or the model is older than that") {
  struct Words {
    const float *x;
    int64_t rows;
    float *y;
  };
  // Adds the number of rows that it is run on. A negative row fails it.
  auto kernel = [](const void *arguments, int64_t, int64_t, void *) {
    auto [x, rows, y] = *static_cast<const Words *>(arguments);
    std::transform(x, x + rows, y, [rows](float row) { return row + static_cast<float>(rows); });
    return std::any_of(x, x + rows, [](float row) { return row < 0; }) ? 1 : 0;
  };
  FakeModel fake{[=](MlcContext *context, const MlcBuffer *inputs) {
                   Words words{static_cast<const float *>(inputs->data), inputs->shape[0],
                               static_cast<float *>(mlcRtResult(context, 0, 1, inputs->shape))};
                   return mlcRtDispatch(context, kernel, &words, 1, 0, 0, 0, 0);
                 },
                 {{"x", {MLC_DYNAMIC}}},
                 {{"y", {MLC_DYNAMIC}}}};
  fake.words = {{MLC_WORD_INPUT_ROWS, 4, 1}, {MLC_WORD_ROW_COUNT}, {MLC_WORD_OUTPUT_ROWS, 4, 1}};
  Batch batch(fake, 3);
  require(batch.call({Floats(9, 0), {10}, {20, 30}}));
  CHECK(batch.result(0) == Floats(9, 9));
  CHECK(batch.result(1) == Floats{13});
  CHECK(batch.result(2) == Floats{23, 33});

  CHECK(batch.call({{10}, {-1}}) == MLC_RUN_ERROR);
  CHECK(batch.result(0) == Floats{11});

  fake.abiVersion = 3;
  Batch older(fake, 2);
  require(older.call({{10}, {20}}));
  CHECK(older.result(1) == Floats{21});
}

TEST_CASE("a batch fills the caller's buffers, and allocates nothing once it is warm") {
  Batch batch(doubler(), 2, 2);
  Tensor given{{2}, {0, 0}};
  std::array results{DLTensor{}, given.view()};
  require(batch.call({{1}, {2, 3}}, results.data()));
  int64_t allocations = mlcSessionStat(batch.sessions[0], MLC_STAT_ALLOCATIONS);
  require(batch.call({{4}, {5, 6}}, results.data()));
  CHECK(batch.result(0) == Floats{8});
  CHECK(given.data == Floats{10, 12});
  CHECK(mlcSessionStat(batch.sessions[0], MLC_STAT_ALLOCATIONS) == allocations);
}

TEST_CASE("a session that fails leaves the rest of its batch alone") {
  Batch batch(doubler(), 4, GENERATE(1, 4));
  checkFails(batch.call({{1}, {2, -1}, {3}, {4}}), MLC_RUN_ERROR, "line 1: it failed");
  CHECK(batch.statuses == std::vector{MLC_OK, MLC_RUN_ERROR, MLC_OK, MLC_OK});
  CHECK(!mlcSessionError(batch.sessions[0]));
  CHECK(!mlcSessionResult(batch.sessions[1], 0));

  checkFails(batch.call({{1}, {2}, {99}, {-4}}), MLC_OUT_OF_MEMORY, "bytes of scratch");
  CHECK(batch.statuses == std::vector{MLC_OK, MLC_OK, MLC_OUT_OF_MEMORY, MLC_RUN_ERROR});
  CHECK(!mlcSessionError(batch.sessions[1]));
  CHECK_THAT(mlcSessionError(batch.sessions[2]), ContainsSubstring("bytes of scratch"));
  CHECK_THAT(mlcSessionError(batch.sessions[3]), ContainsSubstring("line 1: it failed"));
  for (int row = 0; float sum : {2, 2, 3, 4})
    CHECK(stateOf(batch.owners[row++]) == Floats{sum});
}

TEST_CASE("a list of sessions is refused as a whole") {
  Batch batch(doubler(), 2);
  Session stranger = doubler().start();
  auto refuses = [&](MlcSession *second, const std::string &words) {
    batch.sessions[1] = second;
    checkFails(batch.call({{1}, {2}}), MLC_INVALID_ARGUMENT, "session 1 of the batch " + words);
    CHECK(batch.statuses == std::vector(2, MLC_INVALID_ARGUMENT));
  };
  refuses(nullptr, "is null");
  refuses(batch.sessions[0], "is given twice");
  refuses(stranger.get(), "belongs to another model");
  CHECK(stateOf(batch.owners[0]) == Floats{0});
  CHECK(evaluate(batch.owners[0], {{1}, {1}}) == Floats{2});

  batch.sessions[1] = batch.owners[1].get();
  auto callWithoutInputs = [&](MlcSession *const *sessions, int32_t count) {
    return mlcSessionCallBatch(sessions, count, 0, nullptr, 1, nullptr, 0, nullptr);
  };
  CHECK(callWithoutInputs(nullptr, 0) == MLC_OK);
  CHECK(callWithoutInputs(nullptr, 2) == MLC_INVALID_ARGUMENT);
  CHECK(callWithoutInputs(batch.sessions.data(), -1) == MLC_INVALID_ARGUMENT);
  checkFails(callWithoutInputs(batch.sessions.data(), 2), MLC_INVALID_ARGUMENT, "'inputs' is null");
}

TEST_CASE("each slice runs for every session in turn, also after their paths have parted") {
  std::string order;
  // Runs one kernel as often as its input says, and then another.
  FakeModel fake{[&](MlcContext *context, const MlcBuffer *inputs) {
                   auto count = static_cast<int>(firstOf(inputs));
                   for (int i = 0; i < count; ++i)
                     dispatchProduct<0>(context, [](int64_t, int64_t, void *) { return 0; });
                   return dispatchProduct<1>(context, [&](int64_t piece, int64_t pieces, void *) {
                     order += pieces == 12 && piece < 3 ? std::to_string(count) : "";
                     return 0;
                   });
                 },
                 {{"x", {1}}}};
  require(Batch(fake, 3).call({{2}, {0}, {1}}));
  CHECK(order == "201201201");
}

TEST_CASE("each session of a batch profiles its own share") {
  Batch batch(doubler(), 2, 2);
  mlcSessionSetProfiling(batch.sessions[1], true);
  require(batch.call({{1}, {2}}));
  CHECK(mlcSessionProfile(batch.sessions[0], 0)->calls == 0);
  CHECK(mlcSessionProfile(batch.sessions[1], 0)->calls == 2);
  CHECK(mlcSessionProfile(batch.sessions[1], 0)->nanoseconds > 0);
}

TEST_CASE("a batch has deep stacks, and does not depend on the caller's rounding") {
  FakeModel fake{[](MlcContext *context, const MlcBuffer *) {
                   std::array<char, 4 << 20> frame;
                   std::memset(frame.data(), 1, frame.size());
                   return dispatchProduct(context, [&](int64_t, int64_t, void *) {
                     volatile float tiny = 0x1p-30F;
                     return static_cast<float>(frame[0]) + tiny == 1 ? 0 : 1;
                   });
                 },
                 {{"x", {1}}}};
  Batch batch(fake, 2);
  std::fesetround(FE_UPWARD);
  MlcStatus status = batch.call({{1}, {2}});
  volatile float tiny = 0x1p-30F;
  volatile float sum = 1 + tiny;
  std::fesetround(FE_TONEAREST);
  CHECK(status == MLC_OK);
  CHECK(sum > 1);
}

TEST_CASE("the sessions of a batch can go on in another thread, or in a forked child") {
  Batch batch(doubler(), 2);
  require(batch.call({{1}, {2}}));
  std::thread([&] { require(batch.call({{1}, {2}})); }).join();
  pid_t child = fork();
  if (child == 0)
    _exit(batch.call({{1}, {2}}) == MLC_OK && stateOf(batch.owners[1]) == Floats{6} ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("kernels that are dispatched together run in turn for each session of a batch") {
  std::array<std::atomic<int>, 2> finished{};
  MlcModel *loaded = nullptr;
  require(FakeModel{[&](MlcContext *context, const MlcBuffer *) {
            Piece first = [&](int64_t piece, int64_t, void *) {
              finished[0] += piece == 0;
              return 0;
            };
            Piece second = [&](int64_t piece, int64_t, void *) {
              finished[1] += piece == 0;
              return finished[0] == 2 ? 0 : 1;
            };
            std::array launches = {launchOf(4, 0, first), launchOf(4, 0, second)};
            return mlcRtDispatchAll(context, launches.data(), launches.size());
          }}.load(&loaded));
  Model model(loaded);
  Session one = createSession(loaded), other = createSession(loaded);
  std::array sessions = {one.get(), other.get()};
  require(mlcSessionCallBatch(sessions.data(), 2, 0, nullptr, 0, nullptr, 0, nullptr));
  CHECK(finished[1] == 2);
}

} // namespace
} // namespace mlc::test
