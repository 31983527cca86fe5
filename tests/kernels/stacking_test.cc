// The rows of a batch's sessions run as one product where they can, and always keep their bits.
#include "runtime/handles.h"
#include "tests/kernels/agree.h"
#include "tests/support/model.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

using namespace mlc::test;

namespace {

bool stacks(const std::string &text, const mlc::CompileOptions &options) {
  return emit(text, "generate", options).find("stacking") != std::string::npos;
}

void checkBatchIsAsAlone(const std::string &text, const mlc::CompileOptions &options) {
  Model model(text, options);
  std::vector<mlc::Session> owners;
  std::vector<MlcSession *> sessions;
  std::vector<Tensors> inputs;
  std::vector<DLTensor> views;
  for (int64_t rows : {1, 3, 0, 1, 9, 2, 1, 1}) {
    REQUIRE(mlcSessionCreate(model.get(), &sessions.emplace_back()) == MLC_OK);
    owners.emplace_back(sessions.back());
    for (const Tensor &input : inputs.emplace_back(model.seededInputs(inputs.size(), rows)))
      views.push_back(input.view());
  }
  REQUIRE(mlcSessionCallBatch(sessions.data(), std::ssize(sessions), 0, views.data(),
                              std::ssize(inputs[0]), nullptr, 0, nullptr) == MLC_OK);
  for (size_t i = 0; i < sessions.size(); ++i)
    CHECK(llvm::cantFail(Tensor::copyOf(*mlcSessionResult(sessions[i], 0))).bytes() ==
          model.call(inputs[i])[0].bytes());
}

Program createProgram() { return Program({{'m', 1}, {'h', 3}, {'n', 80}, {'k', 640}}, "m"); }

} // namespace

TEST_CASE("rows are stacked, wherever their axis lies") {
  Program p = createProgram();
  std::string axes = GENERATE("mhn", "hmn");
  mlc::Precision precision = GENERATE(mlc::Precision::F32, mlc::Precision::Int4);
  Program::Tensor sums = p.contract(axes, "k", p.input("mk"), p.weight("khn"));
  std::string text = p.finish(p.map(axes, {sums, p.input("hmn")}, "%r = arith.addf %a, %b : f32"));
  for (const std::string &cpu : runnableCpus()) {
    mlc::CompileOptions options{.targetCpu = cpu};
    options.precision = precision;
    CHECK(stacks(text, options));
    checkBatchIsAsAlone(text, options);
  }
}

TEST_CASE("a row has the same bits alone, in any precision and at any depth") {
  using enum mlc::Precision;
  Program p({{'m', 1}, {'n', 160}, {'k', GENERATE(640, 3072, 5000)}}, "m");
  mlc::CompileOptions options{.targetCpu = GENERATE("", "emulate:znver5")};
  options.precision = GENERATE(F32, BF16, Int8, Int4);
  checkBatchIsAsAlone(p.finish(p.contract("mn", "k", p.input("mk"), p.weight("kn"))), options);
}

TEST_CASE("sessions that differ in more than their rows are not stacked") {
  Program p = createProgram();
  Program::Tensor sums = p.contract("mn", "k", p.input("mk"), p.weight("kn"));
  checkBatchIsAsAlone(p.finish(p.map("mn", {sums, p.input("n")}, "%r = arith.addf %a, %b : f32")),
                      {});
}

TEST_CASE("nor are rows that know their number") {
  Program p = createProgram();
  Program::Tensor sums = p.contract("mn", "k", p.input("mk"), p.weight("kn"));
  std::string text = p.finish(p.map("mn", {sums}, R"(%row = linalg.index 0 : index
    %whole = arith.index_cast %row : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %r = arith.addf %a, %real : f32)"));
  checkBatchIsAsAlone(text, {});
}
