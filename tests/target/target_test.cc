#include "compiler/target/target.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {
namespace {

bool lists(llvm::StringRef list, llvm::StringRef name) {
  return llvm::is_contained(llvm::split(list, ','), name);
}

std::string requiredBy(llvm::StringRef cpu) {
  return llvm::cantFail(Target::get(cpu)).getRequiredFeatures();
}

TEST_CASE("a model records APX and AVX10") {
  for (const char *name : {"egpr", "ndd", "push2pop2", "avx10.1", "avx10.2"}) {
    CAPTURE(name);
    CHECK(lists(requiredBy("diamondrapids"), name));
    CHECK(!lists(requiredBy("x86-64-v4"), name));
  }
  CHECK(requiredBy("x86-64").empty());
}

TEST_CASE("an Arm model records only the extensions that its kernels may use") {
  CHECK(requiredBy("armv8-a").empty());
  CHECK(requiredBy("Cortex-A72").empty());
  CHECK(requiredBy("neoverse-n1") == "fullfp16,dotprod");
  CHECK(requiredBy("neoverse-v2") == "fullfp16,dotprod,i8mm,bf16");
}

// A new LLVM fails this until its new features are placed here or in runtime/cpu_features.h.
TEST_CASE("every feature of every CPU is recorded, or cannot reach generated code") {
  llvm::StringRef baseline = "64bit,cmov,cx8,fxsr,mmx,sse,sse2,x87";
  // Only an intrinsic or an atomic operation selects these.
  llvm::StringRef unreachable =
      "adx,aes,amx-avx512,amx-bf16,amx-complex,amx-fp16,amx-fp8,amx-int8,amx-movrs,amx-tf32,"
      "amx-tile,avx512vp2intersect,cldemote,clflushopt,clwb,clzero,cmpccxadd,crc32,enqcmd,fsgsbase,"
      "hreset,invpcid,kl,lwp,movdir64b,movdiri,movrs,mwaitx,pclmul,pconfig,pku,prefetchi,ptwrite,"
      "raoint,rdpid,rdpru,rdrnd,rdseed,rtm,serialize,sgx,sha,sha512,shstk,sm3,sm4,tsxldtrk,uintr,"
      "usermsr,vaes,vpclmulqdq,waitpkg,wbnoinvd,widekl,xsave,xsavec,xsaveopt,xsaves";
  llvm::SmallVector<llvm::StringRef> cpus;
  llvm::X86::fillValidCPUArchList(cpus, /*Only64Bit=*/true);
  for (llvm::StringRef cpu : cpus) {
    llvm::SmallVector<llvm::StringRef> features;
    llvm::X86::getFeaturesForCPU(cpu, features);
    std::string required = requiredBy(cpu);
    for (llvm::StringRef name : features) {
      CAPTURE(cpu.str(), name.str());
      CHECK((lists(required, name) || lists(baseline, name) || lists(unreachable, name)));
    }
  }
}

} // namespace
} // namespace mlc::test
