#include "compiler/kernels/generate/tile_access.h"

#include "compiler/constants/constants.h"

using namespace mlir;

namespace mlc {

Index TileAccess::rowAt(const Index &row) const {
  return tile.rowsArePartial ? min(tile.row + row, nest.size(plan.rows) - 1) : tile.row + row;
}

SmallVector<Cell> TileAccess::getFirstRow(const Index &column, int vectors, bool isPartial) const {
  SmallVector<Cell> cells;
  for (int64_t vector = 0; vector < vectors; ++vector) {
    Index gaps = tile.panelGap * (vector * plan.streams / plan.tileVectors);
    cells.push_back({tile.row, column + vector * plan.lanes + gaps, Lanes::all(plan.lanes)});
  }
  if (isPartial) {
    Index columns = nest.size(plan.columns);
    Index rest = columns % (static_cast<int64_t>(plan.tileVectors) * plan.lanes);
    cells.back().lanes.active =
        rest.isConstant() ? rest % plan.lanes : min(columns - cells.back().column, plan.lanes);
  }
  return cells;
}

SmallVector<Cell> TileAccess::getCells(const Index &column, int vectors, bool isPartial) const {
  SmallVector<Cell> cells = getFirstRow(column, vectors, isPartial);
  for (int row = 1; row < tile.rows; ++row)
    for (int vector = 0; vector < vectors; ++vector)
      cells.push_back({rowAt(row), cells[vector].column, cells[vector].lanes});
  return cells;
}

Address TileAccess::addressOf(unsigned access, const Cell &cell) {
  Address row = b.advance(starts[access], nest.offset(access, plan.rows, cell.row));
  return b.advance(row, nest.offset(access, plan.columns, cell.column));
}

Index TileAccess::laneStride(unsigned access) const {
  if (nest.isPacked(access))
    return getElementBytes(nest.accesses[access].element);
  return plan.columns.empty() ? 0 : nest.accesses[access].strides[plan.columns.back()];
}

// Spare room after a row spares the mask.
Lanes TileAccess::lanesOf(unsigned access, const Cell &cell) const {
  bool isPadded = nest.isPacked(access) ||
                  (plan.columns.size() == 1 && nest.accesses[access].paddedLoop == plan.columns[0]);
  return isPadded ? Lanes::all(cell.lanes.count) : cell.lanes;
}

Value &TileAccess::loadedAt(unsigned access, Address address, const Cell &cell) {
  bool isMasked = !laneStride(access).is(0) && !lanesOf(access, cell).isFull();
  return loaded[{access, address.pointer, address.displacement, isMasked ? 1 : 0}];
}

Value TileAccess::readAt(unsigned access, Address address, const Cell &cell) {
  Value &value = loadedAt(access, address, cell);
  if (value)
    return value;
  if (const std::optional<Panels> &panels = nest.panels; panels && panels->access == access)
    return value =
               Codec::of(panels->format.encoding)
                   .load(b, panels->format, address, cell.column / plan.lanes, panels->loadedAs);
  return value = load(b, address, nest.accesses[access].element, lanesOf(access, cell),
                      laneStride(access));
}

Value TileAccess::read(const Source &source, const Cell &cell) {
  if (source.kind != Source::Memory)
    return source.scalar;
  return readAt(source.access, addressOf(source.access, cell), cell);
}

TileAccess::Values TileAccess::evaluate(Block &body, ValueRange arguments, const Cell &cell,
                                        ArrayRef<Index> depth) {
  return emitBody(b, body, arguments, cell.lanes, *nest.captures, [&](unsigned loop) {
    SmallVector<std::pair<const Axis *, Index>> positions = {
        {&plan.batch, tile.batch}, {&plan.rows, cell.row}, {&plan.columns, cell.column}};
    for (auto [axis, position] : llvm::zip(plan.depth, depth))
      positions.emplace_back(&axis, position);
    LoopIndex index{nest.origins[loop], !plan.columns.empty() && loop == plan.columns.back()};
    for (auto [axis, position] : positions)
      if (const unsigned *found = llvm::find(*axis, loop); found != axis->end())
        index.first = index.first + nest.coordinates(*axis, position)[found - axis->begin()];
    return index;
  });
}

} // namespace mlc
