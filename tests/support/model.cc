#include "tests/support/model.h"

#include "cli/io/values.h"
#include "compiler/compiler.h"
#include "compiler/dialect/dialect.h"
#include "runtime/host.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"

#include <catch2/catch_test_macros.hpp>
#include <random>

using namespace mlir;

namespace mlc::test {
namespace {

template <typename T>
T take(llvm::Expected<T> value) {
  if (!value)
    FAIL(llvm::toString(value.takeError()));
  return std::move(*value);
}

void check(MlcStatus status) {
  if (status != MLC_OK)
    FAIL(mlcLastError());
}

OwningOpRef<ModuleOp> parse(MLIRContext &context, StringRef text) {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, &context, "test.mlir");
  if (!module)
    FAIL("cannot parse:\n" << text.take_front(4000).str());
  Builder builder(&context);
  for (auto function : module->getOps<func::FuncOp>()) {
    for (unsigned index = 0; function.isPublic() && index < function.getNumArguments(); ++index)
      if (!function.getArgAttr(index, nameAttrName))
        function.setArgAttr(index, nameAttrName, builder.getStringAttr("arg" + Twine(index)));
    for (unsigned index = 0; function.isPublic() && index < function.getNumResults(); ++index)
      if (!function.getResultAttr(index, nameAttrName))
        function.setResultAttr(index, nameAttrName, builder.getStringAttr("result" + Twine(index)));
  }
  return module;
}

struct Owner {
  std::unique_ptr<MLIRContext> context = createContext();
  CompiledModel compiled;
};

} // namespace

Tensor tensor(StringRef literal) { return take(io::readValue(literal)); }

Tensors tensors(const std::vector<std::string> &literals) {
  Tensors values;
  for (const std::string &literal : literals)
    values.push_back(tensor(literal));
  return values;
}

Tensor seeded(DLDataType type, ArrayRef<int64_t> shape, uint64_t seed) {
  Tensor result = take(Tensor::create(type, shape));
  Tensor numbers = type.code == kDLComplex ? result.parts() : result;
  std::mt19937_64 random(seed);
  for (int64_t index = 0, count = numbers.elementCount(); index < count; ++index) {
    if (io::isFloat(numbers.type()))
      numbers.setNumber(index, static_cast<double>(random() >> 40) * 0x1p-23 - 1);
    else
      numbers.setInteger(index, static_cast<int64_t>(random() % (type.code == kDLBool ? 2 : 8)));
  }
  return result;
}

std::string seededConstant(int64_t count, uint64_t seed) {
  return "dense<\"0x" + llvm::toHex(seeded(io::f32Type, count, seed).bytes()) + "\">";
}

Model::Model(StringRef text, const CompileOptions &options) : Model(take(compile(text, options))) {}

llvm::Expected<Model> Model::compile(StringRef text, const CompileOptions &options) {
  auto owner = std::make_unique<Owner>();
  if (llvm::Error error =
          mlc::compile(*parse(*owner->context, text), options, {.checksStages = true})
              .moveInto(owner->compiled))
    return error;
  MlcModelParts parts{.module = owner->compiled.module,
                      .weights = owner->compiled.weights.data(),
                      .release = [](void *held) { delete static_cast<Owner *>(held); },
                      .owner = owner.release()};
  Model result;
  MlcModel *model = nullptr;
  check(mlcAdoptModel(&parts, &model));
  result.model.reset(model, mlcModelFree);
  MlcSession *session = nullptr;
  check(mlcSessionCreate(model, &session));
  result.ownSession.reset(session, mlcSessionFree);
  return result;
}

MlcStatus Model::invoke(const Tensors &inputs, int32_t function) {
  auto views = llvm::map_to_vector(inputs, [](const Tensor &input) { return input.view(); });
  return mlcSessionCall(session(), function, views.data(), static_cast<int32_t>(views.size()),
                        nullptr, 0);
}

Tensors Model::call(const Tensors &inputs, int32_t function) {
  check(invoke(inputs, function));
  REQUIRE(stat(MLC_STAT_LEAKED_BYTES) == 0);
  Tensors results;
  for (int32_t index = 0; index < mlcModelResultCount(get(), function); ++index)
    results.push_back(take(Tensor::copyOf(*mlcSessionResult(session(), index))));
  return results;
}

std::string Model::failureOf(const Tensors &inputs, int32_t function) {
  REQUIRE(invoke(inputs, function) != MLC_OK);
  return mlcLastError();
}

Tensors Model::seededInputs(uint64_t seed, int64_t dynamicSize, int32_t function) const {
  Tensors inputs;
  for (int32_t index = 0; index < mlcModelInputCount(get(), function); ++index) {
    const MlcTensorInfo *info = mlcModelInput(get(), function, index);
    std::vector<int64_t> shape(info->shape, info->shape + std::max(info->rank, 0));
    llvm::replace(shape, int64_t{MLC_DYNAMIC}, dynamicSize);
    inputs.push_back(seeded(info->dtype, shape, seed * 1000 + index));
  }
  return inputs;
}

void requireClose(const Tensors &actual, const Tensors &expected, const io::Tolerance &tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (size_t index = 0; index < actual.size(); ++index) {
    std::string difference =
        io::findDifference(actual[index], expected[index], tolerance).value_or("");
    CAPTURE(index, difference);
    REQUIRE(difference.empty());
  }
}

std::vector<Model> compileBothWays(StringRef text, CompileOptions options) {
  std::vector<Model> models = {Model(text, options)};
  options.planArena = false;
  check(mlcSessionGuard(models.emplace_back(text, options).session()));
  return models;
}

void requireSameAsPlain(StringRef text, const CompileOptions &options,
                        const std::vector<int64_t> &dynamicSizes, const io::Tolerance &tolerance) {
  INFO(text.take_front(4000).str());
  CompileOptions oracleOptions = options;
  oracleOptions.optimize = false;
  Model oracle(text, oracleOptions);
  for (Model &tuned : compileBothWays(text, options)) {
    for (int64_t size : dynamicSizes) {
      Tensors inputs = oracle.seededInputs(size, size), expected = oracle.call(inputs);
      for (int32_t threads : {1, 3}) {
        CAPTURE(size, threads);
        check(mlcSessionSetThreads(tuned.session(), threads));
        requireClose(tuned.call(inputs), expected, tolerance);
      }
    }
  }
}

std::string compileErrorOf(StringRef text, const CompileOptions &options) {
  llvm::Error error = Model::compile(text, options).takeError();
  bool blamesTheModel = error && !error.isA<CompilerBug>();
  std::string message = llvm::toString(std::move(error));
  CAPTURE(message);
  REQUIRE(blamesTheModel);
  return message;
}

std::string emit(StringRef text, StringRef stage, const CompileOptions &options) {
  std::unique_ptr<MLIRContext> context = createContext();
  std::string printed;
  llvm::raw_string_ostream out(printed);
  if (llvm::Error error = emitStage(*parse(*context, text), options, stage, out))
    FAIL(llvm::toString(std::move(error)));
  return printed;
}

std::string plansOf(StringRef text, const CompileOptions &options) {
  std::unique_ptr<MLIRContext> context = createContext();
  std::vector<Remark> remarks;
  if (llvm::Error error = explain(*parse(*context, text), options, {.remarks = &remarks}))
    FAIL(llvm::toString(std::move(error)));
  std::vector<std::string> plans;
  for (const Remark &remark : remarks)
    if (remark.topic == Remark::Topic::Product)
      plans.push_back(remark.text);
  return llvm::join(plans, "; ");
}

std::string kernelsOf(StringRef text, const CompileOptions &options) {
  std::unique_ptr<MLIRContext> context = createContext();
  OwningOpRef<ModuleOp> module = parse(*context, text);
  if (llvm::Error error = emitStage(*module, options, "generate", llvm::nulls()))
    FAIL(llvm::toString(std::move(error)));
  std::vector<std::string> kernels;
  module->walk([&](DispatchOp dispatch) { kernels.push_back(dispatch.getDetail().str()); });
  return llvm::join(kernels, "; ");
}

} // namespace mlc::test
