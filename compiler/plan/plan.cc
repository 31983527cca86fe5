#include "compiler/plan/plan.h"

#include "compiler/support/invariant.h"
#include "compiler/target/dot.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {

static constexpr StringLiteral planAttrName = "mlc.plan";

DenseI64ArrayAttr toAttr(MLIRContext *context, ArrayRef<unsigned> numbers) {
  return DenseI64ArrayAttr::get(context, llvm::to_vector_of<int64_t>(numbers));
}

Loops toLoops(DenseI64ArrayAttr attribute) { return Loops(attribute.asArrayRef()); }

std::optional<Packing> Packing::of(Operation *op) {
  std::optional<Plan> plan = Plan::of(op);
  return plan ? plan->packing : std::nullopt;
}

std::optional<Plan> Plan::of(Operation *op) {
  auto stored = op ? op->getAttrOfType<PlanAttr>(planAttrName) : nullptr;
  if (!stored)
    return std::nullopt;
  Plan plan{.algorithm = stored.getAlgorithm(),
            .numbers = stored.getNumbers(),
            .dot = stored.getDot() ? stored.getDot().getValue() : "",
            .rows = {.least = stored.getRows(), .spread = stored.getSpread()},
            .winogradTile = stored.getWinogradTile(),
            .nonzeros = stored.getNonzeros(),
            .breakEvenRows = stored.getBreakEvenRows(),
            .blocks = Blocks::of(stored.getBlocks()),
            .activationTerms = stored.getActivationTerms()};
  if (PackingAttr packing = stored.getPacking())
    plan.packing = {.operand = static_cast<unsigned>(packing.getOperand()),
                    .columns = toLoops(packing.getColumns()),
                    .tileRows = static_cast<int>(packing.getTileRows()),
                    .format = Format::of(packing.getFormat())};
  return plan;
}

void Plan::attach(Operation *op) const {
  MLIRContext *context = op->getContext();
  PackingAttr packed;
  if (packing)
    packed = PackingAttr::get(context, packing->operand, toAttr(context, packing->columns),
                              packing->tileRows, packing->format.toAttr());
  StringAttr name = dot.empty() ? nullptr : StringAttr::get(context, dot);
  op->setAttr(planAttrName,
              PlanAttr::get(context, algorithm, numbers, name, rows.least, rows.spread,
                            winogradTile, nonzeros, breakEvenRows,
                            blocks ? blocks->toAttr() : nullptr, activationTerms, packed));
}

bool Plan::isWinograd(Operation *op) {
  std::optional<Plan> plan = of(op);
  return plan && plan->algorithm == Algorithm::Winograd;
}

const DotInstruction *Plan::findDot(const Machine &machine) const {
  if (dot.empty())
    return nullptr;
  const DotInstruction *found =
      mlc::findDot(machine, [&](const DotInstruction &row) { return row.name == dot; });
  ensure(found, "the target has the dot instruction that was planned");
  return found;
}

std::string Plan::describe() const {
  std::string text = stringifyEnum(algorithm).str();
  if (winogradTile)
    text += llvm::formatv(" {0}x{0}", winogradTile);
  if (breakEvenRows)
    text += llvm::formatv(" from {0} rows", breakEvenRows);
  if (blocks)
    text += llvm::formatv(", {0} bits in {1}blocks of {2}", blocks->bits,
                          blocks->isRotated ? "rotated " : "", blocks->terms);
  else if (numbers != Numbers::AsWritten)
    text += llvm::formatv(", {0}", stringifyEnum(numbers));
  if (!dot.empty())
    text += llvm::formatv(", with {0}", dot);
  if (!packing)
    return text;
  const Format &format = packing->format;
  if (packing->tileRows)
    text += llvm::formatv(", tile {0}x{1}", packing->tileRows, format.panel);
  if (blocks)
    return text;
  return text +
         llvm::formatv(", weight in {0} ({1})", format.element, stringifyEnum(format.encoding))
             .str();
}

} // namespace mlc
