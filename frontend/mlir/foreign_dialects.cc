#include "frontend/mlir/foreign_dialects.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;

namespace mlc {
namespace {

// %a, %b : A, B
ParseResult parseOperands(OpAsmParser &parser, OperationState &op) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  return failure(parser.parseOperandList(operands) || parser.parseOptionalColonTypeList(types) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(), op.operands));
}

// Clauses such as `dimension(1)`, `ins(...)` and `outs(...)`, perhaps a body, and the results.
ParseResult parseTmTensorOperation(OpAsmParser &parser, OperationState &op) {
  for (StringRef clause; clause != "outs";) {
    if (parser.parseOptionalAttrDict(op.attributes) || parser.parseKeyword(&clause) ||
        parser.parseLParen())
      return failure();
    Attribute value;
    if ((clause == "ins" || clause == "outs"
             ? parseOperands(parser, op)
             : parser.parseAttribute(value, clause, op.attributes)) ||
        parser.parseRParen())
      return failure();
  }
  OptionalParseResult body = parser.parseOptionalRegion(*op.addRegion());
  return failure((body.has_value() && failed(*body)) ||
                 (succeeded(parser.parseOptionalArrow()) && parser.parseTypeList(op.types)));
}

// (%carried = %initial, ...) : types cond {...} do {...}
ParseResult parseWhile(OpAsmParser &parser, OperationState &op) {
  SmallVector<OpAsmParser::Argument> carried;
  SmallVector<OpAsmParser::UnresolvedOperand> initial;
  if (parser.parseAssignmentList(carried, initial) || parser.parseOptionalColonTypeList(op.types) ||
      parser.resolveOperands(initial, op.types, parser.getNameLoc(), op.operands))
    return failure();
  for (auto [argument, type] : llvm::zip_equal(carried, op.types))
    argument.type = type;
  return failure(parser.parseOptionalAttrDictWithKeyword(op.attributes) ||
                 parser.parseKeyword("cond") || parser.parseRegion(*op.addRegion(), carried) ||
                 parser.parseKeyword("do") || parser.parseRegion(*op.addRegion(), carried));
}

class TmTensorDialect : public Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TmTensorDialect)
  static StringRef getDialectNamespace() { return "tm_tensor"; }

  explicit TmTensorDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TmTensorDialect>()) {
    allowUnknownOperations();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    return name == "tm_tensor.yield" ? ParseOpHook(parseOperands) : parseTmTensorOperation;
  }
};

class StablehloDialect : public Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StablehloDialect)
  static StringRef getDialectNamespace() { return "stablehlo"; }

  explicit StablehloDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<StablehloDialect>()) {
    allowUnknownOperations();
  }

  // Case, scatter and sort have only the generic form.
  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    if (name == "stablehlo.return")
      return ParseOpHook(parseOperands);
    return name == "stablehlo.while" ? std::optional(ParseOpHook(parseWhile)) : std::nullopt;
  }

  // #stablehlo.scatter<name = value, ...> becomes a dictionary.
  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    NamedAttrList fields;
    auto parseField = [&] {
      StringRef name;
      Attribute value;
      return failure(parser.parseKeyword(&name) || parser.parseEqual() ||
                     parser.parseAttribute(value, name, fields));
    };
    if (parser.parseKeyword("scatter") ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseField) ||
        fields.findDuplicate())
      return nullptr;
    return fields.getDictionary(getContext());
  }
};

} // namespace

void registerForeignDialects(DialectRegistry &registry) {
  registry.insert<TmTensorDialect, StablehloDialect>();
}

} // namespace mlc
