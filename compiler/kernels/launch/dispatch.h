// Turns launches into dispatches of generated code, for dense and sparse kernels alike.
#ifndef MLC_COMPILER_KERNELS_LAUNCH_DISPATCH_H
#define MLC_COMPILER_KERNELS_LAUNCH_DISPATCH_H

#include "compiler/dialect/dialect.h"
#include "compiler/emit/builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlc {

// A kernel function and what it is called with: the types of a launch's operands, and the values
// that flattenOperands makes of them, or the generated function's arguments in their place.
struct Call {
  mlir::func::FuncOp function;
  mlir::TypeRange types;
  mlir::ValueRange values;
};

// One of `count` parts of a kernel's work, and the memory that it has to itself.
struct Piece {
  Index number, count;
  Address scratch;
};

// See mlc.dispatch.
struct Work {
  Index pieces, scratchBytes, flops, bytes;
};

// A piece is worth a thread if it lasts several times as long as waking one takes.
constexpr int64_t cyclesPerPiece = 3000;

// From the flops and the bytes of dense work.
Index countPieces(const Work &work, const Machine &machine);

class KernelGenerator {
public:
  virtual ~KernelGenerator() = default;

  virtual bool takes(mlir::func::FuncOp function) const = 0;
  // Builds in front of `launch`.
  virtual Work measure(KernelBuilder &b, const Call &call, LaunchOp launch) const = 0;
  // Whether `measure` gives the pieces of countPieces, so that kernels can share threads by them.
  virtual bool countsPiecesByWork() const { return false; }
  // As mlc.dispatch has it, or null.
  virtual mlir::ArrayAttr findStacking(mlir::func::FuncOp function, mlir::TypeRange types) const {
    return nullptr;
  }
  // Builds the kernel's body, on any thread. Returns a description of it for the profile.
  virtual std::string emit(KernelBuilder &b, const Call &call, const Piece &piece) const = 0;
};

// Launches of one kernel function on the same layouts share their code.
void dispatchLaunches(mlir::ModuleOp module, const Machine &machine,
                      const KernelGenerator &generator);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_LAUNCH_DISPATCH_H
