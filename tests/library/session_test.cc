#include "tests/library/allocator.h"
#include "tests/library/models.h"

#include <catch2/generators/catch_generators.hpp>

#include <future>
#include <random>

namespace mlc::test {
namespace {

TEST_CASE("a warm call allocates nothing, and a freed session leaves nothing") {
  auto [path, shape] = GENERATE(table<std::string, std::vector<int64_t>>(
      {{convolutional, {64, 1, 8, 8}}, {attention, {200, 16}}, {recurrent, {4}}}));
  CAPTURE(path);
  Model model = load(path);
  Tensor input = wave(shape);
  // Workers stay for the life of the process.
  evaluate(createSession(model.get()), input);

  int64_t outstanding = outstandingAllocations(), cold = allocationsSoFar();
  Session session = createSession(model.get());
  require(call(session, input.view()));
  int64_t warm = allocationsSoFar();
  for (int calls = 0; calls < 10; ++calls)
    require(call(session, input.view()));
  int64_t inWarmCalls = allocationsSoFar() - warm;
  int64_t leaked = mlcSessionStat(session.get(), MLC_STAT_LEAKED_BYTES);
  session.reset();
  int64_t left = outstandingAllocations() - outstanding;

  CHECK(warm > cold);
  CHECK(inWarmCalls == 0);
  CHECK(leaked == 0);
  CHECK(left == 0);
}

TEST_CASE("100,000 calls with changing shapes leave memory flat") {
  Session session = createSession(load(attention).get());
  constexpr int64_t mostRows = 24;
  Tensor input = wave({mostRows, 16});
  std::mt19937 random(1);
  auto callWithRandomRows = [&](int calls) {
    while (calls-- > 0) {
      input.shape[0] = static_cast<int64_t>(random() % (mostRows + 1));
      require(call(session, input.view()));
    }
  };
  callWithRandomRows(1000);
  std::tuple before(allocationsSoFar(), mlcLiveBytes(),
                    mlcSessionStat(session.get(), MLC_STAT_ARENA_BYTES));
  callWithRandomRows(100'000);
  std::tuple after(allocationsSoFar(), mlcLiveBytes(),
                   mlcSessionStat(session.get(), MLC_STAT_ARENA_BYTES));
  CHECK(after == before);
}

TEST_CASE("eight sessions on eight threads each give what they give alone") {
  auto [path, shape] = GENERATE(
      table<std::string, std::vector<int64_t>>({{attention, {150, 16}}, {recurrent, {4}}}));
  Model model = load(path);
  auto work = [&, &shape = shape](int user) {
    Session session = createSession(model.get());
    std::vector<Floats> results(20);
    for (int step = 0; Floats &result : results)
      result = evaluate(session, wave(shape, 100 * user + step++));
    return results;
  };
  std::vector<std::future<std::vector<Floats>>> users(8);
  for (int user = 0; user < 8; ++user)
    users[user] = std::async(std::launch::async, work, user);
  for (auto &user : users)
    user.wait();
  for (int user = 0; user < 8; ++user)
    CHECK((users[user].get() == work(user)));
}

TEST_CASE("functions share a session's state, and sessions do not") {
  Model model = load(recurrent);
  REQUIRE(std::string(mlcModelFunctionName(model.get(), 1)) == "peek");
  CHECK(std::string(mlcModelState(model.get(), 0)->name) == "h");
  Session first = createSession(model.get()), second = createSession(model.get());
  model.reset();
  auto peek = [](const Session &session) {
    require(mlcSessionCall(session.get(), 1, nullptr, 0, nullptr, 0));
    return elementsOf(*mlcSessionResult(session.get(), 0));
  };
  Floats latest = evaluate(first, wave({4}));
  CHECK(peek(first) == latest);
  CHECK(peek(second) == Floats(4, 0.5));
  require(mlcSessionResetState(first.get()));
  CHECK(peek(first) == Floats(4, 0.5));
}

TEST_CASE("a guarded session gives the same results") {
  Options options = createOptions();
  require(mlcOptionsSetSeparateTemporaries(options.get(), true));
  Model model = load(attention, options);
  Session plain = createSession(model.get()), guarded = createSession(model.get());
  require(mlcSessionGuard(guarded.get()));
  for (int64_t rows : {1, 1, 7, 7, 97, 97})
    CHECK(evaluate(guarded, wave({rows, 16})) == evaluate(plain, wave({rows, 16})));
}

TEST_CASE("a call that would never end can be cancelled") {
  std::string type = GENERATE("tensor<1xf32>", "tensor<100000xf32>");
  std::string text = "!t = " + type + R"(
    func.func @main(%x: !t) -> !t {
      %y = scf.while (%now = %x) : (!t) -> !t {
        %c0 = arith.constant 0 : index
        %zero = arith.constant 0.0 : f32
        %first = tensor.extract %now[%c0] : !t
        %goesOn = arith.cmpf ogt, %first, %zero : f32
        scf.condition(%goesOn) %now : !t
      } do {
      ^bb0(%now: !t):
        %next = math.sqrt %now : !t
        scf.yield %next : !t
      }
      return %y : !t
    })";
  MlcModel *model = nullptr;
  require(
      mlcModelLoadFromMemory(text.data(), text.size(), "loop.mlir", createOptions().get(), &model));
  Tensor input = wave({mlcModelInput(model, 0, 0)->shape[0]}, 1);
  Session session = createSession(Model(model).get());
  auto endless = std::async(std::launch::async, [&] { return call(session, input.view()); });
  CHECK(endless.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout);
  mlcSessionSetCancelled(session.get(), true);
  CHECK(endless.get() == MLC_CANCELLED);

  input.data[0] = -1;
  CHECK(call(session, input.view()) == MLC_CANCELLED);
  mlcSessionSetCancelled(session.get(), false);
  CHECK(evaluate(session, input)[0] == -1);
}

TEST_CASE("a clone of options outlives them") {
  Options options = createOptions();
  require(mlcOptionsPinShape(options.get(), "image", 4, std::vector<int64_t>{3, 1, 8, 8}.data()));
  MlcOptions *clone = nullptr;
  require(mlcOptionsClone(options.get(), &clone));
  require(mlcOptionsAddState(options.get(), "no", "such"));
  CHECK(mlcOptionsStateCount(options.get()) == 1);
  options.reset(clone);
  CHECK_FALSE(mlcOptionsUsesCache(clone));
  CHECK(mlcModelInput(load(convolutional, options).get(), 0, 0)->shape[0] == 3);
}

} // namespace
} // namespace mlc::test
