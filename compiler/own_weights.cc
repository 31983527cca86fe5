#include "compiler/compiler.h"
#include "compiler/constants/constants.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace mlc {

// A weight is copied in parts, so that it is never resident beside all of its source.
constexpr size_t partBytes = size_t{2} << 20;

void ownWeights(CompiledModel &model, MLIRContext &context) {
  WeightArena &arena = context.getOrLoadDialect<MlcDialect>()->weights;
  struct Part {
    ArrayRef<char> from;
    char *to;
  };
  std::vector<Part> parts;
  for (auto [weight, size] : llvm::zip_equal(model.weights, model.weightSizes)) {
    if (arena.holds(weight))
      continue;
    ArrayRef source(static_cast<const char *>(weight), size);
    char *copy = arena.allocate(size).data();
    for (size_t offset = 0; offset < size; offset += partBytes)
      parts.push_back({source.drop_front(offset).take_front(partBytes), copy + offset});
    weight = copy;
  }
  parallelForEach(&context, parts, [](const Part &part) {
    llvm::copy(part.from, part.to);
    releaseMappedPages(part.from);
  });
  model.weightMemory = arena.share();
}

} // namespace mlc
