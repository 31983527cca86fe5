#include "tests/runtime/fake_model.h"
#include "tests/runtime/float_mode.h"

#include <array>
#include <cfenv>
#include <cmath>

namespace mlc::test {
namespace {

// Reverses its elements, which goes wrong if the result shares the input's memory.
FakeModel reverser() {
  return {[](MlcContext *context, const MlcBuffer *x) {
            auto *y = static_cast<float *>(mlcRtResult(context, 0, 2, x->shape));
            for (int64_t i = 0, count = x->shape[0] * 2; y && i < count; ++i)
              y[i] = static_cast<const float *>(x->data)[count - 1 - i];
            return y ? 0 : 1;
          },
          {{"x", {MLC_DYNAMIC, 2}}},
          {{"y", {MLC_DYNAMIC, 2}}}};
}

TEST_CASE("a result goes to the session or to the caller's buffer") {
  Session session = reverser().start();
  Tensor x{{2, 2}, {1, 2, 3, 4}}, y{{2, 2}, Floats(4)};
  CHECK(evaluate(session, x) == Floats{4, 3, 2, 1});
  CHECK(evaluate(session, {{0, 2}, {}}).empty());
  CHECK(mlcSessionResult(session.get(), 1) == nullptr);

  DLTensor input = x.view(), result = y.view();
  require(mlcSessionCall(session.get(), 0, &input, 1, &result, 1));
  CHECK(y.data == Floats{4, 3, 2, 1});
  CHECK(mlcSessionResult(session.get(), 0)->data == y.data.data());

  checkFails(mlcSessionCall(session.get(), 0, &input, 1, &input, 1), MLC_INVALID_ARGUMENT,
             "'y' overlaps an input");
  y.shape[0] = 1;
  checkFails(mlcSessionCall(session.get(), 0, &input, 1, &result, 1), MLC_INVALID_ARGUMENT,
             "'y' is 1x2xf32, expected 2x2xf32");
  CHECK(mlcSessionResult(session.get(), 0) == nullptr);
}

TEST_CASE("a result can be the next call's input") {
  Session session = reverser().start();
  evaluate(session, {{2, 2}, {1, 2, 3, 4}});
  for (const Floats &expected : {Floats{1, 2, 3, 4}, Floats{4, 3, 2, 1}, Floats{1, 2, 3, 4}}) {
    require(call(session, *mlcSessionResult(session.get(), 0)));
    CHECK(elementsOf(*mlcSessionResult(session.get(), 0)) == expected);
  }
}

TEST_CASE("an input may have any strides and offset") {
  Session session = reverser().start();
  Tensor x{{2, 2}, {0, 1, 2, 3, 4}};
  std::array<int64_t, 2> strides{1, -2};
  DLTensor view = x.view();
  view.strides = strides.data();
  view.byte_offset = 3 * sizeof(float);
  require(call(session, view));
  CHECK(elementsOf(*mlcSessionResult(session.get(), 0)) == Floats{2, 4, 1, 3});
  CHECK(mlcSessionStat(session.get(), MLC_STAT_COPIED_BYTES) == 16);
  CHECK(mlcSessionStat(session.get(), MLC_STAT_LEAKED_BYTES) == 0);
}

TEST_CASE("a bad argument is named, and the session stays usable") {
  Session session = reverser().start();
  Tensor x{{1, 2}, {1, 2}};
  auto refuses = [&](const std::function<void(DLTensor &)> &change, const std::string &words) {
    std::vector<int64_t> shape = x.shape;
    DLTensor view = x.view();
    view.shape = shape.data();
    change(view);
    checkFails(call(session, view), MLC_INVALID_ARGUMENT, "input 'x' " + words);
  };
  refuses([](DLTensor &t) { t.shape[1] = 3; }, "is 1x3xf32, expected ?x2xf32");
  refuses([](DLTensor &t) { t.ndim = 1; }, "is 1xf32");
  refuses([](DLTensor &t) { t.dtype = {kDLUInt, 8, 1}; }, "is 1x2xui8");
  refuses([](DLTensor &t) { t.ndim = 17; }, "has a rank outside");
  refuses([](DLTensor &t) { t.shape[0] = -1; }, "has a negative");
  refuses([](DLTensor &t) { t.shape[0] = INT64_MAX; }, "has a negative or impossibly large");
  refuses([](DLTensor &t) { t.shape = nullptr; }, "has a null shape");
  refuses([](DLTensor &t) { t.data = nullptr; }, "has null data");
  refuses([](DLTensor &t) { t.device.device_type = kDLCUDA; }, "is not in the CPU's memory");
  checkFails(call(session), MLC_INVALID_ARGUMENT, "given 0 inputs, expected 1");
  checkFails(mlcSessionCall(session.get(), 1, nullptr, 0, nullptr, 0), MLC_INVALID_ARGUMENT,
             "no function number 1");
  checkFails(mlcSessionCall(nullptr, 0, nullptr, 0, nullptr, 0), MLC_INVALID_ARGUMENT,
             "'session' is null");
  CHECK(evaluate(session, x) == Floats{2, 1});
}

TEST_CASE("the caller's floating-point mode neither applies nor changes") {
  std::array<float, 2> halves{};
  FakeModel model{[&](MlcContext *context, const MlcBuffer *) {
    return dispatch(context, 2, 0, [&](int64_t piece, int64_t, void *) {
      volatile float smallest = std::numeric_limits<float>::min();
      halves.at(piece) = smallest / 2;
      return 0;
    });
  }};
  Session session = model.start(2);
  std::fenv_t usual;
  std::fegetenv(&usual);
  flushSubnormals();
  unsigned before = getFloatControls();
  MlcStatus status = call(session);
  unsigned after = getFloatControls();
  volatile float smallest = std::numeric_limits<float>::min(), flushed = smallest / 2;
  std::fesetenv(&usual);
  require(status);
  CHECK(after == before);
  CHECK(std::fpclassify(flushed) == FP_ZERO);
  CHECK(std::fpclassify(halves[0]) == FP_SUBNORMAL);
  CHECK(std::fpclassify(halves[1]) == FP_SUBNORMAL);
}

TEST_CASE("code for instructions that the CPU lacks is refused") {
  // No CPU has had both AMD's XOP and AVX-512.
  FakeModel fake{.cpuFeatures = "sse3,xop,avx512f"};
  MlcModel *model = nullptr;
  checkFails(fake.load(&model), MLC_INVALID_MODEL, "that this CPU lacks: ");
  CHECK(model == nullptr);
}

TEST_CASE("so is code for instructions that the runtime has not heard of") {
  MlcModel *model = nullptr;
  checkFails(FakeModel{.cpuFeatures = "avx1024,sse3,sse4"}.load(&model), MLC_INVALID_MODEL,
             "only a newer mlc knows: avx1024, sse4");
  checkFails(FakeModel{.cpuFeatures = "xop,ndd,avx10.2"}.load(&model), MLC_INVALID_MODEL,
             "that this CPU lacks: ");
}

} // namespace
} // namespace mlc::test
