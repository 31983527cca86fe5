// State that is declared as f32, and stored in 16 bits.
#include "tests/runtime/fake_model.h"

#include <catch2/generators/catch_generators.hpp>

#include <array>
#include <cmath>

namespace mlc::test {
namespace {

constexpr MlcElementType f32{kDLFloat, 32}, f16{kDLFloat, 16}, bf16{kDLBfloat, 16};

// Appends a column to "log" that holds the bits 0x4000, which are 2 in both narrow types.
FakeModel appender(MlcElementType stored) {
  return {[](MlcContext *context, const MlcBuffer *) {
            int64_t column = mlcRtGlobal(context, 0)->shape[1];
            mlcRtBeginStateWrite(context);
            const MlcGlobal *log =
                mlcRtResizeGlobal(context, 0, std::array<int64_t, 2>{2, column + 1}.data());
            for (int64_t row = 0; row < 2; ++row)
              static_cast<uint16_t *>(log->data)[row * log->capacity[1] + column] = 0x4000;
            return 0;
          },
          {},
          {},
          {{"log", {2, MLC_DYNAMIC}, stored}, {"count", {}}}};
}

void write(const Session &session, const Tensor &value) {
  DLTensor view = value.view();
  require(mlcSessionWriteState(session.get(), 0, &view));
}

TEST_CASE("narrow state is written and read as f32, and rounded to even") {
  Session half = appender(f16).start(), brain = appender(bf16).start();
  Tensor value{{2, 3}, {1 + 0x1p-11, 1 + 0x3p-11, 1 + 0x3p-8, -0x1p-24, INFINITY, 1 + 0x1p-8}};
  write(half, value);
  write(brain, value);
  CHECK(stateOf(half) == Floats{1, 1 + 0x1p-9, 1 + 0x3p-8, -0x1p-24, INFINITY, 1 + 0x1p-8});
  CHECK(stateOf(brain) == Floats{1, 1, 1 + 0x1p-6, -0x1p-24, INFINITY, 1});
}

TEST_CASE("a number that narrow state cannot hold is refused, and the state is kept") {
  Session half = appender(f16).start(), wide = appender(f32).start();
  Tensor large{{2, 1}, {1, 65520}};
  write(half, {{2, 1}, {3, 65519}});
  DLTensor view = large.view();
  checkFails(mlcSessionWriteState(half.get(), 0, &view), MLC_INVALID_ARGUMENT,
             "'log' has a number that is too large");

  std::filesystem::path file = makeFolder() / "state";
  write(wide, large);
  require(mlcSessionSaveState(wide.get(), file.c_str()));
  checkFails(mlcSessionLoadState(half.get(), file.c_str()), MLC_INVALID_STATE, "too large");
  CHECK(stateOf(half) == Floats{3, 65504});
}

TEST_CASE("narrow state grows, and is cloned and guarded") {
  Session session = appender(GENERATE(values({f16, bf16}))).start();
  CHECK(stateOf(session).empty());
  write(session, {{2, 2}, {1, 3, 5, 7}});
  require(call(session));
  CHECK(mlcSessionStat(session.get(), MLC_STAT_COPIED_BYTES) == 4 * sizeof(uint16_t));
  MlcSession *cloned = nullptr;
  require(mlcSessionClone(session.get(), &cloned));
  Session clone(cloned);
  require(mlcSessionGuard(clone.get()));
  require(call(clone));
  CHECK(stateOf(session) == Floats{1, 3, 2, 5, 7, 2});
  CHECK(stateOf(clone) == Floats{1, 3, 2, 2, 5, 7, 2, 2});
}

TEST_CASE("a view of narrow state lasts until the state changes") {
  Session session = appender(f16).start();
  write(session, {{2, 2}, {1, 3, 5, 7}});
  require(call(session));
  int64_t before = mlcLiveBytes();
  DLTensor view;
  require(mlcSessionReadState(session.get(), 0, &view));
  CHECK(view.dtype.bits == 32);
  CHECK(stateOf(session) == elementsOf(view));
  require(call(session));
  CHECK(mlcLiveBytes() == before);

  require(mlcSessionReadState(session.get(), 0, &view));
  std::array<int64_t, 2> shorter{2, 1};
  view.shape = shorter.data();
  require(mlcSessionWriteState(session.get(), 0, &view));
  CHECK(stateOf(session) == Floats{1, 5});
}

TEST_CASE("a state file does not depend on how state is stored") {
  constexpr const char *fixture = "tests/runtime/data/version_1.state";
  std::filesystem::path file = makeFolder() / "state";
  Session session = appender(GENERATE(values({f16, bf16}))).start();
  require(mlcSessionLoadState(session.get(), fixture));
  require(mlcSessionSaveState(session.get(), file.c_str()));
  CHECK(readFile(file) == readFile(fixture));

  require(call(session));
  require(mlcSessionSaveState(session.get(), file.c_str()));
  Session wide = appender(f32).start();
  require(mlcSessionLoadState(wide.get(), file.c_str()));
  CHECK(stateOf(wide) == Floats{1, 2, 3, 2, 10, 20, 30, 2});
}

TEST_CASE("stored types are checked, and a module of version 1 has none") {
  FakeModel fake = appender({kDLInt, 8});
  MlcModel *model = nullptr;
  checkFails(fake.load(&model), MLC_INVALID_MODEL, "state 'log' cannot be stored as i8");
  fake.abiVersion = MLC_ABI_VERSION + 1;
  checkFails(fake.load(&model), MLC_INVALID_MODEL, "needs a newer mlc");
  fake.abiVersion = 1;
  Session session = fake.start();
  write(session, {{2, 1}, {0.1F, 0.2F}});
  CHECK(stateOf(session) == Floats{0.1F, 0.2F});
}

} // namespace
} // namespace mlc::test
