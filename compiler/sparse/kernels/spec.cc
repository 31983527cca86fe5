#include "compiler/sparse/kernels/spec.h"

using namespace mlir;

namespace mlc::sparse {

static constexpr StringLiteral specAttrName = "mlc.spec";

bool KernelSpec::isOn(func::FuncOp function) { return function->hasAttr(specAttrName); }

KernelSpec KernelSpec::of(func::FuncOp function) {
  auto stored = function->getAttrOfType<SpecAttr>(specAttrName);
  return {.kernel = stored.getKernel(),
          .format = stored.getFormat(),
          .rows = toLoops(stored.getRows()),
          .columns = toLoops(stored.getColumns()),
          .depth = toLoops(stored.getDepth()),
          .sizes = llvm::to_vector(stored.getSizes().asArrayRef()),
          .maps = llvm::to_vector(stored.getMaps().getAsValueRange<AffineMapAttr>())};
}

LaunchOp KernelSpec::launch(OpBuilder &builder, KernelTable &table, func::FuncOp epilogue,
                            ValueRange inputs, Value output) const {
  MLIRContext *context = builder.getContext();
  epilogue->setAttr(specAttrName, SpecAttr::get(context, kernel, format, toAttr(context, rows),
                                                toAttr(context, columns), toAttr(context, depth),
                                                builder.getDenseI64ArrayAttr(sizes),
                                                builder.getAffineMapArrayAttr(maps)));
  Location loc = epilogue.getLoc();
  return LaunchOp::create(builder, loc, table.add(epilogue, stringifyEnum(kernel)), inputs, output,
                          ArrayRef{false});
}

MlcSparseType KernelSpec::getSparseType() const {
  MlcSparseType type;
  mlcSparseParseType(cast<StringAttr>(format).str().c_str(), &type);
  return type;
}

} // namespace mlc::sparse
