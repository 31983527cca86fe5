#include "tests/frontend/operator_check.h"

#include "tests/frontend/files.h"
#include "tests/support/model.h"

#include "llvm/ADT/StringExtras.h"

#include <catch2/catch_test_macros.hpp>

namespace mlc::test {
namespace {

using llvm::StringRef;

enum class Mode : uint8_t { Fixed, Dynamic, Constant };

std::string nameIn(StringRef named) { return named.split('=').first.str(); }

Tensors valuesOf(const Named &list) {
  Tensors values;
  for (StringRef named : list)
    values.push_back(tensor(named.split('=').second));
  return values;
}

std::string onnxType(DLDataType type) {
  static const std::map<std::string, std::string> spelled{{"f16", "float16"},
                                                          {"bf16", "bfloat16"},
                                                          {"f32", "float"},
                                                          {"f64", "double"},
                                                          {"i1", "bool"}};
  auto found = spelled.find(io::typeName(type));
  if (found != spelled.end())
    return found->second;
  return (type.code == kDLUInt ? "uint" : "int") + std::to_string(type.bits);
}

std::string declareInputs(const Named &inputs, Mode mode) {
  std::vector<std::string> declarations;
  for (auto [named, value] : llvm::zip(inputs, valuesOf(inputs))) {
    auto sizes = llvm::map_to_vector(value.shape(), [&](int64_t size) {
      return mode == Mode::Dynamic ? "?" : std::to_string(size);
    });
    declarations.push_back(onnxType(value.type()) +
                           (sizes.empty() ? " " : "[" + llvm::join(sizes, ",") + "] ") +
                           nameIn(named));
  }
  return llvm::join(declarations, ", ");
}

Model compileNodes(int opset, const std::string &nodes, const Named &inputs,
                   const std::string &outputs, Mode mode) {
  Folder folder;
  std::string path =
      folder.write("model.onnxtxt", onnxText(opset, "(" + declareInputs(inputs, mode) + ") => (" +
                                                        outputs + ") {" + nodes + "}"));
  std::map<std::string, BoundValue> given;
  for (auto [named, value] : llvm::zip(inputs, valuesOf(inputs)))
    given[nameIn(named)] = {value.shape(), value.bytes().str()};
  LoadOptions options;
  if (mode == Mode::Constant)
    options.values = given;
  for (size_t attempt = 0; attempt <= 2 * inputs.size(); ++attempt) {
    llvm::Expected<std::string> text = tryLoad(path, options);
    if (text)
      return Model(*text, plain);
    llvm::Error rest = llvm::handleErrors(text.takeError(), [&](const InputsNeededError &error) {
      for (const InputsNeededError::Need &need : error.needs) {
        options.shapes[need.name] = given[need.name].shape;
        if (need.value)
          options.values[need.name] = given[need.name];
      }
    });
    if (rest)
      FAIL(llvm::toString(std::move(rest)));
  }
  throw std::runtime_error("the importer keeps asking for inputs that it has");
}

} // namespace

void expect(int opset, const std::string &nodes, const Named &inputs, const Named &outputs) {
  std::vector<std::string> declarations;
  for (auto [named, value] : llvm::zip(outputs, valuesOf(outputs)))
    declarations.push_back(onnxType(value.type()) + "[] " + nameIn(named));
  for (Mode mode : {Mode::Fixed, Mode::Dynamic, Mode::Constant}) {
    CAPTURE(nodes, mode);
    CHECK_NOTHROW(
        requireClose(compileNodes(opset, nodes, inputs, llvm::join(declarations, ", "), mode)
                         .call(valuesOf(inputs)),
                     valuesOf(outputs)));
  }
}

std::string callError(int opset, const std::string &nodes, const Named &inputs,
                      const std::string &output) {
  return compileNodes(opset, nodes, inputs, output, Mode::Dynamic).failureOf(valuesOf(inputs));
}

} // namespace mlc::test
