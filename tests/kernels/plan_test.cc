#include "compiler/kernels/generate/nest_plan.h"
#include "compiler/kernels/generate/winograd.h"
#include "compiler/plan/tile_shape.h"
#include "compiler/plan/winograd.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

using namespace mlc;

static const Machine avx2{.lanes = 8, .registers = 16, .hasFma = true, .l2 = 512 << 10};
static const Machine avx512{
    .lanes = 16, .registers = 32, .hasFma = true, .l2 = 1 << 20, .memoryBytesPerCycle = 5};

TEST_CASE("register tiles follow the target") {
  CHECK(chooseTileVectors(avx2, 1024, 768) == 2);
  CHECK(maxTileRows(avx2, 2) == 6);
  CHECK(chooseTileVectors(avx512, 1024, 768) == 4);
  CHECK(maxTileRows(avx512, 4) == 6);
  CHECK(chooseTileVectors(avx2, 1, 1024) == 8);
}

TEST_CASE("Winograd's tile shrinks with the map, and gives way when weights dominate") {
  CHECK(chooseWinogradTile(avx512, {1, 56, 56, 64, 64}) == 4);
  CHECK(chooseWinogradTile(avx512, {1, 6, 6, 512, 512}) < 4);
  CHECK(chooseWinogradTile(avx512, {1, 2, 2, 512, 512}) == 0);
}

TEST_CASE("many cores get narrower panels") {
  Machine wide = avx512;
  wide.cores = 64;
  CHECK(chooseTileVectors(avx512, 128, 768) == 4);
  CHECK(chooseTileVectors(wide, 128, 768) == 2);
  // Its 49 tiles make 9 blocks, so only narrow panels leave work for all.
  CHECK(chooseWinogradVectors(avx512, {1, 28, 28, 128, 128}, 4) > 1);
  CHECK(chooseWinogradVectors(wide, {1, 28, 28, 128, 128}, 4) == 1);
}

TEST_CASE("a large product at batch 1 splits evenly among 64 cores") {
  auto [m, n, k] = GENERATE(table<int64_t, int64_t, int64_t>(
      {{128, 768, 768}, {197, 768, 3072}, {3136, 64, 256}, {49, 2048, 512}, {1, 49152, 576}}));
  Machine machine = GENERATE(avx2, avx512);
  mlir::MLIRContext context;
  context.loadDialect<mlir::arith::ArithDialect>();
  mlir::OpBuilder b(&context);
  mlir::Block body;
  b.setInsertionPointToStart(&body);
  mlir::Value x = body.addArgument(b.getF32Type(), b.getUnknownLoc());
  mlir::arith::MulFOp::create(b, b.getUnknownLoc(), x, x);

  int64_t panel = int64_t{machine.lanes} * chooseTileVectors(machine, m, n);
  Nest nest{.sizes = {m, n, k}, .parallelLoops = 2, .reduction = &body, .initials = {Source()}};
  nest.reductionInputs = {nest.addAccess({{}, x.getType(), {k * 4, 0, 4}}),
                          nest.addAccess({{}, x.getType(), {0, 0, panel * 4}})};
  nest.factors = {0, 1};
  nest.panels = {
      .access = 1, .columns = {1}, .strideBytes = k * panel * 4, .format = {.panel = panel}};
  NestPlan plan = planNest(nest, machine);
  REQUIRE(plan.kind == NestPlan::Product);

  Index tiles = tileRows(nest, plan).count() * tileColumns(nest, plan).count();
  int64_t longest = 0;
  for (int64_t piece = 0; piece < 64; ++piece)
    longest = std::max(longest, share(tiles, piece, 64).size().constant());
  CAPTURE(m, n, k, machine.lanes, longest);
  CHECK(tiles.constant() * 100 >= longest * 64 * 80);
}

TEST_CASE("a Winograd convolution at batch 1 finds work for many cores") {
  auto [edge, channels] =
      GENERATE(table<int64_t, int64_t>({{56, 64}, {28, 128}, {14, 256}, {7, 512}}));
  auto [machine, least] = GENERATE(table<Machine, int64_t>({{avx2, 64}, {avx512, 16}}));
  mlir::MLIRContext context;
  context.loadDialect<mlir::arith::ArithDialect>();
  mlir::Block body;
  KernelBuilder b(mlir::UnknownLoc::get(&context), mlir::OpBuilder(&context), machine);
  b.setInsertionPointToStart(&body);

  ConvolutionSize size{1, edge, edge, channels, channels};
  int64_t m = chooseWinogradTile(machine, size);
  REQUIRE(m > 0);
  int64_t tiles = size.tiles(m),
          panel = int64_t{machine.lanes} * chooseWinogradVectors(machine, size, m);
  Index blocks = countWinogradBlocks(b, tiles, maxWinogradBlock(machine, m, channels, channels),
                                     channels, panel, 64);
  CAPTURE(edge, machine.lanes);
  CHECK(blocks.constant() * (channels / panel) >= least);
}
