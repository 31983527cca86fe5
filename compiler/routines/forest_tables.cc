#include "compiler/routines/forest_tables.h"

#include "compiler/constants/constants.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace mlc {
namespace {

using routine::SplitFields;

// Up to about here, passing every split is faster than descending along one path.
constexpr size_t mostSweptSplits = 255;

int64_t findLeftmostLeaf(ArrayRef<int64_t> splits, int64_t node) {
  while (node >= 0)
    node = splits[node * SplitFields + routine::Left];
  return ~node;
}

// The splits under `root`, parents first. Nothing if they are many, or a node has two parents.
std::optional<SmallVector<int64_t>> listSplits(ArrayRef<int64_t> splits, int64_t root) {
  SetVector<int64_t> nodes;
  nodes.insert(root);
  SmallVector<int64_t> found;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] < 0)
      continue;
    found.push_back(nodes[i]);
    ArrayRef<int64_t> split = splits.slice(nodes[i] * SplitFields);
    if (found.size() > mostSweptSplits || !nodes.insert(split[routine::Left]) ||
        !nodes.insert(split[routine::Right]))
      return std::nullopt;
  }
  return found;
}

template <typename Number>
Value createTable(routine::ForestOp forest, ArrayRef<int64_t> numbers, int64_t fields) {
  OpBuilder b(forest);
  MutableArrayRef<char> bytes =
      allocateConstantBytes(b.getContext(), (numbers.size() + fields) * sizeof(Number));
  llvm::copy(numbers, reinterpret_cast<Number *>(bytes.data()));
  auto type = RankedTensorType::get({std::ssize(numbers) / fields + 1, fields},
                                    b.getIntegerType(8 * sizeof(Number)));
  return createConstant(b, forest.getLoc(), type, bytes);
}

} // namespace

SmallVector<Value> moveTreesToTables(routine::ForestOp forest) {
  ArrayRef<int64_t> splits = forest.getSplits();
  SmallVector<int64_t> trees, sweeps;
  for (auto [root, target] : llvm::zip_equal(forest.getRoots(), forest.getTargets())) {
    std::optional<SmallVector<int64_t>> swept = listSplits(splits, root);
    int64_t first = std::ssize(sweeps) / SplitFields;
    for (int64_t number : swept.value_or(SmallVector<int64_t>())) {
      ArrayRef<int64_t> split = splits.slice(number * SplitFields);
      sweeps.append({split[routine::Column], split[routine::Threshold],
                     findLeftmostLeaf(splits, split[routine::Left]),
                     findLeftmostLeaf(splits, split[routine::Right])});
    }
    trees.append({root, target, swept ? findLeftmostLeaf(splits, root) : -1, first,
                  std::ssize(sweeps) / SplitFields});
  }
  SmallVector<int64_t> nodes;
  for (int64_t leaf = -cast<ShapedType>(forest.getInputs()[1].getType()).getDimSize(0); leaf < 0;
       ++leaf)
    nodes.append({0, 0, leaf, leaf});
  llvm::append_range(nodes, splits);
  auto create = getElementTypeOrSelf(forest.getInputs()[0]).isInteger(32) ? createTable<int32_t>
                                                                          : createTable<int64_t>;
  SmallVector<Value> tables = {create(forest, trees, TreeFields),
                               create(forest, nodes, SplitFields),
                               create(forest, sweeps, SplitFields)};
  forest.setSplits({});
  forest.setRoots({});
  forest.setTargets({});
  return tables;
}

} // namespace mlc
