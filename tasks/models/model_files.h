// Which of a folder's files make up its model, by the names that exporters give them.
#ifndef MLC_TASKS_MODELS_MODEL_FILES_H
#define MLC_TASKS_MODELS_MODEL_FILES_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlc::tasks {

// An empty name stands for a part that the model lacks.
struct ModelFiles {
  // The model itself or, if it has several parts, the decoder that takes a cache.
  std::string main;
  // Of a decoder that is split in two, the one that starts the cache.
  std::string first;
  std::string encoder;
  // Whether `main` was chosen only for being the one ONNX file.
  bool isGuess = false;
};

// `names` are the paths of the folder's files, relative to it. `wanted` is one of them, or empty
// for the usual choice. Errors begin with a verb.
llvm::Expected<ModelFiles> chooseModelFiles(llvm::ArrayRef<std::string> names,
                                            llvm::StringRef wanted);

bool isOnnxFile(llvm::StringRef name);

} // namespace mlc::tasks

#endif // MLC_TASKS_MODELS_MODEL_FILES_H
