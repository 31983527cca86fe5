// mlc-opt: runs chosen steps of the compiler on MLIR text, for tests and for finding faults.
#include "compiler/opt/run_steps.h"

#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"
#include <CLI/CLI.hpp>

using namespace mlc;

static llvm::Error run(const std::string &path, const CompileOptions &options,
                       const StepRequest &request) {
  std::unique_ptr<mlir::MLIRContext> context = createContext();
  context->disableMultithreading();
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics(sources, context.get());
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  sources.AddNewSourceBuffer(std::move(*file), {});
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(sources, context.get());
  if (!module)
    return llvm::createStringError("cannot parse '" + path + "'");
  if (llvm::Error error = runSteps(*module, options, request, llvm::outs()))
    return error;
  printModule(*module, llvm::outs());
  return llvm::Error::success();
}

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws past its macro only if it is misused.
int main(int argc, char **argv) {
  std::string path = "-", precision = "f32";
  CompileOptions options;
  StepRequest request;
  bool list = false;
  int level = 1;
  const std::map<std::string, Precision> precisions = {{"f32", Precision::F32},
                                                       {"bf16", Precision::BF16},
                                                       {"int8", Precision::Int8},
                                                       {"int4", Precision::Int4}};

  CLI::App app("Runs steps of mlc's compiler on MLIR text, verifies it after each, and prints it.",
               "mlc-opt");
  app.add_option("FILE", path, "The module (default: standard input)");
  app.add_flag("--list", list, "List the stages and their steps");
  app.add_option("--through", request.through,
                 "Run everything up to and including a stage or step");
  app.add_option("--step", request.steps, "Then run only this stage or step; may be repeated")
      ->allow_extra_args(false);
  app.add_option("--print-after", request.printAfter, "Print the module after a step, or after all")
      ->allow_extra_args(false);
  app.add_option("-O", level, "As for mlc");
  app.add_option("--target-cpu", options.targetCpu, "As for mlc");
  app.add_option("--target-cores", options.targetCores, "The cores to plan for")
      ->check(CLI::Range(2, 1024));
  app.add_option("--precision", precision, "As for mlc")->check(CLI::IsMember(precisions));
  app.add_flag("--strict-math", options.strictMath, "As for mlc");
  CLI11_PARSE(app, argc, argv);
  options.optimize = level != 0;
  options.precision = precisions.at(precision);

  llvm::Error error = list ? listSteps(options, llvm::outs()) : run(path, options, request);
  if (!error)
    return 0;
  llvm::errs() << "mlc-opt: " << llvm::toString(std::move(error)) << '\n';
  return 1;
}
