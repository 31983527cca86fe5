// What the C API was asked to compile, in the compiler's terms.
#ifndef MLC_LIBRARY_REQUEST_H
#define MLC_LIBRARY_REQUEST_H

#include "compiler/options.h"
#include "frontend/frontend.h"
#include "runtime/mlc.h"

#include <functional>
#include <string>

namespace mlc {

struct ModelRequest {
  ModelRequest(std::string path, const MlcOptions *options);

  // Differs between any two requests that could compile the same files differently.
  std::string describe() const;

  std::string path;
  // If not null, the model is these bytes, and `path` only names them.
  std::shared_ptr<llvm::MemoryBuffer> bytes;
  LoadOptions load;
  CompileOptions compile;
  int32_t threads = 1;
  bool cache = true;
  std::function<void(llvm::StringRef stage)> onStage;
};

} // namespace mlc

#endif // MLC_LIBRARY_REQUEST_H
