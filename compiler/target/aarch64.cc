// All that the compiler knows of AArch64.
#include "compiler/target/architecture.h"
#include "compiler/target/dot.h"
#include "runtime/architecture.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;

namespace mlc {
namespace {

Value call(ImplicitLocOpBuilder &b, StringRef name, Value sums, Value left, Value right) {
  return LLVM::CallIntrinsicOp::create(b, sums.getType(),
                                       b.getStringAttr("llvm.aarch64.neon." + name),
                                       ValueRange{sums, left, right})
      .getResult(0);
}

// Only the last operand can be one lane of a register, which the row's terms should be.
Value emitSdot(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, "sdot", sums, right, left);
}
Value emitBfdot(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, "bfdot", sums, right, left);
}
// This one has a form for a lane of either operand.
Value emitUsdot(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, "usdot", sums, left, right);
}
Value emitUsmmla(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, "usmmla", sums, left, right);
}
Value emitBfmmla(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, "bfmmla", sums, left, right);
}

struct DotRow {
  StringRef feature;
  DotInstruction instruction;
};

using enum DotInstruction::Number;

// The fastest first. Without any, integers are multiplied by the product's own body, and bf16 in
// f32.
constexpr auto dotTable = std::to_array<DotRow>({
    {"i8mm",
     {.name = "usmmla",
      .left = U8,
      .right = I8,
      .terms = 8,
      .cost = 2,
      .isSquare = true,
      .emit = emitUsmmla}},
    {"i8mm", {.name = "usdot", .left = U8, .right = I8, .terms = 4, .emit = emitUsdot}},
    {"dotprod", {.name = "sdot", .left = I8, .right = I8, .terms = 4, .emit = emitSdot}},
    {"bf16",
     {.name = "bfmmla",
      .left = BF16,
      .right = BF16,
      .terms = 4,
      .cost = 2,
      .isSquare = true,
      .flushesSubnormals = true,
      .roundsPairsToOdd = true,
      .emit = emitBfmmla}},
    {"bf16",
     {.name = "bfdot",
      .left = BF16,
      .right = BF16,
      .terms = 2,
      .flushesSubnormals = true,
      .roundsPairsToOdd = true,
      .emit = emitBfdot}},
});

constexpr StringRef baselineName = "armv8-a", genericName = "generic";

class AArch64 : public Architecture {
  StringRef getName() const override { return "AArch64"; }
  StringRef getTriple() const override { return "aarch64-unknown-linux-gnu"; }

  void initializeBackend() const override {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    LLVMInitializeAArch64AsmParser();
  }

  // LLVM reads /proc/cpuinfo, which an emulator may not imitate. The features are the runtime's
  // own.
  Cpu getHostCpu() const override {
    StringRef name = llvm::sys::getHostCPUName();
    Cpu cpu{this, (llvm::AArch64::parseCpu(name) ? name : genericName).str()};
    std::array<MlcFeature, MLC_MOST_FEATURES> features{};
    mlcFindFeatures(features.data());
    for (MlcFeature feature : features)
      if (feature.isPresent)
        cpu.features.insert(feature.name);
    return cpu;
  }

  Cpu getBaselineCpu() const override { return {this, genericName.str()}; }

  std::optional<Cpu> findCpu(StringRef name) const override {
    if (name == baselineName)
      return getBaselineCpu();
    std::optional<llvm::AArch64::CpuInfo> info = llvm::AArch64::parseCpu(name);
    if (!info || name == genericName)
      return std::nullopt;
    std::vector<StringRef> flags;
    llvm::AArch64::getExtensionFeatures(info->getImpliedExtensions(), flags);
    Cpu cpu{this, info->Name.str()};
    for (StringRef feature : getCheckedFeatures())
      if (llvm::is_contained(flags, ("+" + feature).str()))
        cpu.features.insert(feature.str());
    return cpu;
  }

  Machine describe(const Cpu &cpu) const override {
    StringRef name = cpu.name;
    bool hasFourPipes = name.starts_with("neoverse-v") || name.starts_with("cortex-x") ||
                        name.starts_with("apple-") || name == "grace";
    Machine machine{.lanes = 4,
                    .registers = 32,
                    .addressRegisters = 12,
                    .hasFma = true,
                    .widensF16 = true,
                    .multipliesByLane = true,
                    .multipliesPerCycle = hasFourPipes ? 4 : 2,
                    .loadsPerCycle = hasFourPipes ? 3 : 2};
    // Cores from before the dot instructions share a smaller second cache.
    bool isEarly = !cpu.has("dotprod");
    machine.l1 = isEarly ? 32 << 10 : 64 << 10;
    machine.l2 = isEarly ? 512 << 10 : 1 << 20;
    for (const DotRow &row : dotTable)
      if (cpu.has(row.feature))
        machine.dots.push_back(&row.instruction);
    return machine;
  }

  // A name would bring dozens of extensions that the runtime would have to check, SVE among them.
  StringRef getInstructionsOf(const Cpu &) const override { return genericName; }

  std::vector<StringRef> getCheckedFeatures() const override {
#define LLVM_NAME(llvmName, isReported) llvmName,
    return {MLC_AARCH64_FEATURES(LLVM_NAME)};
#undef LLVM_NAME
  }

  std::string jumpThrough(const std::string &label) const override {
    return "adrp x16, " + label + "\nldr x16, [x16, :lo12:" + label + "]\nbr x16";
  }
};

} // namespace

const Architecture &getAArch64() {
  static const AArch64 architecture;
  return architecture;
}

} // namespace mlc
