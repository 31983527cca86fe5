#include "tests/runtime/fake_model.h"

#include <algorithm>
#include <array>

namespace mlc::test {
namespace {

MlcValueInfo infoOf(const Value &value) {
  static constexpr std::array noNames{"", "", "", ""};
  return {value.name,
          {kDLFloat, 32},
          static_cast<int32_t>(value.shape.size()),
          value.shape.data(),
          noNames.data()};
}

MlcErrorSite enter(MlcContext *context, const MlcBuffer *inputs, const void *const *weights) {
  return static_cast<const FakeModel *>(*weights)->body(context, inputs);
}

struct Tables {
  explicit Tables(FakeModel original) : fake(std::move(original)) {
    std::ranges::transform(fake.inputs, std::back_inserter(inputs), infoOf);
    std::ranges::transform(fake.results, std::back_inserter(results), infoOf);
    for (const Value &global : fake.globals) {
      std::vector<int64_t> &shape = initialShapes.emplace_back(global.shape);
      std::ranges::replace(shape, MLC_DYNAMIC, 0);
      globals.push_back({infoOf(global), shape.data(), -1});
      storedElements.push_back(global.stored);
    }
    function = {"main",
                enter,
                static_cast<int32_t>(inputs.size()),
                static_cast<int32_t>(results.size()),
                inputs.data(),
                results.data()};
    module = {.abiVersion = fake.abiVersion,
              .functionCount = 1,
              .globalCount = static_cast<int32_t>(globals.size()),
              .errorCount = 1,
              .kernelCount = 1,
              .identity = fake.identity,
              .cpuFeatures = fake.cpuFeatures,
              .functions = &function,
              .globals = globals.data(),
              .errors = &error,
              .kernels = &kernel,
              .storedElements = storedElements.data(),
              .stackings = &stacking};
  }

  FakeModel fake;
  const void *weight = &fake;
  std::vector<MlcValueInfo> inputs, results;
  std::vector<std::vector<int64_t>> initialShapes;
  std::vector<MlcGlobalInfo> globals;
  std::vector<MlcElementType> storedElements;
  MlcFunctionInfo function{};
  const char *error = "line 1: it failed";
  MlcKernelInfo kernel{"kernel_0", "a plan"};
  MlcStacking stacking{std::ssize(fake.words), fake.words.data()};
  MlcModule module{};
};

} // namespace

MlcStatus FakeModel::load(MlcModel **model) const {
  auto *tables = new Tables(*this);
  MlcModelParts parts{.module = &tables->module,
                      .weights = &tables->weight,
                      .release = [](void *owner) { delete static_cast<Tables *>(owner); },
                      .owner = tables};
  return mlcAdoptModel(&parts, model);
}

Session FakeModel::start(int32_t threads) const {
  MlcModel *model = nullptr;
  require(load(&model));
  Session session = createSession(Model(model).get());
  require(mlcSessionSetThreads(session.get(), threads));
  return session;
}

MlcLaunch launchOf(int64_t maxPieces, int64_t scratchBytes, const Piece &piece) {
  auto kernel = [](const void *arguments, int64_t index, int64_t pieces, void *scratch) {
    return (*static_cast<const Piece *>(arguments))(index, pieces, scratch);
  };
  return {kernel, &piece, maxPieces, scratchBytes, /*kernelIndex=*/0, /*flops=*/10, /*bytes=*/20};
}

MlcErrorSite dispatch(MlcContext *context, int64_t maxPieces, int64_t scratchBytes,
                      const Piece &piece) {
  MlcLaunch launch = launchOf(maxPieces, scratchBytes, piece);
  return mlcRtDispatch(context, launch.kernel, launch.arguments, maxPieces, scratchBytes,
                       launch.kernelIndex, launch.flops, launch.bytes);
}

} // namespace mlc::test
