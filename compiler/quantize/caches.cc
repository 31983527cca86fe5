// Keeps a decoder's keys and values in 16 bits.
#include "compiler/attention/match.h"
#include "compiler/dialect/dialect.h"
#include "compiler/plan/plan.h"
#include "compiler/quantize/steps.h"
#include "compiler/simplify/layer.h"
#include "compiler/simplify/reshapes.h"
#include "compiler/support/assertions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <dlpack/dlpack.h>

using namespace mlir;

namespace mlc {
namespace {

// Attention's two products, where they keep the numbers that the model wrote.
DenseSet<Operation *> findAttentionProducts(func::FuncOp function, Sizes &sizes) {
  DenseSet<Operation *> products;
  for (linalg::GenericOp op : collectGenerics(function))
    if (std::optional<Attention> attention = Attention::match(op, sizes))
      for (Operation *product : {op.getOperation(), attention->products.tensor.getDefiningOp()})
        if (Plan::of(product).value_or(Plan()).numbers == Numbers::AsWritten)
          products.insert(product);
  return products;
}

// bf16 has the range of f32, but in f16 a large key would become infinite, and hide the others.
Value createRounding(ImplicitLocOpBuilder &b, Value number, Type type) {
  if (type.isF16()) {
    constexpr float firstOverflow = 65520;
    Value size = math::AbsFOp::create(b, number);
    auto is = [&](arith::CmpFPredicate predicate, float bound) {
      return arith::CmpFOp::create(b, predicate, size,
                                   arith::ConstantOp::create(b, b.getF32FloatAttr(bound)));
    };
    createAssertion(b,
                    arith::OrIOp::create(b, is(arith::CmpFPredicate::ULT, firstOverflow),
                                         is(arith::CmpFPredicate::OEQ, INFINITY)),
                    {"a key or a value is too large for a cache in f16; use the precision bf16"});
  }
  return arith::TruncFOp::create(b, type, number);
}

// A global that only grows, and that only attention reads.
class Cache {
public:
  static std::optional<Cache> match(func::FuncOp function, BlockArgument argument, Attribute global,
                                    const DenseSet<Operation *> &attentionProducts) {
    Cache cache;
    cache.views.insert(argument);
    for (size_t i = 0; i < cache.views.size(); ++i)
      for (OpOperand &use : cache.views[i].getUses())
        if (!cache.add(function, global, use))
          return std::nullopt;
    bool isStored =
        llvm::all_of(function.front().getTerminator()->getOpOperands(), [&](OpOperand &result) {
          return function.getResultAttr(result.getOperandNumber(), globalAttrName) != global ||
                 cache.views.contains(result.get());
        });
    bool isAttended = !cache.reads.empty() && llvm::all_of(cache.reads, [&](OpOperand *read) {
      return attentionProducts.contains(read->getOwner());
    });
    bool grows = !cache.writes.empty() &&
                 llvm::any_of(cache.views, [](Value view) { return view.getDefiningOp<GrowOp>(); });
    return isStored && isAttended && grows && cache.isYieldedByAllBranches() ? std::optional(cache)
                                                                             : std::nullopt;
  }

  void narrow(Type type, Sizes &sizes) {
    for (OpOperand *write : writes) {
      OpBuilder builder(write->getOwner());
      Location loc = write->getOwner()->getLoc();
      Value narrow = mapElements(builder, loc, sizes, stripReshapes(write->get()), type, {},
                                 [&](OpBuilder &body, ValueRange x) {
                                   // A check that named its layer would keep the layers from
                                   // sharing a kernel.
                                   ImplicitLocOpBuilder b(body.getUnknownLoc(), body);
                                   return createRounding(b, x[0], type);
                                 });
      write->set(createReshape(builder, loc, sizes, narrow, sizes.shapeOf(write->get())));
    }
    for (Value view : views)
      view.setType(cast<ShapedType>(view.getType()).clone(type));
    for (OpOperand *read : reads) {
      auto product = cast<linalg::GenericOp>(read->getOwner());
      BlockArgument element = product.getMatchingBlockArgument(read);
      auto b = OpBuilder::atBlockBegin(product.getBody());
      element.setType(type);
      auto wide = arith::ExtFOp::create(b, product.getLoc(), b.getF32Type(), element);
      element.replaceAllUsesExcept(wide, wide);
    }
  }

private:
  bool isYieldedByAllBranches() const {
    return llvm::all_of(views, [&](Value view) {
      auto branches = view.getDefiningOp<scf::IfOp>();
      auto isYielded = [&](scf::YieldOp yield) {
        return views.contains(yield.getOperand(cast<OpResult>(view).getResultNumber()));
      };
      return !branches || (isYielded(branches.thenYield()) && isYielded(branches.elseYield()));
    });
  }

  bool add(func::FuncOp function, Attribute global, OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<func::ReturnOp>(user))
      return function.getResultAttr(use.getOperandNumber(), globalAttrName) == global;
    if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(user->getParentOp())) {
      views.insert(user->getParentOp()->getResult(use.getOperandNumber()));
      return true;
    }
    if (linalg::GenericOp product = asGeneric(user)) {
      reads.push_back(&use);
      return product.isDpsInput(&use) && product.getMatchingBlockArgument(&use).getType() ==
                                             getElementTypeOrSelf(product.getResult(0));
    }
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(user);
        insert && &use == &insert.getDestMutable())
      writes.push_back(&insert.getSourceMutable());
    else if (!isa<GrowOp, tensor::CastOp, tensor::ExtractSliceOp>(user) && !isReshape(user))
      return isa<tensor::DimOp>(user);
    views.insert(user->getResult(0));
    return true;
  }

  // The tensors that lie in it, what is put into them, and the factors that they are.
  SetVector<Value> views;
  SmallVector<OpOperand *> writes, reads;
};

} // namespace

void narrowCaches(ModuleOp module, Precision precision, ModelInfo &info) {
  // Functions that share state would have to agree.
  auto functions = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) { return function.isPublic(); });
  if (functions.size() != 1)
    return;
  func::FuncOp function = functions.front();
  Builder b(function);
  bool isBf16 = precision == Precision::BF16;
  Sizes sizes(function);
  DenseSet<Operation *> attentionProducts = findAttentionProducts(function, sizes);
  for (BlockArgument argument : function.getArguments()) {
    auto number = function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), globalAttrName);
    if (!number || !getElementTypeOrSelf(argument).isF32())
      continue;
    GlobalInfo &global = info.globals[number.getInt()];
    std::optional<Cache> cache = Cache::match(function, argument, number, attentionProducts);
    if (!cache || global.initialWeight >= 0)
      continue;
    cache->narrow(isBf16 ? b.getBF16Type() : Type(b.getF16Type()), sizes);
    global.storedElement = {static_cast<uint8_t>(isBf16 ? kDLBfloat : kDLFloat), 16};
  }
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     function.front().getTerminator()->getOperandTypes()));
}

} // namespace mlc
