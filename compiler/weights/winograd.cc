// Transformed 3x3 filters in f32, as [panels][points of the transformed filter][input channels]
// [the panel's columns]. The weight's batch is its nine taps, and its depth the input channels.
#include "compiler/weights/codecs.h"
#include "compiler/weights/rearrange.h"

using namespace mlir;

namespace mlc {

namespace {

class WinogradCodec : public Codec {
  int64_t measure(const Weight &weight, const Format &format) const override {
    int64_t points = (format.winogradTile + 2) * (format.winogradTile + 2);
    return countPanelElements(weight, format.panel) / countPoints(weight.batch) * points *
           weight.elementBytes;
  }

  void pack(const Weight &weight, const Format &format, char *out) const override {
    transformFilters(WeightView::of(weight), format.panel, format.winogradTile, out);
  }

  Value load(KernelBuilder &b, const Format &format, Address address, const Index &vector,
             Type as) const override {
    return getPanelsCodec().load(b, format, address, vector, as);
  }
};

} // namespace

const Codec &getWinogradCodec() {
  static const WinogradCodec codec;
  return codec;
}

} // namespace mlc
