#include "library/compiled_output.h"

#include "runtime/compiled_file.h"

namespace mlc {

MlcStatus writeCompiled(llvm::StringRef code, const CompiledModel &compiled, llvm::StringRef notes,
                        const char *path, bool durable) {
  auto bytesOf = [](const void *data, uint64_t size) {
    return MlcBytes{data, static_cast<int64_t>(size)};
  };
  std::vector<MlcBytes> weights;
  for (auto [data, size] : llvm::zip_equal(compiled.weights, compiled.weightSizes))
    weights.push_back(bytesOf(data, size));
  MlcCompiledParts parts{bytesOf(code.data(), code.size()), weights.data(),
                         static_cast<int64_t>(weights.size()), bytesOf(notes.data(), notes.size())};
  return mlcWriteCompiled(path, &parts, durable);
}

} // namespace mlc
