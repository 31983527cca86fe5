// Gives each temporary of static size an offset in one block, so that a call allocates them all at
// once. Largest first, each takes the lowest gap among those that it must live beside.
#include "compiler/constants/constants.h"
#include "compiler/lower/steps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace mlc {
namespace {

// Larger ones get blocks of their own: in a branch that may never run, and anywhere if failing to
// find the memory should be reported at its place in the model.
constexpr double largestInBranch = 0x1p20;
constexpr double largest = 0x1p28;

struct Temporary {
  memref::AllocOp alloc;
  memref::DeallocOp dealloc;
  int64_t bytes = 0;
  int64_t offset = -1;
  SmallVector<size_t> neighbours;
};

std::optional<Temporary> asTemporary(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  if (!type.hasStaticShape() || !type.getLayout().isIdentity())
    return std::nullopt;
  auto bytes = static_cast<double>(getElementBytes(type.getElementType()));
  for (int64_t size : type.getShape())
    bytes *= static_cast<double>(size);
  if (bytes > (alloc->getParentOfType<scf::IfOp>() ? largestInBranch : largest))
    return std::nullopt;
  for (Operation *user : alloc->getUsers())
    if (isa<memref::DeallocOp>(user) && user->getBlock() == alloc->getBlock())
      return Temporary{
          alloc, cast<memref::DeallocOp>(user),
          int64_t(llvm::alignTo(std::max<uint64_t>(uint64_t(bytes), 1), uint64_t{MLC_ALIGNMENT}))};
  return std::nullopt;
}

std::vector<Temporary> findTemporaries(func::FuncOp function) {
  std::vector<Temporary> temporaries;
  SmallVector<size_t> live;
  function.walk([&](Operation *op) {
    if (isa<memref::DeallocOp>(op))
      llvm::erase_if(live, [&](size_t index) { return temporaries[index].dealloc == op; });
    auto alloc = dyn_cast<memref::AllocOp>(op);
    std::optional<Temporary> temporary = alloc ? asTemporary(alloc) : std::nullopt;
    if (!temporary)
      return;
    temporary->neighbours = live;
    for (size_t index : live)
      temporaries[index].neighbours.push_back(temporaries.size());
    live.push_back(temporaries.size());
    temporaries.push_back(std::move(*temporary));
  });
  return temporaries;
}

// Returns the size of the block.
int64_t assignOffsets(std::vector<Temporary> &temporaries) {
  SmallVector<Temporary *> bySize(llvm::make_pointer_range(temporaries));
  llvm::sort(bySize, [](Temporary *lhs, Temporary *rhs) {
    return std::pair(rhs->bytes, lhs) < std::pair(lhs->bytes, rhs);
  });
  int64_t total = 0;
  for (Temporary *temporary : bySize) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (size_t index : temporary->neighbours)
      if (const Temporary &other = temporaries[index]; other.offset >= 0)
        taken.emplace_back(other.offset, other.offset + other.bytes);
    llvm::sort(taken);
    int64_t offset = 0;
    for (auto [begin, end] : taken) {
      if (offset + temporary->bytes <= begin)
        break;
      offset = std::max(offset, end);
    }
    temporary->offset = offset;
    total = std::max(total, offset + temporary->bytes);
  }
  return total;
}

} // namespace

LogicalResult planArena(func::FuncOp function) {
  std::vector<Temporary> temporaries = findTemporaries(function);
  if (temporaries.empty() || !function.getBody().hasOneBlock())
    return success();
  int64_t total = assignOffsets(temporaries);
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  Value block = memref::AllocOp::create(b, MemRefType::get({total}, b.getI8Type()));
  for (Temporary &temporary : temporaries) {
    b.setInsertionPoint(temporary.alloc);
    temporary.dealloc.erase();
    Value offset = arith::ConstantIndexOp::create(b, temporary.offset);
    temporary.alloc.replaceAllUsesWith(
        memref::ViewOp::create(b, temporary.alloc.getType(), block, offset, ValueRange())
            .getResult());
    temporary.alloc.erase();
  }
  b.setInsertionPoint(function.front().getTerminator());
  memref::DeallocOp::create(b, block);
  return success();
}

} // namespace mlc
