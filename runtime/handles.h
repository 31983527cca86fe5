// Owning pointers to the objects of the C API, for the C++ in this tree.
#ifndef MLC_RUNTIME_HANDLES_H
#define MLC_RUNTIME_HANDLES_H

#include "runtime/mlc.h"

#include <memory>

namespace mlc {

struct HandleDeleter {
  void operator()(MlcOptions *options) const { mlcOptionsFree(options); }
  void operator()(MlcModel *model) const { mlcModelFree(model); }
  void operator()(MlcSession *session) const { mlcSessionFree(session); }
};

using Options = std::unique_ptr<MlcOptions, HandleDeleter>;
using Model = std::unique_ptr<MlcModel, HandleDeleter>;
using Session = std::unique_ptr<MlcSession, HandleDeleter>;

} // namespace mlc

#endif // MLC_RUNTIME_HANDLES_H
