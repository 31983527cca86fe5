#include "compiler/target/crossed_step.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {

// Adders and multipliers get an instruction in turn. The statement's operands are the sums, the
// same again as inputs, the two pointers and the rows' offsets. Its other registers are
// counted down from the last.
SmallVector<Value> emitCrossedStep(ImplicitLocOpBuilder &b, const CrossedStep &step) {
  constexpr int64_t vectorBytes = 64;
  size_t cells = step.sums.size(), lines = 2 * cells, terms = lines + 1;
  SmallVector<std::string> constraints(cells, "=v");
  for (size_t cell = 0; cell < cells; ++cell)
    constraints.push_back(std::to_string(cell));
  constraints.append(2 + step.laterRows.size(), "r");
  constraints.push_back("~{memory}");
  int unused = 32;
  auto takeRegister = [&] {
    constraints.push_back(llvm::formatv("~{{xmm{0}}", --unused));
    return llvm::formatv("%zmm{0}", unused).str();
  };

  std::string text;
  llvm::raw_string_ostream out(text);
  SmallVector<std::array<std::string, 3>> vectors;
  for (int64_t number : llvm::seq(step.vectors))
    for (auto [term, name] : llvm::enumerate(vectors.emplace_back()))
      out << llvm::formatv("vmovups {0}(${1}), {2}\n", term * step.lineBytes + number * vectorBytes,
                           lines, name = takeRegister());
  std::array row = {takeRegister(), takeRegister(), takeRegister()};
  std::string first = takeRegister(), second = takeRegister();
  size_t cell = 0;
  for (size_t number = 0; number <= step.laterRows.size(); ++number) {
    std::string offset = number ? ",$" + std::to_string(terms + number) : "";
    for (auto [term, name] : llvm::enumerate(row))
      out << llvm::formatv("vbroadcastss {0}(${1}{2}), {3}\n", term * sizeof(float), terms, offset,
                           name);
    for (const auto &vector : vectors) {
      out << llvm::formatv("vaddps {0}, {1}, {2}\n", row[0], vector[1], first)
          << llvm::formatv("vfmadd231ps {0}, {1}, ${2}\n", row[2], vector[2], cell)
          << llvm::formatv("vaddps {0}, {1}, {2}\n", row[1], vector[0], second)
          << llvm::formatv("vfmadd231ps {0}, {1}, ${2}\n", first, second, cell);
      ++cell;
    }
  }

  SmallVector<Value> operands = step.sums;
  operands.append({step.lines, step.terms});
  operands.append(step.laterRows);
  Type type = cells == 1 ? step.sums[0].getType()
                         : LLVM::LLVMStructType::getLiteral(b.getContext(),
                                                            llvm::to_vector(step.sums.getTypes()));
  Value sums = LLVM::InlineAsmOp::create(b, type, operands, text, llvm::join(constraints, ","),
                                         /*has_side_effects=*/true, /*is_align_stack=*/false,
                                         LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
                                         /*operand_attrs=*/nullptr)
                   .getRes();
  if (cells == 1)
    return {sums};
  return llvm::map_to_vector(llvm::seq<int64_t>(std::ssize(step.sums)), [&](int64_t i) -> Value {
    return LLVM::ExtractValueOp::create(b, sums, i);
  });
}

} // namespace mlc
