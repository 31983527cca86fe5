// The reduction of one register tile: from its operands' addresses and a range of the depth to its
// accumulators. Everything that runs once for each term of a sum is here.
#ifndef MLC_COMPILER_KERNELS_GENERATE_MICRO_KERNEL_H
#define MLC_COMPILER_KERNELS_GENERATE_MICRO_KERNEL_H

#include "compiler/kernels/generate/tile_access.h"

namespace mlc {

class MicroKernel {
public:
  using Values = KernelBuilder::Values;

  // The accumulators are a vector for each cell and each result of the reduction, in that order.
  MicroKernel(TileAccess &access, Values accumulators);

  // Adds the terms of the tile's depth block.
  void sumDepth(llvm::ArrayRef<Cell> cells);
  // For a fold, whose columns are summed too: each lane adds its share of them, at every depth.
  void sumDepthAndColumns();

  // What a later depth block goes on from.
  const Values &getAccumulators() const { return accumulators; }
  // The whole sums, after the last depth block.
  Values getSums();

private:
  // From the values that a loop carries to their next ones.
  using Update = llvm::function_ref<Values(mlir::ValueRange)>;

  llvm::SmallVector<Address> locateInputs(llvm::ArrayRef<Cell> cells);
  Values addTerm(const Cell &cell, llvm::ArrayRef<Address> addresses, mlir::ValueRange sums);
  std::pair<mlir::Value, mlir::Value> readDotOperands(const Cell &cell,
                                                      llvm::ArrayRef<Address> addresses);
  mlir::Value readTerms(unsigned left, Address address, const Cell &cell);

  // For a square dot instruction. Within the loop, the sums of two rows have exchanged halves.
  size_t countPairedCells() const;
  void forEachPair(llvm::function_ref<void(size_t upper, size_t lower)> body) const;
  void exchangePairs(Values &sums);
  Values addSquares(llvm::ArrayRef<Cell> cells, llvm::ArrayRef<Address> addresses, Values sums);

  Values walkDepth(size_t level, mlir::ValueRange carried, Update addTerms, Update endIteration);
  Values loopAt(size_t level, int64_t terms, const Range &range, mlir::ValueRange carried,
                llvm::function_ref<Values(Index, mlir::ValueRange)> body);

  void forEachTotal(Values &values, llvm::function_ref<void(mlir::Value &, Address)> body);
  Values settleSums(Values values);

  TileAccess &access;
  KernelBuilder &b;
  const Nest &nest;
  const NestPlan &plan;
  const Tile &tile;
  Values accumulators;
  // The position on each depth axis, and the bytes that it moves each access.
  llvm::SmallVector<Index> depth, depthOffsets;
  // Where a long sum keeps what it has settled.
  Address totals;
  // Within an iteration of the innermost loop, and the lanes of loads by lane that are repeated.
  int64_t unrolledStep = 0;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> repeatedLanes;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_MICRO_KERNEL_H
