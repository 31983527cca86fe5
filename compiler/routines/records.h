// A sort's items in scratch memory, and their merge sort.
#ifndef MLC_COMPILER_ROUTINES_RECORDS_H
#define MLC_COMPILER_ROUTINES_RECORDS_H

#include "compiler/routines/operands.h"

namespace mlc {

struct Item {
  KernelBuilder::Values keys;
  Index position;
};

// A record is an item's position and its keys. It is named by its distance from `base`, in bytes.
class Records {
public:
  Records(RoutineOperands &operands, const Index &positions);

  Item get(const Index &record);
  void put(const Item &item, const Index &record);
  void copy(const Index &from, const Index &to);

  // By the routine's body, and then by position.
  mlir::Value precedes(const Item &x, const Item &y);

  // Sorts the `count` records at `list`, with as much room at `spare`. It may read one record on
  // either side of each. Returns where they then are, which is one of the two.
  Index sort(const Index &list, const Index &spare, const Index &count);

  Address base;
  int64_t bytes = 0;

private:
  void merge(const Index &begin, const Index &middle, const Index &end, const Index &to);

  RoutineOperands &operands;
  KernelBuilder &b;
  // The position's first.
  llvm::SmallVector<mlir::Type> types;
  llvm::SmallVector<int64_t> offsets;
};

} // namespace mlc

#endif // MLC_COMPILER_ROUTINES_RECORDS_H
