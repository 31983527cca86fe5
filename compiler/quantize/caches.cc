// Keeps a decoder's keys and values in 16 bits.
#include "compiler/dialect/dialect.h"
#include "compiler/quantize/steps.h"
#include "compiler/simplify/layer.h"
#include "compiler/simplify/reshapes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <dlpack/dlpack.h>

using namespace mlir;

namespace mlc {
namespace {

// A global that only grows, and that only products read.
class Cache {
public:
  static std::optional<Cache> match(func::FuncOp function, BlockArgument argument,
                                    Attribute global) {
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
    return isStored && cache.isYieldedByAllBranches() && !cache.reads.empty() &&
                   !cache.writes.empty() &&
                   llvm::any_of(cache.views,
                                [](Value view) { return view.getDefiningOp<GrowOp>(); })
               ? std::optional(cache)
               : std::nullopt;
  }

  void narrow(Type type, Sizes &sizes) {
    for (OpOperand *write : writes) {
      OpBuilder builder(write->getOwner());
      Location loc = write->getOwner()->getLoc();
      Value narrow = mapElements(
          builder, loc, sizes, stripReshapes(write->get()), type, {},
          [&](OpBuilder &b, ValueRange x) { return arith::TruncFOp::create(b, loc, type, x[0]); });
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
      return isContraction(product) && product.isDpsInput(&use) &&
             product.getMatchingBlockArgument(&use).getType() ==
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
  for (BlockArgument argument : function.getArguments()) {
    auto number = function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), globalAttrName);
    if (!number || !getElementTypeOrSelf(argument).isF32())
      continue;
    GlobalInfo &global = info.globals[number.getInt()];
    std::optional<Cache> cache = Cache::match(function, argument, number);
    if (!cache || global.initialWeight >= 0)
      continue;
    cache->narrow(isBf16 ? b.getBF16Type() : Type(b.getF16Type()), sizes);
    global.storedElement = {static_cast<uint8_t>(isBf16 ? kDLBfloat : kDLFloat), 16};
  }
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     function.front().getTerminator()->getOperandTypes()));
}

} // namespace mlc
