// Compiles MLIR text and calls it, for Catch2 tests. Whatever goes wrong fails the test.
#ifndef MLC_TESTS_SUPPORT_MODEL_H
#define MLC_TESTS_SUPPORT_MODEL_H

#include "cli/io/compare.h"
#include "compiler/options.h"
#include "io/tensor.h"
#include "runtime/mlc.h"

#include <memory>
#include <string>
#include <vector>

namespace mlc::test {

using io::Tensor;
using Tensors = std::vector<Tensor>;

inline const CompileOptions plain{.optimize = false};

// From a literal such as "2x2xf32=1,2,3,4".
Tensor tensor(llvm::StringRef literal);
Tensors tensors(const std::vector<std::string> &literals);

// Floats in [-1, 1), integers in [0, 8), or booleans.
Tensor seeded(DLDataType type, llvm::ArrayRef<int64_t> shape, uint64_t seed);

// `dense<"0x...">` of seeded f32 values, for the weights in a test's text.
std::string seededConstant(int64_t count, uint64_t seed);

// A compiled model with one session. Arguments and results without `mlc.name` are "arg0",
// "result0" and so on.
class Model {
public:
  explicit Model(llvm::StringRef text, const CompileOptions &options = {});
  static llvm::Expected<Model> compile(llvm::StringRef text, const CompileOptions &options = {});

  // Also requires that the call released every temporary.
  Tensors call(const Tensors &inputs, int32_t function = 0);
  // The message of a call that must fail.
  std::string failureOf(const Tensors &inputs, int32_t function = 0);

  // Each dynamic dimension is `dynamicSize`.
  Tensors seededInputs(uint64_t seed, int64_t dynamicSize = 1, int32_t function = 0) const;

  MlcModel *get() const { return model.get(); }
  MlcSession *session() const { return ownSession.get(); }
  int64_t stat(MlcStat which) const { return mlcSessionStat(session(), which); }

private:
  Model() = default;
  MlcStatus invoke(const Tensors &inputs, int32_t function);

  std::shared_ptr<MlcModel> model;
  std::shared_ptr<MlcSession> ownSession;
};

void requireClose(const Tensors &actual, const Tensors &expected,
                  const io::Tolerance &tolerance = {});

// The model as users run it, with its arena planned and on real threads; and then between guard
// pages, where one thread runs the pieces in turn.
std::vector<Model> compileBothWays(llvm::StringRef text, CompileOptions options);

// Requires that the tuned path gives what -O0 gives on seeded inputs, once for each dynamic size.
// It runs both ways, with one thread and with three.
void requireSameAsPlain(llvm::StringRef text, const CompileOptions &options = {},
                        const std::vector<int64_t> &dynamicSizes = {1},
                        const io::Tolerance &tolerance = {});

// The message with which compilation must fail.
std::string compileErrorOf(llvm::StringRef text, const CompileOptions &options = {});

// The IR after a stage.
std::string emit(llvm::StringRef text, llvm::StringRef stage, const CompileOptions &options = {});

// Each product's plan as --explain words it, and each kernel as --profile does, with "; " between.
std::string plansOf(llvm::StringRef text, const CompileOptions &options);
std::string kernelsOf(llvm::StringRef text, const CompileOptions &options);

} // namespace mlc::test

#endif // MLC_TESTS_SUPPORT_MODEL_H
