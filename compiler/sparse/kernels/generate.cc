// The generator of sparse kernels.
#include "compiler/sparse/kernels/kernel.h"
#include "compiler/sparse/kernels/kernels.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc::sparse {

namespace {

// Below this many multiply-adds, another thread costs more than it saves.
constexpr int64_t multipliesPerPiece = 1 << 15;

Work measurePruned(const Kernel &kernel, int64_t nonzeros) {
  constexpr int64_t nonzeroBytes = 6;
  PrunedShape shape(kernel.spec);
  Index rows = kernel.sizeOf(kernel.spec.rows), multiplies = rows * nonzeros;
  return {.pieces = min(ceilDiv(rows, shape.format.prunedRows) * shape.panels,
                        multiplies / multipliesPerPiece),
          .scratchBytes = shape.scratchBytes,
          .flops = multiplies * 2,
          .bytes = rows * ((shape.depth + shape.columns) * floatBytes) + nonzeros * nonzeroBytes};
}

// Sizing the work by the storage's bytes needs no look inside it.
Work measureRows(const Kernel &kernel) {
  const KernelSpec &spec = kernel.spec;
  MlcSparseType type = spec.getSparseType();
  int64_t elementBytes = type.element.bits / 8;
  int64_t coordinates = type.levels[0].format == MLC_LEVEL_DENSE ? 1 : 2;
  Index entries = kernel.storageBytes / (elementBytes + coordinates * type.coordinateBytes);
  Index multiplies =
      entries * kernel.sizeOf(spec.kernel == SparseKernel::Sddmm ? spec.depth : spec.columns);
  Index denseBytes = spec.kernel == SparseKernel::Spmv ? 0 : multiplies * elementBytes;
  return {.pieces = multiplies / multipliesPerPiece,
          .flops = multiplies * 2,
          .bytes = kernel.storageBytes + denseBytes};
}

std::string describe(const KernelSpec &spec) {
  if (spec.kernel != SparseKernel::Pruned)
    return cast<StringAttr>(spec.format).str();
  PrunedShape shape(spec);
  return llvm::formatv("sparse {0}x{1}, panels of {2}, blocks of {3}, tiles of {4} vectors",
                       shape.depth, shape.columns, shape.format.panel, shape.format.prunedDepth,
                       shape.vectors);
}

class SparseGenerator : public KernelGenerator {
  bool takes(func::FuncOp function) const override { return KernelSpec::isOn(function); }

  Work measure(KernelBuilder &b, const Call &call, LaunchOp launch) const override {
    Kernel kernel(b, call);
    if (kernel.spec.kernel == SparseKernel::Pruned)
      return measurePruned(kernel, launch->getAttrOfType<IntegerAttr>(nonzerosAttrName).getInt());
    return measureRows(kernel);
  }

  std::string emit(KernelBuilder &b, const Call &call, const Piece &piece) const override {
    Kernel kernel(b, call);
    kernel.piece = piece;
    switch (kernel.spec.kernel) {
    case SparseKernel::Spmv:
      emitSpmv(kernel);
      break;
    case SparseKernel::Spmm:
      emitSpmm(kernel);
      break;
    case SparseKernel::Sddmm:
      emitSddmm(kernel);
      break;
    case SparseKernel::Pruned:
      emitPruned(kernel);
      break;
    }
    return describe(kernel.spec);
  }
};

} // namespace

const KernelGenerator &getGenerator() {
  static const SparseGenerator generator;
  return generator;
}

} // namespace mlc::sparse
