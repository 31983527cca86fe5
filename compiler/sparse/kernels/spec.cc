#include "compiler/sparse/kernels/spec.h"

using namespace mlir;

namespace mlc::sparse {

static constexpr std::array<StringLiteral, 4> kindNames = {"spmv", "spmm", "sddmm",
                                                           "pruned_matmul"};

KernelSpec KernelSpec::read(func::FuncOp function) {
  auto text = [&](StringRef name) { return function->getAttrOfType<StringAttr>(name).getValue(); };
  auto list = [&](StringRef name) {
    return llvm::to_vector(function->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef());
  };
  return {
      static_cast<Kind>(llvm::find(kindNames, text(sparseLaunchAttrName)) - kindNames.begin()),
      text("format").str(),
      list("rows"),
      list("columns"),
      list("depth"),
      llvm::to_vector(function->getAttrOfType<ArrayAttr>("maps").getAsValueRange<AffineMapAttr>()),
      list("parameters")};
}

LaunchOp KernelTable::launch(OpBuilder &builder, Location loc, const KernelSpec &spec,
                             function_ref<void(func::FuncOp)> buildEpilogue, ValueRange inputs,
                             Value output) {
  StringRef kind = kindNames[spec.kind];
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      loc, kind, builder.getFunctionType({}, {}),
      ArrayRef<NamedAttribute>{{sparseLaunchAttrName, builder.getStringAttr(kind)},
                               {"format", builder.getStringAttr(spec.format)},
                               {"rows", builder.getDenseI64ArrayAttr(spec.rows)},
                               {"columns", builder.getDenseI64ArrayAttr(spec.columns)},
                               {"depth", builder.getDenseI64ArrayAttr(spec.depth)},
                               {"maps", builder.getAffineMapArrayAttr(spec.maps)},
                               {"parameters", builder.getDenseI64ArrayAttr(spec.parameters)}});
  buildEpilogue(*function);

  std::string text;
  llvm::raw_string_ostream stream(text);
  function->print(stream, OpPrintingFlags().assumeVerified());
  StringAttr &name = names[text];
  if (!name) {
    name = builder.getStringAttr(kind + "_spec_" + Twine(names.size()));
    function->setName(name);
    getOrCreateKernelsModule(module).push_back(function.release());
  }
  auto op = LaunchOp::create(builder, loc, getKernelRef(name), inputs, output, ArrayRef{false});
  op->setAttr(sparseLaunchAttrName, builder.getUnitAttr());
  return op;
}

} // namespace mlc::sparse
