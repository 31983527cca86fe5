// The instruction sets beyond each architecture's baseline that generated code may use. The
// compiler records those of its target in a model, and the runtime checks them. A name is never
// removed.
#ifndef MLC_RUNTIME_CPU_FEATURES_H
#define MLC_RUNTIME_CPU_FEATURES_H

// X(LLVM's name, the name for __builtin_cpu_supports)
// clang-format off
#define MLC_X86_FEATURES(X) \
  X("sse3", "sse3") X("ssse3", "ssse3") X("sse4.1", "sse4.1") X("sse4.2", "sse4.2") \
  X("sse4a", "sse4a") X("cx16", "cx16") X("sahf", "sahf") X("popcnt", "popcnt") \
  X("lzcnt", "lzcnt") X("movbe", "movbe") X("prfchw", "prfchw") X("bmi", "bmi") X("bmi2", "bmi2") \
  X("tbm", "tbm") X("f16c", "f16c") X("fma", "fma") X("fma4", "fma4") X("xop", "xop") \
  X("gfni", "gfni") X("avx", "avx") X("avx2", "avx2") X("avxvnni", "avxvnni") \
  X("avxvnniint8", "avxvnniint8") X("avxvnniint16", "avxvnniint16") X("avxifma", "avxifma") \
  X("avxneconvert", "avxneconvert") X("avx512f", "avx512f") X("avx512cd", "avx512cd") \
  X("avx512vl", "avx512vl") X("avx512bw", "avx512bw") X("avx512dq", "avx512dq") \
  X("avx512vnni", "avx512vnni") X("avx512bf16", "avx512bf16") X("avx512fp16", "avx512fp16") \
  X("avx512ifma", "avx512ifma") X("avx512vbmi", "avx512vbmi") X("avx512vbmi2", "avx512vbmi2") \
  X("avx512bitalg", "avx512bitalg") X("avx512vpopcntdq", "avx512vpopcntdq") \
  X("avx10.1", "avx10.1") X("avx10.2", "avx10.2") \
  X("egpr", "apxf") X("push2pop2", "apxf") X("ppx", "apxf") X("ndd", "apxf") X("ccmp", "apxf") \
  X("nf", "apxf") X("cf", "apxf") X("zu", "apxf")

// X(LLVM's name, whether Linux reports it in `first` and `second`, its two words of capabilities)
#define MLC_AARCH64_FEATURES(X) \
  X("fullfp16", (first & HWCAP_FPHP) && (first & HWCAP_ASIMDHP)) X("dotprod", first & HWCAP_ASIMDDP) \
  X("i8mm", second & HWCAP2_I8MM) X("bf16", second & HWCAP2_BF16)
// clang-format on

#endif // MLC_RUNTIME_CPU_FEATURES_H
