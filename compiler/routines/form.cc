// Replaces each routine with the launch of a kernel, which also computes its elementwise inputs.
#include "compiler/dialect/dialect.h"
#include "compiler/emit/body.h"
#include "compiler/kernels/form/cloner.h"
#include "compiler/kernels/form/links.h"
#include "compiler/kernels/launch/kernel_table.h"
#include "compiler/routines/forest_tables.h"
#include "compiler/routines/passes.h"
#include "compiler/simplify/fusion.h"
#include "compiler/support/steps.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;

namespace mlc {

using linalg::GenericOp;

namespace {

// Kernels also run the body on numbers that they then ignore, so it must have no check.
bool suitsKernel(Operation *op) {
  Block &body = op->getRegion(0).front();
  return llvm::all_of(op->getOperandTypes(), isKernelOperand) && canVectorize(body) &&
         body.getOps<cf::AssertOp>().empty() && body.getOps<tensor::ExtractOp>().empty();
}

// The producer of `tensor`, if the kernel is to compute its elements as it needs them.
GenericOp findFormula(Value tensor, Operation *routine) {
  GenericOp producer = getProducer(tensor);
  if (!isElementwise(producer) || !producer.getIndexingMapsArray().back().isPermutation())
    return nullptr;
  tidyBody(producer);
  if (findObstacle(producer))
    return nullptr;
  // After a product it costs nothing where it is.
  bool isEpilogue = llvm::any_of(producer.getInputs(),
                                 [](Value input) { return isContraction(getProducer(input)); });
  return isView(producer) ||
                 (tensor.hasOneUse() && producer->getBlock() == routine->getBlock() && !isEpilogue)
             ? producer
             : nullptr;
}

// PyTorch and JAX write a top-k as a sort and a slice.
void sortOnlyWhatIsUsed(routine::SortOp sort) {
  unsigned axis = sort.getAxis().getZExtValue();
  int64_t used = 1;
  for (Operation *user : sort->getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    if (!slice || slice.isDynamicOffset(axis) || slice.isDynamicSize(axis) ||
        slice.getStaticStrides()[axis] != 1)
      return;
    used = std::max(used, slice.getStaticOffset(axis) + slice.getStaticSize(axis));
  }
  // An open size may turn out shorter than a slice that is never reached.
  ImplicitLocOpBuilder b(sort.getLoc(), sort);
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, b.getLoc(), sort.getOutput());
  if (std::optional<int64_t> known = getConstantIntValue(sizes[axis]))
    sizes[axis] = b.getIndexAttr(std::min(*known, used));
  else
    sizes[axis] = b.createOrFold<arith::MinSIOp>(cast<Value>(sizes[axis]),
                                                 arith::ConstantIndexOp::create(b, used));
  sort.getOutputMutable().set(tensor::EmptyOp::create(b, sizes, b.getI64Type()));
  sort.getResult().setType(sort.getOutput().getType());
}

void launch(Operation *op, KernelTable &kernels) {
  auto routine = cast<DestinationStyleOpInterface>(op);
  auto forest = dyn_cast<routine::ForestOp>(op);
  SetVector<Operation *> formulas;
  // A forest gathers from its leaves.
  for (Value input : op->getOperands().drop_back(forest ? 2 : 1))
    if (GenericOp formula = findFormula(input, op))
      formulas.insert(formula);
  // A formula reads only memory.
  formulas.remove_if([&, all = formulas](Operation *formula) {
    return llvm::any_of(formula->getUsers(), [&](Operation *user) {
      return all.contains(user) || all.contains(user->getParentOp());
    });
  });
  SmallVector<Location> places =
      llvm::map_to_vector(formulas, [](Operation *formula) { return formula->getLoc(); });
  places.push_back(op->getLoc());
  ImplicitLocOpBuilder b(FusedLoc::get(op->getContext(), places), op);

  SmallVector<Value> tables = forest ? moveTreesToTables(forest) : SmallVector<Value>();
  func::FuncOp kernel = createKernel(b.getLoc());
  Cloner cloner(kernel);
  for (Operation *formula : formulas)
    cloner.clone(formula);
  cloner.cloneOnInputs(routine);
  for (Value table : tables)
    cloner.addArgument(table);
  finishKernel(kernel, {});
  bool readsOutput = forest || isa<routine::ScatterOp>(op);
  op->replaceAllUsesWith(LaunchOp::create(b, kernels.add(kernel, op->getName().stripDialect()),
                                          cloner.inputs, routine.getDpsInits(), {readsOutput}));
  op->erase();
  // Even one with a check, which the kernel has taken over.
  for (Operation *formula : formulas)
    if (formula->use_empty())
      formula->erase();
}

} // namespace

void addRoutineFormationPasses(OpPassManager &pm) {
  addStep(pm, "form-routines", [](ModuleOp module) {
    SmallVector<Operation *> routines;
    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](Operation *op) {
        if (routine::isRoutine(op) && suitsKernel(op))
          routines.push_back(op);
      });
    KernelTable kernels(module);
    for (Operation *op : routines) {
      if (auto sort = dyn_cast<routine::SortOp>(op))
        sortOnlyWhatIsUsed(sort);
      launch(op, kernels);
    }
    return success();
  });
}

} // namespace mlc
