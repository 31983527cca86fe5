#include "compiler/kernels/generate/nest.h"

#include "compiler/constants/constants.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace mlc {

Index Nest::size(const Axis &axis) const {
  return product(llvm::map_to_vector(axis, [&](unsigned loop) { return sizes[loop]; }));
}

SmallVector<Index> Nest::coordinates(const Axis &axis, const Index &position) const {
  return delinearize(position, llvm::map_to_vector(axis, [&](unsigned i) { return sizes[i]; }));
}

bool Nest::isLinear(unsigned access, const Axis &axis) const {
  ArrayRef<Index> strides = accesses[access].strides;
  for (size_t i = 1; i < axis.size(); ++i)
    if (strides[axis[i - 1]] != sizes[axis[i]] * strides[axis[i]])
      return false;
  return true;
}

Index Nest::offset(unsigned access, const Axis &axis, const Index &position) const {
  if (axis.empty())
    return 0;
  if (isPacked(access) && axis == panels->columns)
    return position / panels->format.panel * panels->strideBytes +
           position % panels->format.panel *
               (termsAtOnce() * getElementBytes(accesses[access].element));
  ArrayRef<Index> strides = accesses[access].strides;
  if (isLinear(access, axis))
    return position * strides[axis.back()];
  Index sum;
  for (auto [loop, coordinate] : llvm::zip_equal(axis, coordinates(axis, position)))
    sum = sum + coordinate * strides[loop];
  return sum;
}

SmallVector<unsigned> Nest::reductionAccesses() const {
  SmallVector<unsigned> found;
  for (const Source &input : reductionInputs)
    if (input.kind == Source::Memory)
      found.push_back(input.access);
  return found;
}

bool Nest::bodyReadsIndex(unsigned loop) const {
  return llvm::any_of(std::array{reduction, epilogue}, [&](Block *body) {
    return body && llvm::any_of(body->getOps<linalg::IndexOp>(),
                                [&](linalg::IndexOp index) { return index.getDim() == loop; });
  });
}

Operation *Nest::getCombiner() const {
  if (!reduction || initials.size() != 1)
    return nullptr;
  Value accumulator = reduction->getArguments().back();
  Operation *op = reduction->getTerminator()->getOperand(0).getDefiningOp();
  if (!op || !accumulator.hasOneUse() || *accumulator.user_begin() != op || !op->hasOneUse())
    return nullptr;
  return isa<arith::AddFOp, arith::MulFOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::AddIOp, arith::MulIOp, arith::AndIOp, arith::OrIOp,
             arith::XOrIOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp, arith::MinUIOp>(op) &&
                 !accumulator.getType().isIndex()
             ? op
             : nullptr;
}

bool Nest::hasSquareDot() const { return panels && panels->dot && panels->dot->isSquare; }

} // namespace mlc
