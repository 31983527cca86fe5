#include "frontend/onnx/operators/table.h"

#include "llvm/ADT/DenseMap.h"

namespace mlc::importer {

const std::vector<Family> &operatorTable() {
  static const std::vector<Family> table{elementwiseOperators(),
                                         activationOperators(),
                                         shapeOperators(),
                                         indexingOperators(),
                                         scatterOperators(),
                                         generatorOperators(),
                                         randomOperators(),
                                         reductionOperators(),
                                         normalizationOperators(),
                                         matrixOperators(),
                                         convolutionOperators(),
                                         poolingOperators(),
                                         resizeOperators(),
                                         samplingOperators(),
                                         recurrentOperators(),
                                         quantizationOperators(),
                                         searchOperators(),
                                         ngramOperators(),
                                         signalOperators(),
                                         controlFlowOperators(),
                                         sequenceOperators(),
                                         treeOperators(),
                                         linearModelOperators(),
                                         featureOperators(),
                                         qOperators(),
                                         blockQuantizedOperators(),
                                         fusedAttentionOperators(),
                                         fusedNormOperators(),
                                         fusedProductOperators()};
  return table;
}

const Operator *findOperator(llvm::StringRef domain, llvm::StringRef name) {
  using Rows = llvm::DenseMap<std::pair<llvm::StringRef, llvm::StringRef>, const Operator *>;
  static const Rows byKey = [] {
    Rows rows;
    for (const Family &family : operatorTable())
      for (const Operator &row : family.operators)
        rows[{row.domain, row.name}] = &row;
    return rows;
  }();
  return byKey.lookup({domain, name});
}

Operator foreignOperator(llvm::StringRef domain, llvm::StringRef name,
                         Results (*import)(const Node &), const Signature &signature,
                         llvm::StringRef note) {
  return {name, import, note, domain, schemaOf(name, signature)};
}

Results byFunctionBody(const Node &node) { return node.expand(); }

} // namespace mlc::importer
