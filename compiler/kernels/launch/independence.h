// Finds launches that may run at once, such as the products that make queries, keys and values.
#ifndef MLC_COMPILER_KERNELS_LAUNCH_INDEPENDENCE_H
#define MLC_COMPILER_KERNELS_LAUNCH_INDEPENDENCE_H

#include "compiler/dialect/dialect.h"

namespace mlc {

// Those of `launches`, which are on buffers and in order, that may run beside the next.
llvm::DenseSet<mlir::Operation *> findLaunchesBesideNext(llvm::ArrayRef<LaunchOp> launches);

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_LAUNCH_INDEPENDENCE_H
