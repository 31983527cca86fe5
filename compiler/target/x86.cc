// All that the compiler knows of x86-64.
#include "compiler/target/architecture.h"
#include "compiler/target/dot.h"
#include "runtime/cpu_features.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;

namespace mlc {
namespace {

// One instruction's intrinsic for each width of vector.
struct Intrinsics {
  StringRef xmm, ymm, zmm;
};

Value call(ImplicitLocOpBuilder &b, const Intrinsics &names, Type result, ValueRange operands) {
  auto vector = cast<VectorType>(result);
  int64_t bits = vector.getNumElements() * vector.getElementTypeBitWidth();
  StringRef name = bits == 512 ? names.zmm : bits == 256 ? names.ymm : names.xmm;
  return LLVM::CallIntrinsicOp::create(b, result, b.getStringAttr("llvm.x86." + name), operands)
      .getResult(0);
}

// The same register, seen as 16-bit integers.
VectorType wordsOf(Value sums) {
  return VectorType::get(2 * cast<VectorType>(sums.getType()).getNumElements(),
                         IntegerType::get(sums.getContext(), 16));
}

Value multiplyWords(ImplicitLocOpBuilder &b, Value left, Value right) {
  auto sums =
      VectorType::get(cast<VectorType>(left.getType()).getNumElements() / 2, b.getI32Type());
  return call(b, {"sse2.pmadd.wd", "avx2.pmadd.wd", "avx512.pmaddw.d.512"}, sums, {left, right});
}

Value emitVpdpbusd(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, {.ymm = "avx512.vpdpbusd.256", .zmm = "avx512.vpdpbusd.512"}, sums.getType(),
              {sums, left, right});
}

Value emitVdpbf16ps(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return call(b, {.zmm = "avx512bf16.dpbf16ps.512"}, sums.getType(), {sums, left, right});
}

Value multiplyBytes(ImplicitLocOpBuilder &b, Type words, Value left, Value right) {
  return call(b, {.ymm = "avx2.pmadd.ub.sw", .zmm = "avx512.pmaddubs.w.512"}, words, {left, right});
}

Value addBytePairs(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return b.createOrFold<arith::AddIOp>(multiplyBytes(b, sums.getType(), left, right), sums);
}

// A product with ones sums words in pairs.
Value addUpWords(ImplicitLocOpBuilder &b, Value words) {
  auto ones = DenseElementsAttr::get(cast<VectorType>(words.getType()), int16_t{1});
  return multiplyWords(b, words, arith::ConstantOp::create(b, ones));
}

Value emitPmaddubsw(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return arith::AddIOp::create(b, sums,
                               addUpWords(b, multiplyBytes(b, wordsOf(sums), left, right)));
}

Value emitPmaddwd(ImplicitLocOpBuilder &b, Value sums, Value left, Value right) {
  return arith::AddIOp::create(
      b, sums, multiplyWords(b, left, arith::ExtSIOp::create(b, wordsOf(sums), right)));
}

struct DotRow {
  bool (*isAvailable)(const Cpu &cpu, int lanes);
  DotInstruction instruction;
};

using enum DotInstruction::Number;

// The fastest first.
constexpr auto dotTable = std::to_array<DotRow>({
    {[](const Cpu &cpu, int lanes) { return cpu.has(lanes == 16 ? "avx512vnni" : "avxvnni"); },
     {.name = "vpdpbusd", .left = U8, .right = I8, .terms = 4, .emit = emitVpdpbusd}},
    // On the CPUs that also have AMX, it is slower than two FMAs.
    {[](const Cpu &cpu, int lanes) {
       return lanes == 16 && cpu.has("avx512bf16") && !cpu.has("amx-bf16");
     },
     {.name = "vdpbf16ps",
      .left = BF16,
      .right = BF16,
      .terms = 2,
      .flushesSubnormals = true,
      .emit = emitVdpbf16ps}},
    {[](const Cpu &cpu, int) { return cpu.has("avx2"); },
     {.name = "pmaddubsw",
      .left = U8,
      .right = I8,
      .terms = 4,
      .cost = 3,
      .temporaries = 2,
      .saturatesPairs = true,
      .emit = emitPmaddubsw,
      .emitPairs = addBytePairs,
      .emitPairTotals = addUpWords}},
    {[](const Cpu &, int) { return true; },
     {.name = "pmaddwd", .left = I16, .right = I8, .terms = 2, .cost = 2, .emit = emitPmaddwd}},
});

// Up to the 1 MB that plans use. A name that stands for many CPUs gets what is common among them.
int64_t getUsualL2(const Cpu &cpu, int lanes) {
  int kilobytes = llvm::StringSwitch<int>(cpu.name)
                      .Case("alderlake", 1024)
                      .Cases({"icelake-client", "rocketlake"}, 512)
                      .Cases({"haswell", "broadwell", "skylake"}, 256)
                      .Default(lanes == 16  ? 1024
                               : lanes == 8 ? 512
                                            : 256);
  return int64_t{kilobytes} << 10;
}

constexpr StringRef baselineName = "x86-64";

bool isKnown(StringRef name) {
  return llvm::X86::parseArchX86(name, /*Only64Bit=*/true) != llvm::X86::CK_None;
}

Cpu describeNamed(const Architecture &architecture, StringRef name) {
  Cpu cpu{&architecture, name.str()};
  SmallVector<StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu.name, listed);
  llvm::StringMap<bool> implied;
  for (StringRef feature : listed) {
    implied[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, true, implied);
  }
  for (StringRef feature : implied.keys())
    cpu.features.insert(feature.str());
  return cpu;
}

class X86 : public Architecture {
  StringRef getName() const override { return "x86-64"; }
  StringRef getTriple() const override { return "x86_64-pc-linux-gnu"; }

  void initializeBackend() const override {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
  }

  Cpu getHostCpu() const override {
    StringRef name = llvm::sys::getHostCPUName();
    Cpu cpu{this, (isKnown(name) ? name : baselineName).str()};
    for (const auto &[feature, isPresent] : llvm::sys::getHostCPUFeatures())
      (isPresent ? cpu.features : cpu.withheld).insert(feature.str());
    return cpu;
  }

  Cpu getBaselineCpu() const override { return describeNamed(*this, baselineName); }

  std::optional<Cpu> findCpu(StringRef name) const override {
    return isKnown(name) ? std::optional(describeNamed(*this, name)) : std::nullopt;
  }

  Machine describe(const Cpu &cpu) const override {
    Machine machine{.hasFma = cpu.has("fma"), .widensF16 = cpu.has("f16c")};
    if (cpu.has("avx512bw") && cpu.has("avx512vl")) {
      machine.lanes = 16;
      machine.registers = 32;
      machine.memoryBytesPerCycle = 5;
      // Intel's adders share their ports with the multipliers. Earlier Zens are unmeasured.
      machine.hasFreeAdders = cpu.name == "znver5";
    } else if (cpu.has("avx2")) {
      machine.lanes = 8;
    }
    machine.l2 = getUsualL2(cpu, machine.lanes);
    for (const DotRow &row : dotTable)
      if (row.isAvailable(cpu, machine.lanes))
        machine.dots.push_back(&row.instruction);
    return machine;
  }

  StringRef getInstructionsOf(const Cpu &cpu) const override { return cpu.name; }

  std::vector<StringRef> getCheckedFeatures() const override {
#define LLVM_NAME(llvmName, builtinName) llvmName,
    return {MLC_X86_FEATURES(LLVM_NAME)};
#undef LLVM_NAME
  }

  std::string jumpThrough(const std::string &label) const override {
    return "jmp *" + label + "(%rip)";
  }
};

} // namespace

const Architecture &getX86() {
  static const X86 architecture;
  return architecture;
}

} // namespace mlc
