// An operation of tm_tensor or StableHLO, as the code that replaces it sees it. Nothing has
// verified it, so whatever is read from it is checked.
#ifndef MLC_FRONTEND_MLIR_FOREIGN_OPERATION_H
#define MLC_FRONTEND_MLIR_FOREIGN_OPERATION_H

#include "frontend/builder/routines.h"

namespace mlc::importer {

class ForeignOperation {
public:
  explicit ForeignOperation(mlir::Operation *op);

  // Null if it has none of this name.
  [[nodiscard]] mlir::Attribute attribute(llvm::StringRef name) const;
  [[nodiscard]] int64_t axis(llvm::StringRef name, int64_t rank) const;

  Tensors operands();
  // Which of its body's arguments are read.
  [[nodiscard]] bool reads(int64_t argument) const;
  // What its body yields. StableHLO's takes and yields tensors of rank 0. An argument that is not
  // read may be a literal.
  Scalar apply(const Scalars &arguments);
  [[nodiscard]] mlir::Block &body() const;

  void replaceWith(const Tensors &results);

  mlir::Operation *const op;
  Builder b;
};

// Between unsigned and signless integers.
mlir::Value retype(mlir::OpBuilder &b, mlir::Value value, mlir::Type type);

// From an integer, an array or a list of them, or else null, which is an empty list.
Integers integersOf(mlir::Attribute attribute);

// Sorts the operands along `dimension`. The body takes two elements of each operand in turn, and
// `isBefore` gets those that it reads, with literals for the others.
Tensors sortOperands(ForeignOperation &foreign, Relation isBefore);
Scalars interleave(const Scalars &x, const Scalars &y);

// Each replaces the operation if it knows it.
bool convertTmTensor(mlir::Operation *op);
bool convertStablehlo(mlir::Operation *op);

} // namespace mlc::importer

#endif // MLC_FRONTEND_MLIR_FOREIGN_OPERATION_H
