// Where a tile's points lie in each access of its nest, and the loads that they share.
#ifndef MLC_COMPILER_KERNELS_GENERATE_TILE_ACCESS_H
#define MLC_COMPILER_KERNELS_GENERATE_TILE_ACCESS_H

#include "compiler/kernels/generate/tile.h"

namespace mlc {

// One vector of points: positions on the row and column axes, and the lanes that exist.
struct Cell {
  Index row, column;
  Lanes lanes;
};

class TileAccess {
public:
  using Values = KernelBuilder::Values;

  TileAccess(KernelBuilder &b, const Nest &nest, const NestPlan &plan,
             llvm::ArrayRef<Address> starts, const Tile &tile)
      : b(b), nest(nest), plan(plan), tile(tile), starts(starts) {}

  Index rowAt(const Index &row) const;
  // `vectors` from `column` on: in the tile's first row, or in all of its rows, in row-major order.
  llvm::SmallVector<Cell> getFirstRow(const Index &column, int vectors, bool isPartial) const;
  llvm::SmallVector<Cell> getCells(const Index &column, int vectors, bool isPartial) const;

  // At depth 0.
  Address addressOf(unsigned access, const Cell &cell);
  Index laneStride(unsigned access) const;
  Lanes lanesOf(unsigned access, const Cell &cell) const;

  // Cells that meet at an address share the load, until `forgetLoads`. That is due wherever a value
  // goes out of scope.
  mlir::Value readAt(unsigned access, Address address, const Cell &cell);
  mlir::Value read(const Source &source, const Cell &cell);
  // The value that `readAt` shares, which is null until it is loaded.
  mlir::Value &loadedAt(unsigned access, Address address, const Cell &cell);
  void forgetLoads() { loaded.clear(); }

  // `depth` is the position on each of the plan's depth axes, if the body is the reduction's.
  Values evaluate(mlir::Block &body, mlir::ValueRange arguments, const Cell &cell,
                  llvm::ArrayRef<Index> depth = {});

  KernelBuilder &b;
  const Nest &nest;
  const NestPlan &plan;
  const Tile &tile;

private:
  llvm::ArrayRef<Address> starts;
  llvm::DenseMap<std::tuple<unsigned, mlir::Value, int64_t, int>, mlir::Value> loaded;
};

} // namespace mlc

#endif // MLC_COMPILER_KERNELS_GENERATE_TILE_ACCESS_H
