// An ONNX file and its external weights. The weights stay where they are mapped.
#ifndef MLC_FRONTEND_ONNX_MODEL_FILE_H
#define MLC_FRONTEND_ONNX_MODEL_FILE_H

#include "frontend/support/mapped_file.h"

#include <map>
#include <string>
#include <vector>

namespace onnx {
class ModelProto;
class TensorProto;
} // namespace onnx

namespace mlc::importer {

// Of subgraphs and function calls together.
constexpr int kMaxNesting = 24;

class ModelFile {
public:
  ModelFile(MappedFile file, bool isText);
  ~ModelFile();

  struct Bytes {
    llvm::StringRef data;
    // Null if `data` lies in the TensorProto.
    MappedFile file;
  };

  [[nodiscard]] const onnx::ModelProto &model() const { return *proto; }
  // The raw data of a tensor, inline or external. Empty if its values are in typed fields.
  Bytes bytesOf(const onnx::TensorProto &tensor);
  [[nodiscard]] std::vector<std::string> pathsRead() const;

private:
  const MappedFile &open(const std::string &location);

  MappedFile file;
  std::unique_ptr<onnx::ModelProto> proto;
  std::map<std::string, MappedFile> externalFiles;
};

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_MODEL_FILE_H
