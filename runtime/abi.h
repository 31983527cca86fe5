// The contract between generated code and the runtime. Compiled models embed it, so once a version
// is released its structures and functions only grow.
#ifndef MLC_RUNTIME_ABI_H
#define MLC_RUNTIME_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

enum {
  MLC_ABI_VERSION = 4,
  MLC_MAX_RANK = 16,
  // A dimension that is known only during a call.
  MLC_DYNAMIC = -1,
  // Every global, arena block and packed weight starts on this boundary. A weight that is mapped
  // from a model's file is aligned only for its elements.
  MLC_ALIGNMENT = 64,
  // Globals, arena blocks and scratch may be read this far past their end. Inputs and results may
  // not.
  MLC_READ_SLACK = 256,
  // Stands for a number in a message that mlcRtExplain completes. It is ASCII's "substitute".
  MLC_NUMBER_MARK = 0x1a,
};

// One session, as generated code sees it.
typedef struct MlcContext MlcContext;

// DLPack's type code and width. `index` is i64, and i1 is an 8-bit bool.
typedef struct {
  uint8_t code;
  uint8_t bits;
} MlcElementType;

// An input, a result or a global.
typedef struct {
  const char *name;
  MlcElementType element;
  int32_t rank;                // MLC_DYNAMIC if any rank is accepted.
  const int64_t *shape;        // Sizes or MLC_DYNAMIC.
  const char *const *dimNames; // One a dimension, "" where it has none.
  // Null if dense. Else the logical type and levels of a sparse tensor, which travels as bytes.
  const char *sparse;
} MlcValueInfo;

// A dense row-major tensor.
typedef struct {
  void *data;
  int64_t rank;
  int64_t shape[MLC_MAX_RANK];
} MlcBuffer;

// Generated functions return 0, or 1 + the index in MlcModule.errors of what went wrong.
typedef int32_t MlcErrorSite;

typedef MlcErrorSite (*MlcEntry)(MlcContext *context, const MlcBuffer *inputs,
                                 const void *const *weights);

typedef struct {
  const char *name;
  MlcEntry entry;
  int32_t inputCount;
  int32_t resultCount;
  const MlcValueInfo *inputs;
  const MlcValueInfo *results;
} MlcFunctionInfo;

typedef struct {
  MlcValueInfo value;
  const int64_t *initialShape;
  int64_t initialWeight; // The index of the weight that holds its first value, or -1 for zeros.
} MlcGlobalInfo;

typedef struct {
  const char *name;   // Such as "matmul_3".
  const char *detail; // The plan that was chosen, and the source nodes.
} MlcKernelInfo;

typedef enum {
  // Runs that differ in the first `bytes` of it cannot be stacked.
  MLC_WORD_SHARED = 0,
  MLC_WORD_ROW_COUNT = 1,
  // The address of `planes` times so many rows of `bytes` each.
  MLC_WORD_INPUT_ROWS = 2,
  MLC_WORD_OUTPUT_ROWS = 3,
} MlcWordRole;

// Eight bytes of a kernel's arguments.
typedef struct {
  int64_t role;
  int64_t bytes;
  int64_t planes;
} MlcWordInfo;

// Of a kernel that needs the same scratch for any rows, and makes each row of its outputs from that
// row of its inputs, with the same bits whatever the others are. The rows of several runs can be
// stacked into one run. Any other kernel has no words.
typedef struct {
  int64_t wordCount;
  const MlcWordInfo *words;
} MlcStacking;

// What a compiled model exports under the symbol `mlc_module`.
typedef struct {
  int32_t abiVersion;
  int32_t functionCount;
  int32_t globalCount;
  int32_t errorCount;
  int32_t kernelCount;
  int32_t weightCount;
  uint64_t identity;       // Ties a state file to its model. Compiler options do not change it.
  const char *cpuFeatures; // What the code needs, as LLVM's names with commas between.
  const MlcFunctionInfo *functions;
  const MlcGlobalInfo *globals;
  const char *const *errors; // Each says where and what.
  const MlcKernelInfo *kernels;

  // A module of version 1 ends here.

  // The type that each global is stored in. It is the declared one, except that an f32 global that
  // starts as zeros may be stored in f16 or bf16.
  const MlcElementType *storedElements;

  // One of version 2 ends here.

  int64_t labelCount;
  const char *const *labels;
  int64_t scoreNameCount;
  const char *const *scoreNames;

  // One of version 3 ends here.

  const MlcStacking *stackings; // One for each kernel.
} MlcModule;

// Computes piece `piece` of `pieces` of a kernel's work, for any `pieces`. `scratch` is private to
// the piece.
typedef MlcErrorSite (*MlcKernel)(const void *arguments, int64_t piece, int64_t pieces,
                                  void *scratch);

// Runs a kernel in at most `maxPieces` pieces, and returns the first error among
// them, or -1 if there is no memory for the scratch or the call is cancelled. `flops` and `bytes`
// feed the profile, which a negative `kernelIndex` stays out of. Pieces must not wait for each
// other: one thread may run several in turn.
MlcErrorSite mlcRtDispatch(MlcContext *context, MlcKernel kernel, const void *arguments,
                           int64_t maxPieces, int64_t scratchBytes, int64_t kernelIndex,
                           int64_t flops, int64_t bytes);

// The arguments of mlcRtDispatch.
typedef struct {
  MlcKernel kernel;
  const void *arguments;
  int64_t maxPieces, scratchBytes, kernelIndex, flops, bytes;
} MlcLaunch;

// The same for one or more kernels, of which none touches what another writes. They may run at
// once, and then share the threads in proportion to their `maxPieces`.
MlcErrorSite mlcRtDispatchAll(MlcContext *context, const MlcLaunch *launches, int64_t count);

// -1 if the call is cancelled, and else 0.
MlcErrorSite mlcRtPoll(MlcContext *context);

// The most threads that a dispatch uses.
int32_t mlcRtThreadCount(MlcContext *context);

// A temporary in the session's arena, or null. What a failed call leaves behind is reclaimed.
void *mlcRtAlloc(MlcContext *context, int64_t bytes);
void mlcRtFree(MlcContext *context, void *block);

// The storage of a result: the caller's if it gave one, else the session's. Null if the caller's
// has another shape, or there is no memory.
void *mlcRtResult(MlcContext *context, int64_t index, int64_t rank, const int64_t *shape);

// A global's storage. Its strides follow `capacity`, so that it can grow where it stands.
typedef struct {
  void *data;
  int64_t shape[MLC_MAX_RANK];
  int64_t capacity[MLC_MAX_RANK];
} MlcGlobal;

const MlcGlobal *mlcRtGlobal(MlcContext *context, int64_t index);

// Gives a global a new shape, keeping the elements that both shapes hold. It moves only if a
// capacity is exceeded, and then its old storage stays readable until the call ends. Null if there
// is no memory.
const MlcGlobal *mlcRtResizeGlobal(MlcContext *context, int64_t index, const int64_t *shape);

// Precedes a call's first write to state: a failure after it leaves the session refusing calls.
void mlcRtBeginStateWrite(MlcContext *context);

// Counts the bytes of a copy that bufferization could not remove.
void mlcRtCountCopy(MlcContext *context, int64_t bytes);

// Precedes the return of an `error` whose message has `count` MLC_NUMBER_MARKs, and takes an
// int64_t for each. Kernels do not call it.
void mlcRtExplain(MlcContext *context, MlcErrorSite error, int32_t count, ...);

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_ABI_H
