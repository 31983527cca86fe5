// A model whose "generated code" is a C++ function, so that the runtime is tested alone.
#ifndef MLC_TESTS_RUNTIME_FAKE_MODEL_H
#define MLC_TESTS_RUNTIME_FAKE_MODEL_H

#include "runtime/host.h"
#include "tests/runtime/api.h"

#include <functional>

namespace mlc::test {

// An f32 input, result or global. A global starts as zeros, and empty where it is dynamic.
struct Value {
  const char *name;
  std::vector<int64_t> shape;
  MlcElementType stored{kDLFloat, 32};
};

struct FakeModel {
  // Its one error site is 1, and its one kernel 0.
  std::function<MlcErrorSite(MlcContext *, const MlcBuffer *inputs)> body;
  std::vector<Value> inputs;
  std::vector<Value> results;
  std::vector<Value> globals;
  uint64_t identity = 7;
  const char *cpuFeatures = "";
  int32_t abiVersion = MLC_ABI_VERSION;
  // Of its kernel, if that can be stacked.
  std::vector<MlcWordInfo> words;

  MlcStatus load(MlcModel **model) const;
  Session start(int32_t threads = 1) const;
};

using Piece = std::function<MlcErrorSite(int64_t piece, int64_t pieces, void *scratch)>;
// It points to `piece`.
MlcLaunch launchOf(int64_t maxPieces, int64_t scratchBytes, const Piece &piece);
MlcErrorSite dispatch(MlcContext *context, int64_t maxPieces, int64_t scratchBytes,
                      const Piece &piece);

} // namespace mlc::test

#endif // MLC_TESTS_RUNTIME_FAKE_MODEL_H
