// Decodes the weights at the end of an MLIR text file, many times faster than MLIR's parser does.
#ifndef MLC_FRONTEND_MLIR_HEX_RESOURCES_H
#define MLC_FRONTEND_MLIR_HEX_RESOURCES_H

#include "mlir/IR/AsmState.h"
#include "llvm/Support/MemoryBuffer.h"

#include <optional>
#include <string>
#include <vector>

namespace mlc {

class HexResources {
public:
  explicit HexResources(const llvm::MemoryBuffer &file);

  // The file's text, with each resource replaced by a short stub.
  const std::string &text() const { return shortened; }

  bool hasStubs() const { return !digits.empty(); }

  // The resource that a parsed stub stands for, or nothing if its digits are malformed.
  std::optional<mlir::AsmResourceBlob> decode(llvm::ArrayRef<char> stub) const;

private:
  const llvm::MemoryBuffer &file;
  std::string shortened;
  std::vector<llvm::StringRef> digits;
};

} // namespace mlc

#endif // MLC_FRONTEND_MLIR_HEX_RESOURCES_H
