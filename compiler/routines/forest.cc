// A block of rows lies in the lanes of a few vectors, and sweeps each small tree or descends a
// large one in lock step. A few rows go one at a time, down several trees at once. Either way a
// row's leaves are combined in the order of the trees, so its result does not depend on the other
// rows.
#include "compiler/constants/constants.h"
#include "compiler/routines/forest_tables.h"
#include "compiler/routines/kernels.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace mlc {
namespace {

using Predicate = arith::CmpIPredicate;

// Enough to hide a split's latency, and few enough for any machine's registers.
constexpr int blockVectors = 8, descents = 8;
// A whole block takes about as long as this share of its rows would, one at a time.
constexpr int64_t leastShareOfBlock = 8;

class ForestKernel : public RoutineKernel {
public:
  explicit ForestKernel(RoutineOperands &operands)
      : RoutineKernel(operands), keys(operands.routine->getOperand(0)),
        leaves(operands.bufferOf(operands.routine->getOperand(1))),
        tables(operands.function.getArguments().take_back(ForestTables)),
        keyType(getElementTypeOrSelf(keys)), scoreType(operands.output.view.element),
        keyBytes(getElementBytes(keyType)), scoreBytes(getElementBytes(scoreType)),
        lanes(static_cast<int>(b.machine.lanes * floatBytes / keyBytes)),
        blockRows(blockVectors * lanes), rows(operands.output.sizes[0]),
        columns(operands.sizesOf(keys)[1]), targets(operands.output.sizes[1]),
        trees(countRows(Trees)) {}

  Work measure() override {
    constexpr int64_t cyclesPerTree = 10;
    return describeWork(rows * trees * cyclesPerTree, ceilDiv(rows * leastShareOfBlock, blockRows),
                        (columns * keyBytes + targets * scoreBytes) * blockRows);
  }

  std::string emit(const Piece &piece) override {
    keptKeys = piece.scratch;
    scores = b.advance(keptKeys, columns * keyBytes * blockRows);
    Range own = share(rows, piece.number, piece.count);
    b.loop({0, ceilDiv(own.size(), blockRows)}, [&](const Index &block) {
      Index first = own.begin + block * blockRows;
      Range some{first, min(first + blockRows, own.end)};
      b.when(
          b.less(some.size() * leastShareOfBlock, blockRows),
          [&] { b.loop(some, [&](const Index &row) { runRow(row); }); }, [&] { runBlock(some); });
    });
    return llvm::formatv("forest of {0} trees, {1} rows at once", trees, blockRows);
  }

private:
  int64_t countRows(ForestTable table) const {
    return operands.bufferOf(tables[table]).sizes[0].constant() - 1;
  }

  Address locate(ForestTable table, const Index &row, const Index &field) {
    const View &view = operands.bufferOf(tables[table]).view;
    return b.advance(view.base, row * view.strides[0] + field * keyBytes);
  }
  Value get(ForestTable table, const Index &row, const Index &field) {
    return load(b, locate(table, row, field), keyType);
  }

  Value compare(Predicate predicate, Value x, Value y) {
    return arith::CmpIOp::create(b, predicate, x, y);
  }

  // Takes `descents` nodes down to their leaves in lock step, and calls `reach` with the number and
  // the leaf of the first `count`. Scalar loads are faster here than any CPU's gathers.
  void descend(function_ref<Value(int)> rootOf, function_ref<Address(int, const Index &)> keyOf,
               const Index &count, function_ref<void(const Index &, Value)> reach) {
    auto hasSplit = [&](ValueRange nodes) {
      Value signs = nodes[0];
      for (Value node : nodes.drop_front())
        signs = arith::AndIOp::create(b, signs, node);
      return b.less(-1, b.toIndex(signs));
    };
    auto step = [&](ValueRange nodes) {
      Values children;
      for (int i = 0; i < descents; ++i) {
        Index row = b.toIndex(nodes[i]) + leaves.sizes[0];
        Value key = load(b, keyOf(i, b.toIndex(get(Nodes, row, routine::Column))), keyType);
        Value goesRight = compare(Predicate::sgt, key, get(Nodes, row, routine::Threshold));
        children.push_back(b.i64(b.toIndex(get(Nodes, row, b.countIf(goesRight) + routine::Left))));
      }
      return children;
    };
    Values roots = llvm::map_to_vector(llvm::seq(descents),
                                       [&](int i) { return b.i64(b.toIndex(rootOf(i))); });
    Address found = allocateOnStack(b, descents * sizeof(int64_t));
    auto place = [&](const Index &i) { return b.advance(found, i * sizeof(int64_t)); };
    for (auto [i, node] : llvm::enumerate(b.loopWhile(roots, hasSplit, step)))
      store(b, b.i64(-1 - b.toIndex(node)), place(static_cast<int64_t>(i)));
    b.loop({0, count}, [&](const Index &i) { reach(i, load(b, place(i), b.getI64Type())); });
  }

  Values sweep(const Index &tree, Value leftmostLeaf) {
    Range splits{b.toIndex(get(Trees, tree, FirstSweep)), b.toIndex(get(Trees, tree, EndSweep))};
    Values start(blockVectors, b.splat(leftmostLeaf, lanes));
    return b.loop(splits, start, [&](const Index &split, ValueRange reached) {
      auto field = [&](routine::SplitField which) {
        return b.splat(get(Sweeps, split, which), lanes);
      };
      Value threshold = field(routine::Threshold), left = field(routine::Left);
      Value right = field(routine::Right);
      Index column = b.toIndex(get(Sweeps, split, routine::Column));
      Values next = reload(b, b.advance(keptKeys, column * blockRows * keyBytes), left.getType(),
                           blockVectors);
      for (auto [key, leaf] : llvm::zip_equal(next, reached))
        key = arith::SelectOp::create(
            b, b.both(compare(Predicate::sgt, key, threshold), compare(Predicate::eq, leaf, left)),
            right, leaf);
      return next;
    });
  }

  // Combines the scores from `first` on with the values of one leaf, or of a vector of them. The
  // scores of one target are `count` apart from those of the next.
  void addLeaves(const Index &tree, Value leaf, const Index &first, int64_t count) {
    auto vector = dyn_cast<VectorType>(leaf.getType());
    Lanes active = Lanes::all(vector ? static_cast<int>(vector.getNumElements()) : 1);
    Index target = b.toIndex(get(Trees, tree, Target));
    const View &view = leaves.view;
    b.loop({0, leaves.sizes[1]}, [&](const Index &i) {
      Address values = b.advance(view.base, i * view.strides[1]);
      Value value =
          vector ? gatherStrided(b, values, view.element, leaf, view.strides[0].constant())
                 : load(b, b.advance(values, b.toIndex(leaf) * view.strides[0]), view.element);
      Address score = b.advance(scores, ((target + i) * count + first) * scoreBytes);
      Value sofar = load(b, score, scoreType, active, scoreBytes);
      store(b, operands.apply(sofar, value, active)[0], score, active, scoreBytes);
    });
  }

  // Calls `body` for each element of some rows of the output, with its place among the scores.
  void forEachScore(const Range &some, int64_t count,
                    function_ref<void(const Run &, Address)> body) {
    b.loop(some, [&](const Index &row) {
      b.loop({0, targets}, [&](const Index &target) {
        body({{row, target}}, b.advance(scores, (target * count + row - some.begin) * scoreBytes));
      });
    });
  }

  // Copies the keys and the scores of some rows to scratch, with room for `count`, and after `body`
  // the scores back.
  void inScratch(const Range &some, int64_t count, function_ref<void()> body) {
    b.loop(some, [&](const Index &row) {
      b.forEachVector(columns, lanes, [&](const Index &column, const Lanes &active) {
        store(b, operands.read(keys, {{row, column}, 1, active}),
              b.advance(keptKeys, (column * count + row - some.begin) * keyBytes), active,
              count * keyBytes);
      });
    });
    forEachScore(some, count,
                 [&](const Run &at, Address score) { store(b, operands.readOutput(at), score); });
    body();
    forEachScore(some, count, [&](const Run &at, Address score) {
      operands.write(load(b, score, scoreType), at);
    });
  }

  // The lanes past its rows hold anything, and any keys lead to some leaf.
  void runBlock(const Range &some) {
    inScratch(some, blockRows, [&] {
      b.loop({0, trees}, [&](const Index &tree) {
        Value leftmostLeaf = get(Trees, tree, LeftmostLeaf);
        b.when(
            b.less(b.toIndex(leftmostLeaf), 0), [&] { descendBlock(tree, some.size()); },
            [&] {
              for (auto [vector, leaf] : llvm::enumerate(sweep(tree, leftmostLeaf)))
                addLeaves(tree, leaf, static_cast<int64_t>(vector) * lanes, blockRows);
            });
      });
    });
  }

  void descendBlock(const Index &tree, const Index &count) {
    b.loop({0, ceilDiv(count, descents)}, [&](const Index &part) {
      Index first = part * descents;
      Address firstKeys = b.advance(keptKeys, first * keyBytes);
      descend([&](int) { return get(Trees, tree, Root); },
              [&](int row, const Index &column) {
                return b.advance(firstKeys, (column * blockRows + row) * keyBytes);
              },
              descents,
              [&](const Index &row, Value leaf) { addLeaves(tree, leaf, first + row, blockRows); });
    });
  }

  void runRow(const Index &row) {
    inScratch({row, row + 1}, 1, [&] {
      b.loop({0, ceilDiv(trees, descents)}, [&](const Index &part) {
        Index first = part * descents;
        descend([&](int i) { return get(Trees, min(first + i, trees - 1), Root); },
                [&](int, const Index &column) { return b.advance(keptKeys, column * keyBytes); },
                min(trees - first, descents),
                [&](const Index &i, Value leaf) { addLeaves(first + i, leaf, 0, 1); });
      });
    });
  }

  Value keys;
  BufferArgument leaves;
  ValueRange tables;
  Type keyType, scoreType;
  int64_t keyBytes, scoreBytes;
  int lanes, blockRows;
  Index rows, columns, targets;
  int64_t trees;
  // In scratch: [columns][rows] and [targets][rows].
  Address keptKeys, scores;
};

} // namespace

std::unique_ptr<RoutineKernel> createForestKernel(RoutineOperands &operands) {
  return std::make_unique<ForestKernel>(operands);
}

} // namespace mlc
