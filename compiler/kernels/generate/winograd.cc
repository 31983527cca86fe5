#include "compiler/kernels/generate/winograd.h"

#include "compiler/dialect/dialect.h"
#include "compiler/emit/fast_math.h"
#include "compiler/kernels/generate/traversal.h"
#include "compiler/plan/winograd.h"
#include "compiler/weights/winograd_matrices.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;

namespace mlc {

namespace {

using Values = KernelBuilder::Values;

// A block of tiles is transformed once, and then meets each panel of output channels: one product
// for each point of the transformed tile, the transform back, and the epilogue.
class Winograd {
public:
  Winograd(Kernel &kernel, const Packing &packing)
      : kernel(kernel), b(kernel.b), link(kernel.links.back()), packing(packing),
        width(packing.format.panel), m(packing.format.winogradTile), n(m + 2), matrices(m),
        sizes(kernel.sizesOf(link.result())), images(sizes.size() - 3),
        inputs(getStaticLoopSizes(link.reduction).back()), outputs(sizes.back().constant()),
        grid(sizes.begin(), sizes.end() - 1) {
    for (size_t axis : {images, images + 1})
      grid[axis] = ceilDiv(grid[axis], m);
    maxBlock = maxWinogradBlock(b.machine, m, inputs, outputs);
    if (Index tiles = product(grid); tiles.isConstant())
      maxBlock = std::min(maxBlock, tiles.constant());
    // One more line keeps the points of a tile out of each other's cache sets.
    inputPointBytes = maxBlock * inputs * floatBytes + cacheLine;
    productPointBytes = maxBlock * width * floatBytes + cacheLine;
    productsAt = llvm::alignToPowerOf2(n * n * inputPointBytes, cacheLine);
    resultAt = productsAt + n * n * productPointBytes;
    zerosAt = resultAt + m * m * width * floatBytes;
  }

  int64_t scratchBytes() const { return zerosAt + inputs * floatBytes; }

  std::string emit(const Piece &piece) {
    scratch = piece.scratch;
    b.loop({0, inputs / b.machine.lanes}, [&](const Index &vector) {
      storeVector(b.number(b.getF32Type(), 0),
                  b.advance(scratch, zerosAt + vector * vectorBytes()));
    });
    Index tiles = product(grid), panels = ceilDiv(outputs, width);
    Index blocks = countWinogradBlocks(b, tiles, maxBlock, outputs, width, piece.count);
    b.forEachRun(
        share(blocks * panels, piece.number, piece.count), panels, [&](Index block, Range own) {
          Range range = share(tiles, block, blocks);
          Index count = range.size();
          b.when(b.less(own.begin, own.end), [&] {
            b.loop({0, count},
                   [&](const Index &tile) { transformInput(range.begin + tile, tile); });
            b.loop(own, [&](const Index &panel) {
              multiply(panel, count);
              b.loop({0, count},
                     [&](const Index &tile) { transformOutput(range.begin + tile, tile, panel); });
            });
          });
        });
    return llvm::formatv("winograd {0}x{0}, {1}", m, productPlan);
  }

private:
  int64_t vectorBytes() const { return b.machine.lanes * floatBytes; }
  Value loadVector(Address address, const Index &stride = floatBytes) {
    int lanes = b.machine.lanes;
    return b.splat(load(b, address, b.getF32Type(), Lanes::all(lanes), stride), lanes);
  }
  void storeVector(Value value, Address address) {
    store(b, value, address, Lanes::all(b.machine.lanes), floatBytes);
  }

  Value combine(ArrayRef<double> factors, ValueRange values) {
    SmallVector<std::pair<double, Value>> terms;
    for (auto [factor, value] : llvm::zip_equal(factors, values))
      if (factor != 0)
        terms.emplace_back(factor, value);
    // A factor of 1 needs no instruction only at the start.
    if (auto *one = llvm::find_if(terms, [](auto term) { return term.first == 1; });
        one != terms.end())
      std::rotate(terms.begin(), one, one + 1);
    Value sum;
    for (auto [factor, value] : terms) {
      auto scale = [&] { return b.number(value.getType(), factor); };
      if (!sum)
        sum = factor == 1 ? value : arith::MulFOp::create(b, value, scale());
      else if (factor == 1)
        sum = b.shared<arith::AddFOp>(sum.getType(), sum, value);
      else if (factor == -1)
        sum = b.shared<arith::SubFOp>(sum.getType(), sum, value);
      else
        sum = multiplyAdd(b, value, scale(), sum);
    }
    return sum;
  }

  // The part of a row that a column belongs to. Rows for opposite points have the same even and odd
  // powers, and columns for opposite points enter every row as their sum or their difference.
  size_t partOf(const WinogradMatrices::Matrix &matrix, size_t column) const {
    return &matrix == &matrices.input ? column % 2 : column / 2;
  }

  // A part that several rows have, up to a factor, is computed once.
  Values apply(const WinogradMatrices::Matrix &matrix, ValueRange values) {
    std::map<std::vector<double>, Value> known;
    return llvm::map_to_vector(matrix, [&](const std::vector<double> &row) {
      std::map<size_t, std::vector<double>> parts;
      for (auto [column, factor] : llvm::enumerate(row))
        if (factor != 0)
          parts.try_emplace(partOf(matrix, column), row.size()).first->second[column] = factor;
      SmallVector<double> scales;
      Values sums;
      for (std::vector<double> &part : llvm::make_second_range(parts)) {
        scales.push_back(*llvm::find_if(llvm::reverse(part), [](double x) { return x != 0; }));
        for (double &factor : part)
          factor /= scales.back();
        Value &sum = known[part];
        sums.push_back(sum = sum ? sum : combine(part, values));
      }
      return combine(scales, sums);
    });
  }

  // matrix * x * transpose(matrix)
  void transform(const WinogradMatrices::Matrix &matrix, function_ref<Value(int64_t, int64_t)> read,
                 function_ref<void(int64_t, int64_t, Value)> write) {
    SmallVector<Values> rows;
    for (int64_t y = 0; y < n; ++y)
      rows.push_back(
          apply(matrix, llvm::map_to_vector(llvm::seq(n), [&](int64_t x) { return read(y, x); })));
    for (size_t x = 0; x < matrix.size(); ++x) {
      Values column = llvm::map_to_vector(rows, [&](const Values &row) { return row[x]; });
      for (auto [y, value] : llvm::enumerate(apply(matrix, column)))
        write(static_cast<int64_t>(y), static_cast<int64_t>(x), value);
    }
  }

  void transformInput(const Index &tile, const Index &slot) {
    linalg::GenericOp convolution = link.reduction;
    Value input = convolution.getInputs()[1 - packing.operand];
    std::array<Index, 2> low;
    if (auto pad = input.getDefiningOp<tensor::PadOp>()) {
      low = {kernel.indexOf(pad.getMixedLowPad()[images]),
             kernel.indexOf(pad.getMixedLowPad()[images + 1])};
      input = pad.getSource();
    }
    const View &view = kernel.windows.at(input).view;
    SmallVector<Index> extents = kernel.sizesOf(input), position = delinearize(tile, grid);
    Index corner;
    std::array<Values, 2> isInside;
    for (size_t axis = 0; axis < position.size(); ++axis) {
      Index first = axis < images ? position[axis] : position[axis] * m - low[axis - images];
      corner = corner + first * view.strides[axis];
      for (int64_t i = 0; axis >= images && i < n; ++i) {
        Value index = b.i64(first + i), extent = b.i64(extents[axis]);
        isInside[axis - images].push_back(
            arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index, extent));
      }
    }
    // What lies outside the image reads the zeros, which are as far apart as channels only if
    // those are contiguous.
    const Index &channelStride = view.strides.back();
    bool isContiguous = channelStride.is(floatBytes);
    Value zeros = b.pointer(b.advance(scratch, zerosAt));
    Values pixels, insides;
    for (int64_t y = 0; y < n; ++y) {
      for (int64_t x = 0; x < n; ++x) {
        insides.push_back(arith::AndIOp::create(b, isInside[0][y], isInside[1][x]));
        Value pixel = b.pointer(b.advance(b.advance(view.base, corner),
                                          view.strides[images] * y + view.strides[images + 1] * x));
        pixels.push_back(arith::SelectOp::create(b, insides.back(), pixel, zeros));
      }
    }
    b.loop({0, inputs / b.machine.lanes}, [&](const Index &vector) {
      Address to = b.advance(scratch, slot * inputs * floatBytes + vector * vectorBytes());
      transform(
          matrices.input,
          [&](int64_t y, int64_t x) {
            Index stride =
                isContiguous ? floatBytes : b.select(insides[y * n + x], channelStride, 0);
            return loadVector(b.advance({pixels[y * n + x]}, vector * b.machine.lanes * stride),
                              stride);
          },
          [&](int64_t y, int64_t x, Value value) {
            storeVector(value, b.advance(to, (y * n + x) * inputPointBytes));
          });
    });
  }

  void multiply(const Index &panel, const Index &tiles) {
    linalg::GenericOp convolution = link.reduction;
    Value weights = convolution.getInputs()[packing.operand].getDefiningOp<UnpackOp>().getPacked();
    int64_t rowBytes = width * floatBytes, pointBytes = inputs * rowBytes;
    Type f32 = b.getF32Type();
    // The loops are the point, the tile, the output channel and the input channel.
    Nest nest{.sizes = {n * n, tiles, width, inputs},
              .origins = {0, 0, 0, 0},
              .parallelLoops = 3,
              .reduction = convolution.getBody(),
              .captures = &kernel.captures};
    Source left =
        nest.addAccess({scratch, f32, {inputPointBytes, inputs * floatBytes, 0, floatBytes}});
    Source right =
        nest.addAccess({b.advance(kernel.packedWeights.at(weights), panel * (n * n * pointBytes)),
                        f32,
                        {pointBytes, 0, 0, rowBytes}});
    nest.panels = {.access = right.access,
                   .columns = {2},
                   .strideBytes = pointBytes,
                   .format = packing.format,
                   .loadedAs = f32,
                   .tileRows = packing.tileRows};
    nest.factors = {left.access, right.access};
    nest.reductionInputs = {left, right};
    nest.initials = {{.kind = Source::Scalar, .scalar = b.number(f32, 0)}};
    nest.sums = {0};
    nest.epilogueInputs = {{Source::Accumulator}};
    nest.outputs = {
        nest.addAccess(
                {b.advance(scratch, productsAt), f32, {productPointBytes, rowBytes, floatBytes, 0}})
            .access};

    productPlan = emitNest(b, nest);
  }

  // The epilogue of one tile and panel, which reads the transformed tile in place of the sums.
  Nest makeEpilogue(const Index &tile, const Index &panel) {
    auto part = [](const Index &number, int64_t size, const Index &whole) {
      return Span{number * size,
                  (whole % size).is(0) ? Index(size) : min(size, whole - number * size)};
    };
    Box box;
    for (auto [axis, position] : llvm::enumerate(delinearize(tile, grid)))
      box.push_back(part(position, axis < images ? 1 : m, sizes[axis]));
    box.push_back(part(panel, width, outputs));

    Window window{{b.advance(scratch, resultAt), b.getF32Type(), SmallVector<Index>(images)},
                  llvm::map_to_vector(box, [](const Span &span) { return span.origin; })};
    int64_t rowBytes = width * floatBytes;
    window.view.strides.append({m * rowBytes, rowBytes, floatBytes});
    Value sums = link.reduction->getResult(0);
    if (link.elementwise) {
      kernel.windows[sums] = window;
      return kernel.makeNest({.elementwise = link.elementwise}, box);
    }
    // The sums are the kernel's result, so the tile goes by the weight's name.
    Value standIn = link.reduction->getOperand(packing.operand);
    kernel.windows[standIn] = window;
    return kernel.makeCopy(standIn, sums, box);
  }

  void transformOutput(const Index &tile, const Index &slot, const Index &panel) {
    int64_t rowBytes = width * floatBytes;
    b.loop({0, width / b.machine.lanes}, [&](const Index &vector) {
      Address from = b.advance(scratch, productsAt + slot * rowBytes + vector * vectorBytes());
      Address to = b.advance(scratch, resultAt + vector * vectorBytes());
      transform(
          matrices.output,
          [&](int64_t y, int64_t x) {
            return loadVector(b.advance(from, (y * n + x) * productPointBytes));
          },
          [&](int64_t y, int64_t x, Value value) {
            storeVector(value, b.advance(to, (y * m + x) * rowBytes));
          });
    });
    emitNest(b, makeEpilogue(tile, panel));
  }

  Kernel &kernel;
  KernelBuilder &b;
  Link link;
  const Packing &packing;
  // The columns in a panel.
  int64_t width;
  // The edges of an output tile and of an input tile.
  int64_t m, n;
  WinogradMatrices matrices;
  SmallVector<Index> sizes;
  // The number of axes before the result's rows.
  size_t images;
  int64_t inputs, outputs;
  SmallVector<Index> grid;
  int64_t maxBlock;
  // Scratch holds the transformed inputs, one panel's products, one output tile, and zeros.
  Address scratch;
  int64_t inputPointBytes, productPointBytes, productsAt, resultAt, zerosAt;
  std::string productPlan;
};

} // namespace

Index countWinogradBlocks(KernelBuilder &b, const Index &tiles, int64_t maxBlock, int64_t outputs,
                          int64_t panel, const Index &pieces) {
  Index blocks = ceilDiv(tiles, maxBlock), most = ceilDiv(tiles, winogradTileRows);
  // Pieces split the tiles where that repeats less than splitting the weights does and there are
  // enough of them, and where there are too few panels to go round.
  Value splitsTiles = b.both(b.less(outputs, tiles * 4), b.less(pieces, most + 1));
  blocks =
      b.select(splitsTiles, roundUp(blocks, pieces), max(blocks, pieces / ceilDiv(outputs, panel)));
  return min(blocks, most);
}

Index measureWinogradScratch(Kernel &kernel, const Packing &packing) {
  return Winograd(kernel, packing).scratchBytes();
}

std::string emitWinograd(Kernel &kernel, const Packing &packing, const Piece &piece) {
  return Winograd(kernel, packing).emit(piece);
}

} // namespace mlc
