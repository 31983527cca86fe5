// Where sparse tensors enter and leave a model: its signature and its constants.
#include "compiler/constants/constants.h"
#include "compiler/sparse/steps.h"
#include "compiler/sparse/storage.h"
#include "runtime/sparse/coo.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::sparse_tensor;

namespace mlc::sparse {
namespace {

LogicalResult checkType(Value value) {
  SparseTensorEncodingAttr encoding = getSparseTensorEncoding(value.getType());
  if (!encoding)
    return success();
  if (encoding.isSlice())
    value.setType(
        cast<RankedTensorType>(value.getType()).cloneWithEncoding(encoding.withoutDimSlices()));
  if (describe(value.getType()))
    return success();
  return emitError(value.getLoc())
         << "cannot store " << value.getType() << ": a sparse tensor has at most "
         << int{MLC_MAX_RANK}
         << " levels, none of them batch, each a dimension or its floordiv or mod by a constant, "
            "and elements that are i1 to i64, index, f16, bf16, f32, f64 or complex";
}

// Calls `add` with the coordinates and bytes of each element that a constant lists as nonzero.
bool forEachNonzero(ElementsAttr constant, function_ref<void(const int64_t *, const char *)> add) {
  auto listed = dyn_cast<SparseElementsAttr>(constant);
  ElementsAttr values = listed ? listed.getValues() : constant;
  std::optional<ConstantData> data = getConstantData(values);
  if (!data)
    return false;
  ArrayRef<int64_t> shape = constant.getShapedType().getShape();
  int64_t bytes = getElementBytes(constant.getElementType());
  int64_t rank = std::ssize(shape);
  SmallVector<int64_t> indices, at(rank);
  if (listed)
    llvm::append_range(indices, listed.getIndices().getValues<int64_t>());
  // A float's sign is in its last byte, and -0.0 is a zero too.
  char lastMask = isa<FloatType>(constant.getElementType()) ? 0x7f : -1;
  for (int64_t i : llvm::seq(values.getNumElements())) {
    ArrayRef<char> value = data->bytes.slice(data->isSplat ? 0 : i * bytes, bytes);
    if (listed)
      add(&indices[i * rank], value.data());
    else if (llvm::any_of(value.drop_back(), std::identity()) || (value.back() & lastMask))
      add(at.data(), value.data());
    else if (data->isSplat)
      break;
    for (int64_t dim = rank - 1; dim >= 0 && ++at[dim] == shape[dim]; --dim)
      at[dim] = 0;
  }
  return true;
}

LogicalResult packConstant(Operation *op, ElementsAttr constant) {
  Type resultType = op->getResult(0).getType();
  MlcSparseType type = getRuntimeType(resultType);
  std::array<int64_t, MLC_MAX_RANK> levelSizes{};
  MlcSparseStatus status =
      mlcSparseLevelSizes(&type, constant.getShapedType().getShape().data(), levelSizes.data());
  if (status != MLC_SPARSE_OK)
    return op->emitError(mlcSparseStatusText(status));
  std::unique_ptr<MlcCoo, decltype(&mlcCooRelease)> coo(
      mlcCooCreate(mlcCooHeap(), &type, levelSizes.data()), mlcCooRelease);
  if (!coo)
    return op->emitError(mlcSparseStatusText(MLC_SPARSE_NO_MEMORY));
  if (!forEachNonzero(constant, [&](const int64_t *dims, const char *value) {
        mlcCooAppendAt(coo.get(), dims, value);
      }))
    return op->emitError("the constant's elements are missing");
  if (status = mlcCooFinish(coo.get()); status != MLC_SPARSE_OK)
    return op->emitError(mlcSparseStatusText(status));

  MutableArrayRef<char> bytes = allocateWeightBytes(op->getContext(), coo->header.byteSize);
  mlcCooPack(coo.get(), reinterpret_cast<MlcSparseTensor *>(bytes.data()));
  IRRewriter rewriter(op);
  Value packed =
      createConstant(rewriter, op->getLoc(),
                     RankedTensorType::get({std::ssize(bytes)}, rewriter.getI8Type()), bytes);
  rewriter.replaceOp(op, castTo(rewriter, op->getLoc(), resultType, packed));
  return success();
}

// Each number of a file must suit every reader, so the strictest kind of number loses nothing.
Type getCommonElement(Type a, Type b) {
  if (a == b)
    return a;
  if (a.isIntOrIndex() && b.isIntOrIndex())
    return a.isInteger(1) || getElementBytes(a) < getElementBytes(b) ? a : b;
  if (a.isIntOrIndex() || b.isIntOrIndex())
    return a.isIntOrIndex() ? a : b;
  Type widest = Float64Type::get(a.getContext());
  return isa<ComplexType>(a) && isa<ComplexType>(b) ? ComplexType::get(widest) : widest;
}

// Keeps a file's duplicates and zeros, whatever its readers make of them.
Attribute getListEncoding(MLIRContext *context, int64_t rank) {
  auto nonunique = [](LevelFormat format) {
    return *buildLevelType(format, /*ordered=*/true, /*unique=*/false);
  };
  SmallVector<LevelType> levels(rank, nonunique(LevelFormat::Singleton));
  levels.front() = nonunique(LevelFormat::Compressed);
  return SparseTensorEncodingAttr::get(context, levels);
}

// The type of an input from which each of `reads` can make its own tensor.
FailureOr<Type> getFileType(ArrayRef<NewOp> reads) {
  auto common = cast<RankedTensorType>(NewOp(reads.front()).getType());
  for (NewOp read : reads) {
    auto type = cast<RankedTensorType>(read.getType());
    if (type == common)
      continue;
    if (failed(verifyCompatibleShape(type.getShape(), common.getShape())))
      return read.emitError() << "this reads the file with another shape than another "
                                 "sparse_tensor.new does: "
                              << type.cloneWithEncoding({}) << " and "
                              << common.cloneWithEncoding({});
    SmallVector<int64_t> shape(common.getShape());
    for (auto [size, own] : llvm::zip_equal(shape, type.getShape()))
      if (ShapedType::isDynamic(size))
        size = own;
    common = RankedTensorType::get(shape,
                                   getCommonElement(common.getElementType(), type.getElementType()),
                                   getListEncoding(type.getContext(), type.getRank()));
  }
  return common;
}

// The operations that read the file that an argument names, if nothing else uses it.
SmallVector<NewOp> getReads(BlockArgument argument) {
  if (!llvm::all_of(argument.getUsers(), llvm::IsaPred<NewOp>))
    return {};
  return llvm::map_to_vector(argument.getUsers(), llvm::CastTo<NewOp>);
}

// The attributes of an argument or result once it is the bytes of a sparse tensor.
DictionaryAttr describeBytes(DictionaryAttr attributes, Type type) {
  NamedAttrList list(attributes);
  list.erase(dimNamesAttrName);
  list.erase(unsignedAttrName);
  list.set(sparseAttrName, StringAttr::get(type.getContext(), print(getRuntimeType(type))));
  return list.getDictionary(type.getContext());
}

} // namespace

LogicalResult checkTypes(func::FuncOp function) {
  WalkResult walk = function.walk([](Block *block) {
    Values values(block->getArguments());
    for (Operation &op : *block)
      llvm::append_range(values, op.getResults());
    return llvm::all_of(values, [](Value value) { return succeeded(checkType(value)); })
               ? WalkResult::advance()
               : WalkResult::interrupt();
  });
  if (function.isExternal())
    return function.emitError("a function with sparse arguments needs a body");
  SmallVector<Type> results(function.getResultTypes());
  for (Block &block : function)
    if (auto exit = dyn_cast<func::ReturnOp>(block.getTerminator()))
      results = llvm::to_vector(exit.getOperandTypes());
  function.setType(
      FunctionType::get(function.getContext(), function.front().getArgumentTypes(), results));
  return failure(walk.wasInterrupted());
}

LogicalResult packConstants(func::FuncOp function) {
  SmallVector<std::pair<Operation *, ElementsAttr>> constants;
  function.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || !isSparse(op->getResult(0)))
      return;
    Value source = isa<ConvertOp>(op) ? op->getOperand(0) : op->getResult(0);
    ElementsAttr constant;
    if (matchPattern(source, m_Constant(&constant)) &&
        constant.getElementType() == getElementTypeOrSelf(op->getResult(0)))
      constants.emplace_back(op, constant);
  });
  for (auto [op, constant] : constants) {
    Operation *source = isa<ConvertOp>(op) ? op->getOperand(0).getDefiningOp() : nullptr;
    if (failed(packConstant(op, constant)))
      return failure();
    // Written out, a constant that lists its few entries could be enormous.
    if (source && source->use_empty())
      source->erase();
  }
  return success();
}

LogicalResult convertSignature(func::FuncOp function) {
  if (!function.isPublic())
    return success();
  Type bytes = getBytesType(function.getContext());
  IRRewriter builder(function.getContext());
  for (BlockArgument argument : function.getArguments()) {
    // The file that `sparse_tensor.new` would read from an argument is given as that input.
    SmallVector<NewOp> reads = getReads(argument);
    FailureOr<Type> type = reads.empty() ? argument.getType() : getFileType(reads);
    if (failed(type))
      return failure();
    if (!isSparse(*type))
      continue;
    unsigned number = argument.getArgNumber();
    function.setArgAttrs(number, describeBytes(function.getArgAttrDict(number), *type));
    argument.setType(bytes);
    builder.setInsertionPointToStart(&function.front());
    Value tensor = castTo(builder, argument.getLoc(), *type, argument);
    argument.replaceAllUsesExcept(tensor, tensor.getDefiningOp());
    for (NewOp read : reads) {
      builder.setInsertionPoint(read);
      builder.replaceOp(read,
                        builder.createOrFold<ConvertOp>(read.getLoc(), read.getType(), tensor));
    }
  }

  SmallVector<Type> results(function.getResultTypes());
  for (auto [number, type] : llvm::enumerate(results)) {
    if (!isSparse(type))
      continue;
    function.setResultAttrs(number, describeBytes(function.getResultAttrDict(number), type));
    type = bytes;
    for (func::ReturnOp exit : function.getOps<func::ReturnOp>()) {
      builder.setInsertionPoint(exit);
      exit.setOperand(number, castTo(builder, exit.getLoc(), bytes, exit.getOperand(number)));
    }
  }
  function.setType(builder.getFunctionType(function.front().getArgumentTypes(), results));
  return success();
}

void checkArguments(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    auto text = function.getArgAttrOfType<StringAttr>(argument.getArgNumber(), sparseAttrName);
    MlcSparseType type;
    if (!text || !mlcSparseParseType(text.str().c_str(), &type))
      continue;
    StorageBuilder b(&function.front().front());
    b.setLoc(argument.getLoc());
    Value storage = bufferization::ToBufferOp::create(b, getStorageType(b.getContext()), argument,
                                                      /*read_only=*/true);
    b.callChecked("mlcRtSparseCheck",
                  {b.typeArgument(type), storage, memref::DimOp::create(b, storage, 0)},
                  {MLC_SPARSE_WRONG_TYPE});
  }
}

} // namespace mlc::sparse
