#include "frontend/mlir/loader.h"

#include "frontend/mlir/foreign_operation.h"
#include "frontend/mlir/hex_resources.h"
#include "frontend/mlir/locations.h"
#include "frontend/mlir/runner_calls.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

namespace mlc {
namespace {

// MLIR's parser, verifier and passes recurse once a level.
constexpr int kMaxNesting = 200;
constexpr size_t kMaxMessageLength = 1000;

// Keeps a mapped file open for as long as bytecode resources point into it.
class SharedBuffer : public llvm::MemoryBuffer {
public:
  explicit SharedBuffer(MappedFile mapped) : file(std::move(mapped)) {
    init(file->getBufferStart(), file->getBufferEnd(), /*RequiresNullTerminator=*/false);
  }
  StringRef getBufferIdentifier() const override { return file->getBufferIdentifier(); }
  BufferKind getBufferKind() const override { return file->getBufferKind(); }

private:
  MappedFile file;
};

std::string describe(Location location, StringRef path) {
  if (auto place = location->findInstanceOf<FileLineColLoc>(); place && place.getLine() != 0)
    return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(), place.getLine(),
                         place.getColumn());
  return path.str();
}

// How to export a model whose parse error names a dialect from outside upstream MLIR.
std::string exportAdvice(StringRef error) {
  llvm::Regex mention("[`'\"!#](torch|torch_c|tm_tensor|stablehlo|mhlo|chlo|vhlo|onnx|flow|hal|"
                      "stream|util|iree_[a-z_]+)['\"<.]");
  SmallVector<StringRef> match;
  if (!mention.match(error, &match))
    return "";
  bool isReadInPart = match[1] == "tm_tensor" || match[1] == "stablehlo";
  StringRef advice =
      llvm::StringSwitch<StringRef>(match[1])
          .Cases({"torch", "torch_c"}, "export with torch_mlir.fx.export_and_import(model, ..., "
                                       "output_type=\"linalg-on-tensors\"), or to ONNX")
          .Case("tm_tensor", "export this model with torch.onnx.export instead")
          .Cases({"stablehlo", "mhlo", "chlo", "vhlo"},
                 "convert it with the passes chlo-legalize-to-stablehlo and "
                 "stablehlo-legalize-to-linalg, which jaxlib and stablehlo-opt have")
          .Case("onnx", "give mlc the .onnx file itself")
          .Default("it belongs to IREE; give mlc the linalg or ONNX file that IREE was given");
  return llvm::formatv("\nmlc does not read {2}the '{0}' dialect: {1}", match[1], advice,
                       isReadInPart ? "all of " : "");
}

std::string describeError(Location location, const std::string &message, StringRef path,
                          const SourceText &source) {
  std::string quote = source.quote(location);
  // For an operation in generic form, only the source names the dialect.
  return describe(location, path) + ": " + message + (quote.empty() ? "" : "\n") + quote +
         exportAdvice(message + quote);
}

std::optional<int64_t> byteSize(ShapedType type) {
  Type element = type.getElementType();
  std::optional<int64_t> size = 1;
  if (auto complex = dyn_cast<ComplexType>(element)) {
    element = complex.getElementType();
    size = 2;
  }
  if (!element.isIntOrIndexOrFloat() || !type.hasStaticShape())
    return std::nullopt;
  *size *= element.isIndex() ? 8 : llvm::divideCeilSigned(element.getIntOrFloatBitWidth(), 8);
  for (int64_t dim : type.getShape())
    size = size ? llvm::checkedMul(*size, dim) : size;
  return size;
}

// Gives each resource its bytes, and checks that they fill its type.
LogicalResult resolveResources(ModuleOp module, const HexResources *hex) {
  llvm::StringSet<> decoded;
  auto resolve = [&](Operation *op, DenseResourceElementsAttr weight) -> LogicalResult {
    DenseResourceElementsHandle handle = weight.getRawHandle();
    if (!handle.getBlob())
      return emitError(op->getLoc())
             << "the weight '" << handle.getKey()
             << "' was elided or left out when this file was written; write it again without "
                "--mlir-elide-elementsattrs-if-larger or large_elements_limit";
    if (hex && decoded.insert(handle.getKey()).second) {
      std::optional<AsmResourceBlob> blob = hex->decode(handle.getBlob()->getData());
      if (!blob)
        return emitError(op->getLoc())
               << "the weight '" << handle.getKey() << "' is not a string of hexadecimal bytes";
      handle.getResource()->setBlob(std::move(*blob));
    }
    auto size = static_cast<int64_t>(handle.getBlob()->getData().size());
    if (byteSize(weight.getType()) != size)
      return emitError(op->getLoc()) << "the weight '" << handle.getKey() << "' has " << size
                                     << " bytes, which is not the size of " << weight.getType();
    return success();
  };
  WalkResult result = module.walk([&](Operation *op) {
    return op->getAttrDictionary().walk(
        [&](DenseResourceElementsAttr weight) { return WalkResult(resolve(op, weight)); });
  });
  return failure(result.wasInterrupted());
}

// Inner operations come first, and a terminator goes with its parent.
LogicalResult convertForeignOperations(ModuleOp module) {
  SmallVector<Operation *> foreign;
  module.walk([&](Operation *op) {
    if (!op->isRegistered() &&
        !(op->getParentOp() && !op->getParentOp()->isRegistered() && !op->getNextNode()))
      foreign.push_back(op);
  });
  if (foreign.empty())
    return success();
  importer::loadBuilderDialects(*module.getContext());
  for (Operation *op : foreign) {
    try {
      if (!importer::convertTmTensor(op) && !importer::convertStablehlo(op))
        return emitError(op->getLoc()) << "'" << op->getName() << "' is not supported";
    } catch (const importer::ImportError &error) {
      return emitError(op->getLoc()) << op->getName() << ": " << error.message;
    }
  }
  return verify(module);
}

// The name that an argument has in the source text, if it has one there.
StringRef spelledName(BlockArgument argument, const SourceText &source) {
  if (auto named = dyn_cast<NameLoc>(argument.getLoc()))
    return named.getName();
  StringRef text = source.restOfLine(argument.getLoc());
  if (!text.consume_front("%"))
    return "";
  return text.take_while([](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); });
}

DictionaryAttr withSignature(DictionaryAttr given, Type type, const Twine &name) {
  Builder builder(type.getContext());
  NamedAttrList attributes(given);
  if (!attributes.get("mlc.name"))
    attributes.set("mlc.name", builder.getStringAttr(name));
  auto shaped = dyn_cast<ShapedType>(type);
  if (!attributes.get("mlc.dim_names"))
    attributes.set("mlc.dim_names", builder.getStrArrayAttr(SmallVector<StringRef>(
                                        shaped && shaped.hasRank() ? shaped.getRank() : 0)));
  return attributes.getDictionary(type.getContext());
}

void nameSignature(func::FuncOp function, const SourceText &source) {
  llvm::StringSet<> taken;
  for (BlockArgument argument : function.getArguments()) {
    unsigned index = argument.getArgNumber();
    std::string name = spelledName(argument, source).str();
    if (name.empty() || !taken.insert(name).second)
      name = "arg" + std::to_string(index);
    function.setArgAttrs(index,
                         withSignature(function.getArgAttrDict(index), argument.getType(), name));
  }
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    function.setResultAttrs(
        index, withSignature(function.getResultAttrDict(index), type, "result" + Twine(index)));
}

// Whether there is a function to run.
bool nameSignatures(ModuleOp module, const SourceText &source) {
  bool hasEntry = false;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPublic() && !function.isExternal()) {
      nameSignature(function, source);
      hasEntry = true;
    }
  }
  return hasEntry;
}

} // namespace

llvm::Expected<LoadedModel> loadMlir(MLIRContext &context, const MappedFile &file) {
  StringRef path = file->getBufferIdentifier();
  std::optional<HexResources> hex;
  StringRef text = isBytecode(*file) ? StringRef() : hex.emplace(*file).text();
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return llvm::createStringError(path + " is UTF-16 text; save it as UTF-8");
  SourceText source(path, text);

  std::string error;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && error.empty())
      error = describeError(diagnostic.getLocation(), diagnostic.str().substr(0, kMaxMessageLength),
                            path, source);
  });
  if (std::optional<Location> deep = source.findNesting(&context, kMaxNesting)) {
    emitError(*deep) << "this nests deeper than the limit of " << kMaxNesting << " levels";
    return llvm::createStringError(error);
  }
  auto parse = [&](std::unique_ptr<llvm::MemoryBuffer> buffer) {
    auto sources = std::make_shared<llvm::SourceMgr>();
    sources->AddNewSourceBuffer(std::move(buffer), SMLoc());
    return parseSourceFile<ModuleOp>(sources, ParserConfig(&context));
  };
  std::optional<std::string> unscheduled = source.withoutSchedules();
  if (unscheduled)
    text = *unscheduled;
  OwningOpRef<ModuleOp> module = parse(hex ? llvm::MemoryBuffer::getMemBuffer(text, path)
                                           : std::make_unique<SharedBuffer>(file));

  // A location in the text hides where its operation stands, which a copy without them shows.
  OwningOpRef<ModuleOp> bare;
  if (std::optional<std::string> bareText = SourceText(path, text).withoutLocations()) {
    std::string given = std::exchange(error, "");
    bare = parse(llvm::MemoryBuffer::getMemBuffer(*bareText, path));
    if (module || bare)
      error = given;
  }
  if (!module)
    return llvm::createStringError(error);
  if (!nameSignatures(*module, source))
    return llvm::createStringError(path + " has no public func.func to run");
  if (bare)
    takePlaces(*module, *bare);
  for (auto nested : llvm::make_early_inc_range(module->getOps<ModuleOp>()))
    if (nested.getBody()->empty())
      nested.erase();
  replaceRunnerCalls(*module);
  if (failed(resolveResources(*module, hex && hex->hasStubs() ? &*hex : nullptr)) ||
      failed(convertForeignOperations(*module)))
    return llvm::createStringError(error);
  attachQuotes(*module, source);
  return LoadedModel{std::move(module), {path.str()}};
}

} // namespace mlc
