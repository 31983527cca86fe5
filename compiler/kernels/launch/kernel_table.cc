#include "compiler/kernels/launch/kernel_table.h"

#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace mlc {

func::FuncOp createKernel(Location loc) {
  auto kernel = func::FuncOp::create(loc, "kernel", FunctionType::get(loc.getContext(), {}, {}));
  kernel.setNested();
  kernel.addEntryBlock();
  return kernel;
}

void finishKernel(func::FuncOp kernel, ValueRange results) {
  OpBuilder b = OpBuilder::atBlockEnd(&kernel.front());
  func::ReturnOp::create(b, kernel.getLoc(), results);
  kernel.setType(b.getFunctionType(kernel.front().getArgumentTypes(), results.getTypes()));
}

SymbolRefAttr KernelTable::add(func::FuncOp kernel, StringRef name) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel.print(stream, OpPrintingFlags().printGenericOpForm().assumeVerified().useLocalScope());
  // An error names its own place in the model.
  kernel.walk([&](cf::AssertOp check) { stream << check.getLoc(); });
  SymbolRefAttr &reference = byText[text];
  if (reference) {
    kernel.erase();
    return reference;
  }
  if (!symbols)
    symbols.emplace(getOrCreateKernelsModule(module));
  kernel.setName(
      (name + "_" + Twine(symbols->getOp()->getRegion(0).front().getOperations().size())).str());
  return reference = getKernelRef(symbols->insert(kernel));
}

} // namespace mlc
