// The mlc dialect. dialect.td describes its types and operations, and attributes.td its attributes.
#ifndef MLC_COMPILER_DIALECT_DIALECT_H
#define MLC_COMPILER_DIALECT_DIALECT_H

#include "compiler/dialect/weight_arena.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/BufferizationTypeInterfaces.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "compiler/dialect/dialect.h.inc"
#include "compiler/dialect/enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "compiler/dialect/attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "compiler/dialect/types.h.inc"
#define GET_OP_CLASSES
#include "compiler/dialect/ops.h.inc"

namespace mlc {

// Attributes of an entry function's arguments and results.
constexpr llvm::StringLiteral nameAttrName = "mlc.name";
constexpr llvm::StringLiteral dimNamesAttrName = "mlc.dim_names";
constexpr llvm::StringLiteral unsignedAttrName = "mlc.unsigned";
// The sparse type that the bytes of an argument or a result have.
constexpr llvm::StringLiteral sparseAttrName = "mlc.sparse";
// The number of the global that an argument is loaded from, or that a result is stored to.
constexpr llvm::StringLiteral globalAttrName = "mlc.global";

// Of a module: the names of a classifier's classes.
constexpr llvm::StringLiteral labelsAttrName = "mlc.labels", scoreNamesAttrName = "mlc.score_names";

constexpr llvm::StringLiteral kernelsModuleName = "kernels";

// The nested module that holds the kernel functions, made if there is none.
mlir::ModuleOp getOrCreateKernelsModule(mlir::ModuleOp module);

// `@kernels::@name`.
mlir::SymbolRefAttr getKernelRef(mlir::StringAttr name);

} // namespace mlc

#endif // MLC_COMPILER_DIALECT_DIALECT_H
