// mlc's C API. Two libraries implement it: libmlc compiles .onnx and .mlir files as it loads them,
// and the small libmlc_runtime loads only what `mlc compile` wrote.
//
// Ownership. What a Create, Load or Clone function gives you, you pass to its Free function, which
// accepts null. Every other pointer that comes back is borrowed. What an argument points to is
// not kept after a function returns, unless its comment says so.
//
// Threads. A model is immutable, and any number of threads may use it at once. A session, or a set
// of options, is used by one thread at a time, which need not always be the same one.
//
// Compatibility. Functions and enumerators are only ever added. The structures here are allocated
// by the library alone, and may gain fields at their end.
#ifndef MLC_RUNTIME_MLC_H
#define MLC_RUNTIME_MLC_H

#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.

typedef enum {
  MLC_OK = 0,
  MLC_INVALID_ARGUMENT = 1, // A tensor, index or option does not fit.
  MLC_INVALID_MODEL = 2,    // The model is malformed, or cannot run here.
  MLC_INVALID_STATE = 3,    // A state file is unusable, or a failed call left the state torn.
  MLC_FILE_ERROR = 4,       // A file could not be read or written.
  MLC_RUN_ERROR = 5,        // The model failed a check while it ran.
  MLC_OUT_OF_MEMORY = 6,
  MLC_INTERNAL_ERROR = 7, // A bug in mlc.
  MLC_CANCELLED = 8,
  MLC_TOO_LONG = 9, // A text or a recording is past its limit; see mlc_tasks.h.
} MlcStatus;

// Why the calling thread's latest failure happened. Valid until its next one.
const char *mlcLastError(void);

// Such as "0.1.0".
const char *mlcVersion(void);

//===--- Options ----------------------------------------------------------------------------===//

typedef struct MlcOptions MlcOptions;

typedef enum {
  MLC_PRECISION_F32 = 0,
  MLC_PRECISION_BF16 = 1,
  MLC_PRECISION_INT8 = 2,
  MLC_PRECISION_INT4 = 3,
} MlcPrecision;

MlcStatus mlcOptionsCreate(MlcOptions **options);
MlcStatus mlcOptionsClone(const MlcOptions *options, MlcOptions **clone);
void mlcOptionsFree(MlcOptions *options);

// For code that adds to its caller's options. Null stands for the defaults.
bool mlcOptionsUsesCache(const MlcOptions *options);
int32_t mlcOptionsStateCount(const MlcOptions *options);

// The threads that each session of the model starts with. The default, 0, is one for each physical
// core, as far as the affinity mask and the cgroup's quota allow.
MlcStatus mlcOptionsSetThreads(MlcOptions *options, int32_t threads);
// Whether compilations are kept under $XDG_CACHE_HOME/mlc. The default is true.
MlcStatus mlcOptionsSetCache(MlcOptions *options, bool enabled);
// Has `report` called with the name of each stage of a compilation as it starts, on the loading
// thread. `user` is kept, and passed to it.
MlcStatus mlcOptionsSetProgress(MlcOptions *options, void (*report)(void *user, const char *stage),
                                void *user);

// The rest steer compilation, so a model that is already compiled refuses them.

// False compiles plain serial loops.
MlcStatus mlcOptionsSetOptimize(MlcOptions *options, bool enabled);
// True keeps temporaries apart, so that mlcSessionGuard can fence each one.
MlcStatus mlcOptionsSetSeparateTemporaries(MlcOptions *options, bool enabled);
// One of LLVM's names for a CPU. The default is the host.
MlcStatus mlcOptionsSetTargetCpu(MlcOptions *options, const char *cpu);
// The cores that kernels are planned for. They run on any number of threads, with the same bits.
// The default, 0, means the default number of threads here, or 2 for a named CPU.
MlcStatus mlcOptionsSetTargetCores(MlcOptions *options, int32_t cores);
MlcStatus mlcOptionsSetPrecision(MlcOptions *options, MlcPrecision precision);
// True leaves out the rewrites whose error can exceed that of a plain sum, such as Winograd's.
MlcStatus mlcOptionsSetStrictMath(MlcOptions *options, bool enabled);
// Fixes the sizes of an input; -1 leaves one as it is.
MlcStatus mlcOptionsPinShape(MlcOptions *options, const char *input, int32_t rank,
                             const int64_t *shape);
// Makes a result the next call's input: the pair leaves the signature and becomes state under the
// input's name. `*` matches the same text in both names.
MlcStatus mlcOptionsAddState(MlcOptions *options, const char *result, const char *input);
// Keeps only `size` positions along one axis of a result, so that the others are not computed. A
// negative `start` counts from the end.
MlcStatus mlcOptionsSliceResult(MlcOptions *options, const char *result, int32_t axis,
                                int64_t start, int64_t size);
// Gives the value of an input that a rank or an axis depends on, and that compilation thus needs.
MlcStatus mlcOptionsBindInput(MlcOptions *options, const char *input, const DLTensor *value);

//===--- Models -----------------------------------------------------------------------------===//

// Code and weights.
typedef struct MlcModel MlcModel;

// An input, a result or a piece of state.
typedef struct {
  const char *name;
  DLDataType dtype;
  int32_t rank;                // -1 if any rank will do.
  const int64_t *shape;        // -1 where a size is known only during a call.
  const char *const *dimNames; // "" where a dimension has no name.
  // Null if dense. Else the type and levels of a sparse tensor, as "?x?xf32 d0:dense d1:compressed
  // pos32 crd32". It is passed as a vector of bytes: see "Sparse tensors" below.
  const char *sparse;
} MlcTensorInfo;

// `options` may be null.
MlcStatus mlcModelLoad(const char *path, const MlcOptions *options, MlcModel **model);
// The same from the bytes of such a file, which must hold all of its weights. `name` stands for the
// path: messages give it, and its extension tells the format where the bytes do not.
MlcStatus mlcModelLoadFromMemory(const void *bytes, size_t size, const char *name,
                                 const MlcOptions *options, MlcModel **model);
// Sessions keep their model alive, so the two may be freed in either order.
void mlcModelFree(MlcModel *model);

// Names and infos live as long as the model. An index out of range gives null, or a count of 0.
// An ONNX model has one function, number 0.
int32_t mlcModelFunctionCount(const MlcModel *model);
const char *mlcModelFunctionName(const MlcModel *model, int32_t function);
int32_t mlcModelInputCount(const MlcModel *model, int32_t function);
const MlcTensorInfo *mlcModelInput(const MlcModel *model, int32_t function, int32_t index);
int32_t mlcModelResultCount(const MlcModel *model, int32_t function);
const MlcTensorInfo *mlcModelResult(const MlcModel *model, int32_t function, int32_t index);
int32_t mlcModelStateCount(const MlcModel *model);
const MlcTensorInfo *mlcModelState(const MlcModel *model, int32_t index);
// A result that the model declares as text holds the numbers of these labels, in i64.
int64_t mlcModelLabelCount(const MlcModel *model);
const char *mlcModelLabel(const MlcModel *model, int64_t index);
// What each of a classifier's scores stands for: a class, or a contest such as "cat over dog".
int64_t mlcModelScoreNameCount(const MlcModel *model);
const char *mlcModelScoreName(const MlcModel *model, int64_t index);
int32_t mlcModelKernelCount(const MlcModel *model);
int64_t mlcModelWeightBytes(const MlcModel *model);

//===--- Only in libmlc ---------------------------------------------------------------------===//

// Writes code, weights and signature as one file that either library loads. Replaces `output`
// atomically.
MlcStatus mlcCompileToFile(const char *path, const MlcOptions *options, const char *output);

// An input that a rank or an axis depends on.
typedef struct {
  const char *name;
  bool needsValue;               // If not, mlcOptionsPinShape is enough.
  int32_t rank;                  // Of the input, or -1 if the model does not say.
  int32_t position;              // Among the inputs of a call.
  const char *const *inputNames; // Of all those inputs, and then null.
} MlcNeededInput;

// What the calling thread's latest compilation failed for want of, or null past the last of them.
// Valid until its next one. Once these are given, a later node may ask for more.
const MlcNeededInput *mlcNeededInput(int32_t index);

//===--- Sessions ---------------------------------------------------------------------------===//

// One user of a model: its state, temporaries and results.
typedef struct MlcSession MlcSession;

MlcStatus mlcSessionCreate(const MlcModel *model, MlcSession **session);
// A new session with the same state and thread count.
MlcStatus mlcSessionClone(const MlcSession *session, MlcSession **clone);
void mlcSessionFree(MlcSession *session);

// 0 is the default that mlcOptionsSetThreads describes.
MlcStatus mlcSessionSetThreads(MlcSession *session, int32_t threads);

// Calls a function. Inputs are only read, and may be results of the previous call; one that is not
// contiguous is copied first.
//
// With a `resultCount` of 0, the session holds the results. Otherwise each of `results` is a
// contiguous buffer of that result's exact shape for the call to fill, or has null `data` to leave
// that one to the session.
//
// A call that fails after it began to write state leaves it torn: the session then refuses calls
// until its state is reset or loaded. After any other failure the session is as it was.
MlcStatus mlcSessionCall(MlcSession *session, int32_t function, const DLTensor *inputs,
                         int32_t inputCount, const DLTensor *results, int32_t resultCount);

// Calls a function for `count` different sessions of one model, such as the sequences that a
// decoder is working on. Results and state have the same bits as after an mlcSessionCall for each,
// but weights are read from memory once for all of them.
//
// `inputs` has `inputCount` tensors for the first session, then as many for the second, and so on,
// and `results` likewise. Their sizes may differ between sessions. No session's tensors may lie in
// another's results or state. The sessions' common work runs on as many threads as one of them has.
//
// A session that fails does not affect the others. `statuses`, unless it is null, gets each
// session's, and the first failure is returned. If `sessions` itself is refused, none is called,
// and all get that status.
MlcStatus mlcSessionCallBatch(MlcSession *const *sessions, int32_t count, int32_t function,
                              const DLTensor *inputs, int32_t inputCount, const DLTensor *results,
                              int32_t resultCount, MlcStatus *statuses);

// While this is set, the session's calls fail with MLC_CANCELLED. One that is running does so at
// its next kernel, or at the next turn of an outer loop. It leaves state as any failed call does.
// Any thread may set it at any time, and so may a signal handler.
void mlcSessionSetCancelled(MlcSession *session, bool cancelled);

// Why the session's latest call failed, or null if it did not. Valid until the next.
const char *mlcSessionError(const MlcSession *session);

// A result of the latest call, contiguous and valid until the next. Null if that call failed.
const DLTensor *mlcSessionResult(const MlcSession *session, int32_t index);

//===--- State ------------------------------------------------------------------------------===//

// Under a narrow precision, f32 state may be stored in 16 bits. It is still f32 here and in state
// files. Writing or loading it rounds, and fails on overflow. Reading it makes a copy that the
// session owns.

// Points `view` at a piece of state, with strides. It is read-only, and valid until the session
// next changes.
MlcStatus mlcSessionReadState(const MlcSession *session, int32_t index, DLTensor *view);
MlcStatus mlcSessionWriteState(MlcSession *session, int32_t index, const DLTensor *value);
// Keeps only the first `size` positions along `axis` of all state whose name fits `names`, in which
// each `*` stands for any text. Nothing is copied, and the storage is kept to grow into. A negative
// `axis` counts from the end. The axis must be dynamic and at least that long, or nothing changes.
MlcStatus mlcSessionTruncateState(MlcSession *session, const char *names, int32_t axis,
                                  int64_t size);
MlcStatus mlcSessionResetState(MlcSession *session);
// Replaces all state with a copy of that of a session of the same model. A failure changes nothing.
MlcStatus mlcSessionCopyState(MlcSession *session, const MlcSession *source);
// Replaces `path` atomically.
MlcStatus mlcSessionSaveState(const MlcSession *session, const char *path);
// A file that is damaged, or belongs to another model, is refused and changes nothing.
MlcStatus mlcSessionLoadState(MlcSession *session, const char *path);

//===--- Seeing inside ----------------------------------------------------------------------===//

typedef enum {
  MLC_STAT_ALLOCATIONS = 0,  // How often the session has asked the system for memory.
  MLC_STAT_ARENA_BYTES = 1,  // What its temporaries and its threads' scratch occupy.
  MLC_STAT_COPIED_BYTES = 2, // What it has copied only to move a tensor.
  MLC_STAT_LEAKED_BYTES = 3, // Temporaries that successful calls left for the runtime to reclaim.
  MLC_STAT_THREADS = 4,
} MlcStat;

// -1 for a statistic that this library does not know.
int64_t mlcSessionStat(const MlcSession *session, MlcStat stat);

// The memory that all sessions of the process hold.
int64_t mlcLiveBytes(void);

// A kernel, and its totals while profiling was on.
typedef struct {
  const char *name;
  const char *detail; // The plan that was chosen, and the source nodes.
  int64_t calls;
  int64_t nanoseconds;
  int64_t flops;
  int64_t bytes;
} MlcKernelProfile;

// Turning it on zeroes the totals.
void mlcSessionSetProfiling(MlcSession *session, bool enabled);
// Lives as long as the session. Null if `kernel` is out of range.
const MlcKernelProfile *mlcSessionProfile(const MlcSession *session, int32_t kernel);

// For finding faults in generated code, at a great cost in speed: later calls put every buffer
// but the weights between inaccessible pages, and fill new memory with NaNs.
// A stray access then crashes the process or fails the call.
MlcStatus mlcSessionGuard(MlcSession *session);
// The same, with another byte in new memory, since a maximum may pass over NaNs.
MlcStatus mlcSessionGuardWith(MlcSession *session, uint8_t fill);

//===--- Sparse tensors ---------------------------------------------------------------------===//

// A sparse input or result is an opaque vector of bytes, which these functions make and open. It
// can be copied like any tensor, but must not be changed. `type` is the `sparse` of the input's
// MlcTensorInfo, and `shape` has `rank` sizes. Arrays are contiguous, and are copied. Positions and
// coordinates may be integers of any width; values have the type's element type.

// From entries in any order: a row of `rank` coordinates for each of the values. Entries with the
// same coordinates add up, unless the type keeps duplicates.
MlcStatus mlcSparseTensorFromEntries(const char *type, int32_t rank, const int64_t *shape,
                                     const DLTensor *coordinates, const DLTensor *values,
                                     DLTensor **tensor);
// From the type's own arrays: level by level the positions and the coordinates, of the levels that
// have them, and last the values. For CSR these are SciPy's indptr, indices and data. Arrays that
// are malformed in any way are refused.
MlcStatus mlcSparseTensorFromLevels(const char *type, int32_t rank, const int64_t *shape,
                                    const DLTensor *arrays, int32_t arrayCount, DLTensor **tensor);
// Frees what the two functions above made.
void mlcSparseTensorFree(DLTensor *tensor);

// `*shape` points into the tensor.
MlcStatus mlcSparseTensorShape(const DLTensor *tensor, int32_t *rank, const int64_t **shape,
                               int64_t *entryCount);
// Writes the stored entries: `rank` coordinates and one value for each.
MlcStatus mlcSparseTensorEntries(const DLTensor *tensor, int64_t *coordinates, void *values);
// Points `view` at one of the arrays that mlcSparseTensorFromLevels would take.
MlcStatus mlcSparseTensorArray(const DLTensor *tensor, int32_t index, DLTensor *view);

// NOLINTEND(modernize-*, performance-enum-size)

#ifdef __cplusplus
}
#endif

#endif // MLC_RUNTIME_MLC_H
