// The table of operators. Each family has its rows at the end of its own file.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_TABLE_H
#define MLC_FRONTEND_ONNX_OPERATORS_TABLE_H

#include "frontend/onnx/node.h"
#include "frontend/onnx/signature.h"

namespace onnx {
class FunctionProto;
} // namespace onnx

namespace mlc::importer {

constexpr int kNewestOpset = 27, kNewestMlOpset = 5;
constexpr llvm::StringLiteral kMicrosoft = "com.microsoft", kMachineLearning = "ai.onnx.ml";

struct Operator {
  llvm::StringRef name;
  Results (*import)(const Node &) = nullptr;
  // What a user should know, for the support page.
  llvm::StringRef note = "";
  // Empty for the default domain.
  llvm::StringRef domain = "";
  // An operator that is not ONNX's own has one of these: the schema that `import` relies on, or
  // the function of standard operators that a node stands for.
  std::shared_ptr<const onnx::OpSchema> schema;
  onnx::FunctionProto (*define)(const onnx::NodeProto &, const Operands &inputs) = nullptr;
};

// The row of an operator that libonnx does not know.
Operator foreignOperator(llvm::StringRef domain, llvm::StringRef name,
                         Results (*import)(const Node &), const Signature &signature,
                         llvm::StringRef note = "");

struct Family {
  llvm::StringRef title;
  std::vector<Operator> operators;
};

Family activationOperators();
Family controlFlowOperators();
Family convolutionOperators();
Family elementwiseOperators();
Family generatorOperators();
Family indexingOperators();
Family matrixOperators();
Family normalizationOperators();
Family poolingOperators();
Family quantizationOperators();
Family randomOperators();
Family recurrentOperators();
Family reductionOperators();
Family resizeOperators();
Family samplingOperators();
Family scatterOperators();
Family ngramOperators();
Family searchOperators();
Family sequenceOperators();
Family shapeOperators();
Family signalOperators();

// Those of ai.onnx.ml, in ml/.
Family featureOperators();
Family linearModelOperators();
Family treeOperators();
// ONNX Runtime's, in onnxruntime/.
Family blockQuantizedOperators();
Family fusedAttentionOperators();
Family fusedNormOperators();
Family fusedProductOperators();
Family qOperators();

const std::vector<Family> &operatorTable();
const Operator *findOperator(llvm::StringRef domain, llvm::StringRef name);

// For an operator that libonnx defines in terms of others.
Results byFunctionBody(const Node &node);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_TABLE_H
