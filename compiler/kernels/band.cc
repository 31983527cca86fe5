#include "compiler/kernels/band.h"

#include "compiler/plan/plan.h"
#include "compiler/support/invariant.h"

using namespace mlir;

namespace mlc {

static constexpr StringLiteral bandAttrName = "mlc.band";

Band Band::of(Operation *root) {
  auto stored = root->getAttrOfType<BandAttr>(bandAttrName);
  ensure(stored != nullptr, "a chain has a band");
  return {.axis = stored.getAxis(),
          .limit = stored.getLimit(),
          .isAligned = stored.getAligned(),
          .outer = toLoops(stored.getOuter())};
}

void Band::attach(Operation *root) const {
  MLIRContext *context = root->getContext();
  root->setAttr(bandAttrName,
                BandAttr::get(context, axis, limit, isAligned, toAttr(context, outer)));
}

} // namespace mlc
