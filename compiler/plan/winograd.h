// Winograd's F(m x m, 3 x 3): where it applies, and which m pays.
#ifndef MLC_COMPILER_PLAN_WINOGRAD_H
#define MLC_COMPILER_PLAN_WINOGRAD_H

#include "compiler/product/product.h"
#include "compiler/target/machine.h"

namespace mlc {

// Of the result, and the input's channels.
struct ConvolutionSize {
  int64_t pixels() const { return images * height * width; }
  int64_t tiles(int64_t m) const { return images * ((height + m - 1) / m) * ((width + m - 1) / m); }

  int64_t images, height, width, inputs, outputs;
};

// The size of a product that Winograd's kernel can take: a 3x3 convolution of stride 1 in f32, with
// its channels last, whose input channels fill whole vectors.
std::optional<ConvolutionSize> matchWinograd(const MatrixProduct &layer, const Machine &machine);

// The fastest m, or 0 if the direct form is faster.
int64_t chooseWinogradTile(const Machine &machine, const ConvolutionSize &size);

// The width of a panel of its weights, in vectors.
int chooseWinogradVectors(const Machine &machine, const ConvolutionSize &size, int64_t m);

// The most tiles to transform at once.
int64_t maxWinogradBlock(const Machine &machine, int64_t m, int64_t inputs, int64_t outputs);
// Tiles are the rows of the products inside, whose register tiles are this tall.
constexpr int64_t winogradTileRows = 6;

} // namespace mlc

#endif // MLC_COMPILER_PLAN_WINOGRAD_H
