#include "frontend/onnx/operators/table.h"

#include "llvm/ADT/StringMap.h"

namespace mlc::importer {

const std::vector<Family> &operatorTable() {
  static const std::vector<Family> table{
      elementwiseOperators(), activationOperators(),    shapeOperators(),
      indexingOperators(),    generatorOperators(),     randomOperators(),
      reductionOperators(),   normalizationOperators(), matrixOperators(),
      convolutionOperators(), poolingOperators(),       resizeOperators(),
      samplingOperators(),    recurrentOperators(),     quantizationOperators(),
      searchOperators(),      signalOperators(),        controlFlowOperators(),
      sequenceOperators()};
  return table;
}

const Operator *findOperator(llvm::StringRef name) {
  static const llvm::StringMap<const Operator *> byName = [] {
    llvm::StringMap<const Operator *> rows;
    for (const Family &family : operatorTable())
      for (const Operator &row : family.operators)
        rows[row.name] = &row;
    return rows;
  }();
  return byName.lookup(name);
}

Results byFunctionBody(const Node &node) { return node.expand(); }

} // namespace mlc::importer
