// Ends a call by giving each global its new value, with no copy if the value is already there.
#include "compiler/bufferize/buffers.h"
#include "compiler/bufferize/steps.h"
#include "compiler/dialect/dialect.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlc {
namespace {

struct Store {
  int64_t global = 0;
  Value value;
  // The global's buffer: the argument, or what it grew into.
  Value storage;
  // Every buffer that may lie in the global.
  BufferViewFlowAnalysis::ValueSetT views;
};

Value copyToTemporary(ImplicitLocOpBuilder &b, Value buffer) {
  Value temporary = memref::AllocOp::create(b, memref::getMixedSizes(b, b.getLoc(), buffer),
                                            getElementTypeOrSelf(buffer));
  linalg::CopyOp::create(b, buffer, temporary);
  return temporary;
}

// The global's buffer, in the shape of `value`.
Value resizeFor(ImplicitLocOpBuilder &b, Value value, const Store &store) {
  auto type = cast<MemRefType>(store.storage.getType());
  if (type.hasStaticShape())
    return store.storage;
  return ResizeGlobalOp::create(b, type, getDynamicSizes(b, value, type), store.global);
}

void copyToGlobal(ImplicitLocOpBuilder &b, Value value, const Store &store) {
  linalg::CopyOp::create(b, value, resizeFor(b, value, store));
}

// Whether two buffers of one rank differ in any element's address.
Value differ(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  auto unequal = [&](Value x, Value y) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne, x, y);
  };
  auto left = memref::ExtractStridedMetadataOp::create(b, lhs);
  auto right = memref::ExtractStridedMetadataOp::create(b, rhs);
  Value result = unequal(memref::ExtractAlignedPointerAsIndexOp::create(b, lhs),
                         memref::ExtractAlignedPointerAsIndexOp::create(b, rhs));
  result = arith::OrIOp::create(b, result, unequal(left.getOffset(), right.getOffset()));
  Value one = arith::ConstantIndexOp::create(b, 1);
  for (auto [size, otherSize, stride, otherStride] :
       llvm::zip(left.getSizes(), right.getSizes(), left.getStrides(), right.getStrides())) {
    Value strays = arith::AndIOp::create(b, unequal(size, one), unequal(stride, otherStride));
    result =
        arith::OrIOp::create(b, result, arith::OrIOp::create(b, unequal(size, otherSize), strays));
  }
  return result;
}

Value skipCasts(Value buffer) {
  while (auto cast = buffer.getDefiningOp<memref::CastOp>())
    buffer = cast.getSource();
  return buffer;
}

// Computes a new value in the global itself, if the old one is dead before the new one is begun.
bool computeInPlace(const Store &store, const BufferViewFlowAnalysis &aliases) {
  memref::AllocOp alloc = findWholeAllocation(store.value);
  if (!alloc || !cast<MemRefType>(store.storage.getType()).hasStaticShape())
    return false;
  UseSpan old;
  UseSpan fresh;
  old.addUsers(alloc->getBlock(), store.views);
  fresh.addUsers(alloc->getBlock(), aliases.resolve(alloc));
  if (old.last && !old.last->isBeforeInBlock(fresh.first))
    return false;
  placeIn(alloc, store.storage);
  return true;
}

bool mayWrite(Operation *user, Value buffer) {
  return isa<func::CallOp>(user) || hasEffect<MemoryEffects::Write>(user, buffer);
}

// Tells the runtime just before the first of `writes` on each path, since a failure before that
// leaves the state whole.
void announceWrites(Block &block, const DenseSet<Operation *> &writes) {
  auto stopAtWrite = [&](Operation *op) {
    return writes.contains(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  for (Operation &op : block) {
    if (isa<scf::IfOp>(op)) {
      for (Region &branch : op.getRegions())
        if (!branch.empty())
          announceWrites(branch.front(), writes);
    } else if (op.walk(stopAtWrite).wasInterrupted()) {
      OpBuilder builder(&op);
      CallRuntimeOp::create(builder, op.getLoc(), Type(), "mlcRtBeginStateWrite", ValueRange());
      return;
    }
  }
}

void beginStateWrite(func::FuncOp function, ModuleOp module) {
  BufferViewFlowAnalysis aliases(module);
  DenseSet<Operation *> writes;
  function.walk([&](ResizeGlobalOp resize) { writes.insert(resize); });
  for (BlockArgument argument : function.getArguments()) {
    if (!function.getArgAttr(argument.getArgNumber(), globalAttrName))
      continue;
    for (Value view : aliases.resolve(argument))
      for (Operation *user : view.getUsers())
        if (mayWrite(user, view))
          writes.insert(user);
  }
  announceWrites(function.front(), writes);
}

SmallVector<Store> findStores(StoreGlobalsOp op, const BufferViewFlowAnalysis &aliases) {
  auto function = cast<func::FuncOp>(op->getParentOp());
  DenseMap<int64_t, SmallVector<Value>> buffers;
  for (BlockArgument argument : function.getArguments())
    if (auto global =
            function.getArgAttrOfType<IntegerAttr>(argument.getArgNumber(), globalAttrName))
      buffers[global.getInt()].push_back(argument);
  function.walk([&](ResizeGlobalOp resize) {
    buffers[static_cast<int64_t>(resize.getGlobal())].push_back(resize);
  });

  SmallVector<Store> stores;
  for (auto [global, value] : llvm::zip(op.getGlobals(), op.getValues())) {
    Store &store = stores.emplace_back(Store{global, value, buffers[global].back()});
    for (Value buffer : buffers[global])
      store.views.insert_range(aliases.resolve(buffer));
  }
  return stores;
}

void lowerStores(StoreGlobalsOp op, ModuleOp module) {
  // The results are copied out first, since they may be old values.
  op->moveBefore(op->getBlock()->getTerminator());
  ImplicitLocOpBuilder b(op.getLoc(), op);
  BufferViewFlowAnalysis aliases(module);
  SmallVector<Store> stores = findStores(op, aliases);

  // A value that lies in another global must be saved before that one changes.
  for (auto [store, operand] : llvm::zip(stores, op->getOpOperands())) {
    if (llvm::any_of(stores, [&](const Store &other) {
          return &other != &store && other.views.contains(store.value);
        })) {
      store.value = copyToTemporary(b, store.value);
      operand.set(store.value);
    }
  }
  for (auto [store, operand] : llvm::zip(stores, op->getOpOperands())) {
    // Placing one value may have replaced the allocation of another.
    store.value = operand.get();
    if (skipCasts(store.value) == store.storage)
      continue;
    // It grew in a branch, so only the runtime knows where it is now.
    if (store.storage.getParentBlock() != op->getBlock())
      store.storage = resizeFor(b, store.value, store);
    if (store.views.contains(store.value)) {
      scf::IfOp::create(b, differ(b, store.value, store.storage), [&](OpBuilder &body, Location) {
        ImplicitLocOpBuilder inner(b.getLoc(), body);
        copyToGlobal(inner, copyToTemporary(inner, store.value), store);
        scf::YieldOp::create(inner);
      });
    } else if (!computeInPlace(store, aliases)) {
      copyToGlobal(b, store.value, store);
    }
  }
  op.erase();
}

} // namespace

LogicalResult storeGlobals(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    auto stores = function.getOps<StoreGlobalsOp>();
    if (stores.empty())
      continue;
    lowerStores(*stores.begin(), module);
    beginStateWrite(function, module);
  }
  return success();
}

} // namespace mlc
