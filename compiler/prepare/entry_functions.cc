// Changes to the entry functions' signatures, other than for state.
#include "compiler/prepare/steps.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {
namespace {

bool mayBeWritten(Value buffer, const BufferViewFlowAnalysis &aliases) {
  for (Value alias : aliases.resolve(buffer))
    for (Operation *user : alias.getUsers())
      if (hasEffect<MemoryEffects::Write>(user, alias) ||
          (!isa<MemoryEffectOpInterface>(user) && user->getNumRegions() == 0) ||
          user->getName().getDialectNamespace() == "bufferization")
        return true;
  return false;
}

MemRefType getRowMajorType(MemRefType type) {
  return MemRefType::get(type.getShape(), type.getElementType());
}

Value copyRowMajor(OpBuilder &builder, Location loc, Value buffer) {
  Value copy = memref::AllocOp::create(builder, loc, memref::getMixedSizes(builder, loc, buffer),
                                       cast<MemRefType>(buffer.getType()).getElementType());
  memref::CopyOp::create(builder, loc, buffer, copy);
  return copy;
}

StringRef getDimName(func::FuncOp function, unsigned argument, size_t dim) {
  auto names = function.getArgAttrOfType<ArrayAttr>(argument, dimNamesAttrName);
  auto name = names && dim < names.size() ? dyn_cast<StringAttr>(names[dim]) : nullptr;
  return name ? name.getValue() : "";
}

void setShape(BlockArgument argument, ArrayRef<int64_t> shape) {
  auto declared = cast<ShapedType>(argument.getType());
  if (declared.clone(shape) == declared)
    return;
  argument.setType(declared.clone(shape));
  auto builder = OpBuilder::atBlockBegin(argument.getOwner());
  Operation *cast =
      isa<TensorType>(declared)
          ? tensor::CastOp::create(builder, argument.getLoc(), declared, argument)
          : memref::CastOp::create(builder, argument.getLoc(), declared, argument).getOperation();
  argument.replaceAllUsesExcept(cast->getResult(0), cast);
}

LogicalResult pinArgument(func::FuncOp function, BlockArgument argument, ArrayRef<int64_t> pinned,
                          llvm::StringMap<int64_t> &sizesByName) {
  auto refuse = [&] {
    return emitError(argument.getLoc())
           << "cannot pin the input '"
           << getValueName(function.getArgAttrDict(argument.getArgNumber())) << "' of type "
           << argument.getType() << ": ";
  };
  auto type = dyn_cast<ShapedType>(argument.getType());
  if (!type)
    return pinned.empty() ? success() : refuse() << "it is a scalar";
  if (type.hasRank() && type.getShape().size() != pinned.size())
    return refuse() << "the shape has rank " << pinned.size();
  SmallVector<int64_t> shape(pinned.size(), ShapedType::kDynamic);
  if (type.hasRank())
    shape.assign(type.getShape());
  for (auto [dim, size] : llvm::enumerate(pinned)) {
    if (size == MLC_DYNAMIC)
      continue;
    if (size < 0 || (ShapedType::isStatic(shape[dim]) && shape[dim] != size))
      return refuse() << "dimension " << dim << " cannot be " << size;
    shape[dim] = size;
    StringRef name = getDimName(function, argument.getArgNumber(), dim);
    if (!name.empty() && sizesByName.try_emplace(name, size).first->second != size)
      return refuse() << "its dimension '" << name << "' is already " << sizesByName[name];
  }
  setShape(argument, shape);
  return success();
}

LogicalResult sliceResult(OpOperand &result, const ResultSlice &slice) {
  ImplicitLocOpBuilder b(result.get().getLoc(), result.getOwner());
  auto type = dyn_cast<RankedTensorType>(result.get().getType());
  if (!type || slice.axis < 0 || slice.axis >= type.getRank() || slice.size < 0)
    return b.emitError() << "cannot slice axis " << slice.axis << " of the result '" << slice.output
                         << "', whose type is " << result.get().getType();
  auto constant = [&](int64_t value) { return arith::ConstantIndexOp::create(b, value); };
  Value length = b.createOrFold<tensor::DimOp>(result.get(), slice.axis);
  int64_t needed = slice.start < 0 ? -slice.start : slice.start + slice.size;
  std::string tooShort = llvm::formatv("the result '{0}' is too short to slice: ", slice.output);
  if (slice.start < 0 && slice.size > needed)
    return b.emitError(tooShort) << slice.size << " elements cannot start " << needed
                                 << " from its end";
  tooShort += llvm::formatv("axis {0} needs size {1}, but has ", slice.axis, needed);
  if (!type.isDynamicDim(slice.axis) && type.getDimSize(slice.axis) < needed)
    return b.emitError(tooShort) << type.getDimSize(slice.axis);
  createAssertion(
      b, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sge, length, constant(needed)),
      {tooShort, length});

  SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), result.get());
  SmallVector<OpFoldResult> strides(type.getRank(), b.getIndexAttr(1));
  Value start = constant(slice.start);
  offsets[slice.axis] =
      getAsOpFoldResult(slice.start < 0 ? b.createOrFold<arith::AddIOp>(length, start) : start);
  sizes[slice.axis] = b.getIndexAttr(slice.size);
  result.set(tensor::ExtractSliceOp::create(b, result.get(), offsets, sizes, strides));
  return success();
}

} // namespace

LogicalResult reportMissingResult(ModuleOp module, StringRef action, StringRef name) {
  constexpr size_t mostListed = 12;
  SmallVector<StringRef> names;
  for (func::FuncOp function : getEntryFunctions(module))
    for (unsigned index = 0; index < function.getNumResults(); ++index)
      if (StringRef own = getValueName(function.getResultAttrDict(index)); !own.empty())
        names.push_back(own);
  if (names.size() > mostListed) {
    names.resize(mostListed);
    names.push_back("...");
  }
  return emitError(UnknownLoc::get(module.getContext()))
         << "cannot " << action << " '" << name << "': the model has no such result, only "
         << llvm::join(names, ", ");
}

LogicalResult isolateEntryFunctions(ModuleOp module) {
  for (auto nested : module.getOps<ModuleOp>())
    if (nested.getName() != kernelsModuleName)
      return emitError(nested.getLoc(), "nested modules are not supported");
  SymbolTable symbols(module);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (!function.isExternal() && !function.isPublic())
      continue;
    auto uses = SymbolTable::getSymbolUses(function, module);
    if (!uses || uses->empty())
      continue;
    if (function.isExternal())
      return emitError(uses->begin()->getUser()->getLoc())
             << "@" << function.getName() << " has no body, and a model cannot call outside itself";
    func::FuncOp copy = function.clone();
    copy.setPrivate();
    if (failed(SymbolTable::replaceAllSymbolUses(function, symbols.insert(copy), module)))
      return failure();
  }
  return success();
}

LogicalResult adaptMemRefSignature(func::FuncOp function) {
  auto isMemRef = llvm::IsaPred<MemRefType>;
  if (!function.isPublic() || (llvm::none_of(function.getArgumentTypes(), isMemRef) &&
                               llvm::none_of(function.getResultTypes(), isMemRef)))
    return success();
  Operation *exit = function.front().getTerminator();
  Location loc = function.getLoc();
  BufferViewFlowAnalysis aliases(function);
  for (BlockArgument argument : function.getArguments()) {
    auto declared = dyn_cast<MemRefType>(argument.getType());
    if (!declared)
      continue;
    MemRefType rowMajor = getRowMajorType(declared);
    if (!memref::CastOp::areCastCompatible(Type(rowMajor), Type(declared)))
      return emitError(loc) << "inputs are row-major, which " << declared << " does not allow";
    bool written = mayBeWritten(argument, aliases);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(argument.getUses()));
    argument.setType(rowMajor);
    auto builder = OpBuilder::atBlockBegin(&function.front());
    Value buffer = written ? copyRowMajor(builder, loc, argument) : argument;
    Value view = builder.createOrFold<memref::CastOp>(loc, declared, buffer);
    for (OpOperand *use : uses)
      use->set(view);
    if (!written)
      continue;
    exit->insertOperands(exit->getNumOperands(), buffer);
    if (failed(function.insertResult(function.getNumResults(), rowMajor,
                                     function.getArgAttrDict(argument.getArgNumber()))))
      return failure();
  }
  OpBuilder builder(exit);
  for (OpOperand &result : exit->getOpOperands())
    if (auto type = dyn_cast<MemRefType>(result.get().getType());
        type && type != getRowMajorType(type))
      result.set(copyRowMajor(builder, loc, result.get()));
  updateFunctionType(function);
  return success();
}

LogicalResult pinShapes(ModuleOp module, const CompileOptions &options) {
  llvm::StringSet<> inputs;
  for (func::FuncOp function : getEntryFunctions(module)) {
    llvm::StringMap<int64_t> sizesByName;
    for (BlockArgument argument : function.getArguments()) {
      StringRef name = getValueName(function.getArgAttrDict(argument.getArgNumber()));
      inputs.insert(name);
      auto pinned = options.shapes.find(name.str());
      if (pinned != options.shapes.end() &&
          failed(pinArgument(function, argument, pinned->second, sizesByName)))
        return failure();
    }
    for (BlockArgument argument : function.getArguments()) {
      auto type = dyn_cast<ShapedType>(argument.getType());
      if (!type || !type.hasRank())
        continue;
      SmallVector<int64_t> shape(type.getShape());
      for (auto [dim, size] : llvm::enumerate(shape))
        if (auto named = sizesByName.find(getDimName(function, argument.getArgNumber(), dim));
            named != sizesByName.end() && ShapedType::isDynamic(size))
          size = named->second;
      setShape(argument, shape);
    }
    updateFunctionType(function);
  }
  for (const std::string &name : llvm::make_first_range(options.shapes))
    if (!inputs.contains(name))
      return emitError(UnknownLoc::get(module.getContext()))
             << "cannot pin the shape of '" << name << "': the model has no such input";
  return success();
}

LogicalResult sliceResults(ModuleOp module, const CompileOptions &options) {
  for (const ResultSlice &slice : options.slices) {
    bool found = false;
    for (func::FuncOp function : getEntryFunctions(module)) {
      for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
        unsigned index = result.getOperandNumber();
        if (getValueName(function.getResultAttrDict(index)) != slice.output)
          continue;
        found = true;
        if (failed(sliceResult(result, slice)))
          return failure();
        auto names = function.getResultAttrOfType<ArrayAttr>(index, dimNamesAttrName);
        if (names && slice.axis < std::ssize(names)) {
          SmallVector<Attribute> kept(names.getValue());
          kept[slice.axis] = StringAttr::get(module.getContext());
          function.setResultAttr(index, dimNamesAttrName,
                                 ArrayAttr::get(module.getContext(), kept));
        }
      }
      updateFunctionType(function);
    }
    if (!found)
      return reportMissingResult(module, "slice", slice.output);
  }
  return success();
}

LogicalResult refineResultTypes(func::FuncOp function) {
  if (!function.isPublic())
    return success();
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    auto cast = result.get().getDefiningOp<tensor::CastOp>();
    if (!cast || function.getResultAttr(result.getOperandNumber(), globalAttrName))
      continue;
    if (isa<UnrankedTensorType>(cast.getType()) ||
        tensor::preservesStaticInformation(cast.getType(), cast.getSource().getType()))
      result.set(cast.getSource());
    if (cast->use_empty())
      cast.erase();
  }
  updateFunctionType(function);
  return success();
}

} // namespace mlc
