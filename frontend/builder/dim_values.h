// Translates between Dims and the SSA values that compute them.
#ifndef MLC_FRONTEND_BUILDER_DIM_VALUES_H
#define MLC_FRONTEND_BUILDER_DIM_VALUES_H

#include "frontend/builder/dim.h"
#include "mlir/IR/Builders.h"

namespace mlc::importer {

class DimValues {
public:
  explicit DimValues(mlir::Block *entry);

  // The `index` that `dim` is. It is computed once, as early as its operands allow, so that equal
  // sizes are one value wherever they are used.
  mlir::Value valueOf(Dim dim);
  // The `i1` that a condition is.
  mlir::Value truthOf(Dim condition);

  // What an integer value computes, as far as the arithmetic that defines it can be followed.
  Dim dimOf(mlir::Value value);
  // Introduces an `index` that is known to be a size.
  Dim size(mlir::Value value, std::string name = "?");

private:
  template <typename Op, typename... Arguments>
  mlir::Value emit(Arguments... arguments);
  mlir::Value compute(const Atom &atom);
  mlir::Value compute(const Polynomial &polynomial);
  std::optional<Dim> follow(mlir::Operation *op);
  Dim introduce(mlir::Value index, Interval range, std::string name);

  mlir::Block *entry;
  DimTable table;
  std::map<std::pair<unsigned, int64_t>, mlir::Value> values;
  llvm::DenseMap<mlir::Value, Dim> dims;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_DIM_VALUES_H
