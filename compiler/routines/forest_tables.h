// The tables that a forest's kernel reads. Their numbers have the type of the keys.
#ifndef MLC_COMPILER_ROUTINES_FOREST_TABLES_H
#define MLC_COMPILER_ROUTINES_FOREST_TABLES_H

#include "routines/routines.h"

namespace mlc {

// Many rows sweep a small tree: they all pass each of its splits, parents first. A row carries the
// leftmost leaf under the node that it has reached. So it is at a split exactly if it carries that
// split's, and it changes only when the row goes right.
//
// A tree's row has these fields. The leaf is -1 if it is not swept.
enum TreeField : uint8_t { Root, Target, LeftmostLeaf, FirstSweep, EndSweep, TreeFields };

// `Nodes` has a split for each leaf, from the last, that leads back to that leaf, and then the
// routine's own. `Sweeps` has the same fields, with a node's leftmost leaf in its place. Each table
// has one row more than is used, so that none is empty.
enum ForestTable : uint8_t { Trees, Nodes, Sweeps, ForestTables };

// Makes constants of them, and takes the trees out of the operation's attributes.
llvm::SmallVector<mlir::Value> moveTreesToTables(routine::ForestOp forest);

} // namespace mlc

#endif // MLC_COMPILER_ROUTINES_FOREST_TABLES_H
