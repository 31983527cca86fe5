#include "runtime/host.h"
#include "runtime/sparse/abi.h"

// clang-format off
#define RUNTIME_SYMBOLS(X) \
  X(mlcRtDispatch) X(mlcRtThreadCount) X(mlcRtAlloc) X(mlcRtFree) X(mlcRtResult) X(mlcRtGlobal) \
  X(mlcRtResizeGlobal) X(mlcRtBeginStateWrite) X(mlcRtCountCopy) X(mlcRtExplain) X(mlcRtPoll) \
  X(mlcRtDispatchAll)

// What LLVM calls where the CPU has no instruction. They come from compiler-rt, without the "__".
#define BUILTINS(X) \
  X(extendhfsf2) X(truncsfhf2) X(truncdfhf2) X(truncsfbf2) X(truncdfbf2) X(powisf2) X(powidf2) \
  X(divti3) X(udivti3) X(modti3) X(umodti3) X(fixsfti) X(fixdfti) X(fixunssfti) X(fixunsdfti) \
  X(floattisf) X(floattidf) X(floatuntisf) X(floatuntidf)
// clang-format on

#define DECLARE_BUILTIN(name) void name(void) __asm__("__" #name);
BUILTINS(DECLARE_BUILTIN)

#define SYMBOL(name) {#name, (void (*)(void))(name)},
#define BUILTIN(name) {"__" #name, name},

const MlcSymbol *mlcRuntimeSymbols(void) {
  static const MlcSymbol symbols[] = {RUNTIME_SYMBOLS(SYMBOL) MLC_SPARSE_SYMBOLS(SYMBOL)
                                          BUILTINS(BUILTIN){0}};
  return symbols;
}
