#ifndef MLC_COMPILER_SUPPORT_EXPLAINER_H
#define MLC_COMPILER_SUPPORT_EXPLAINER_H

#include "compiler/remark.h"

#include "mlir/IR/Location.h"
#include "llvm/ADT/Twine.h"

namespace mlc {

// Collects the remarks of `mlc inspect --explain`. Only one thread may use it at a time.
class Explainer {
public:
  // With no list, it does nothing.
  explicit Explainer(std::vector<Remark> *remarks) : remarks(remarks) {}

  bool isListening() const { return remarks != nullptr; }
  void explain(Remark::Topic topic, mlir::Location loc, const llvm::Twine &text) const;

private:
  std::vector<Remark> *remarks;
};

} // namespace mlc

#endif // MLC_COMPILER_SUPPORT_EXPLAINER_H
