// The table of operators. Each family has its rows at the end of its own file.
#ifndef MLC_FRONTEND_ONNX_OPERATORS_TABLE_H
#define MLC_FRONTEND_ONNX_OPERATORS_TABLE_H

#include "frontend/onnx/node.h"

namespace onnx {
class FunctionProto;
} // namespace onnx

namespace mlc::importer {

constexpr int kNewestOpset = 27;

struct Operator {
  llvm::StringRef name;
  // For an operator that libonnx has a schema for.
  Results (*import)(const Node &) = nullptr;
  // What a user should know, for the support page.
  llvm::StringRef note = "";
  // For any other: the function of standard operators that a node stands for.
  onnx::FunctionProto (*define)(const onnx::NodeProto &, const Operands &inputs) = nullptr;
};

struct Family {
  llvm::StringRef title;
  std::vector<Operator> operators;
  // Empty for ONNX's own.
  llvm::StringRef domain = "";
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
Family qOperators();
Family quantizationOperators();
Family randomOperators();
Family recurrentOperators();
Family reductionOperators();
Family resizeOperators();
Family samplingOperators();
Family searchOperators();
Family sequenceOperators();
Family shapeOperators();
Family signalOperators();

const std::vector<Family> &operatorTable();
const Operator *findOperator(llvm::StringRef domain, llvm::StringRef name);

// For an operator that libonnx defines in terms of others.
Results byFunctionBody(const Node &node);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_OPERATORS_TABLE_H
