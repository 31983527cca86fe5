// What the nodes of an operator must look like, where libonnx has no schema that says so.
#ifndef MLC_FRONTEND_ONNX_SIGNATURE_H
#define MLC_FRONTEND_ONNX_SIGNATURE_H

#include "frontend/builder/element.h"
#include "frontend/builder/list.h"

#include <memory>
#include <variant>

namespace onnx {
class OpSchema;
} // namespace onnx

namespace mlc::importer {

struct Signature {
  // Inputs whose types have one name must have one type.
  struct Types {
    llvm::StringRef name;
    List<Element> allowed;
  };
  enum Presence : uint8_t { Required, Optional };
  struct Input {
    llvm::StringRef name;
    Types types;
    Presence presence = Required;
  };

  struct RequiredInteger {};
  // An attribute that has no default, by its type.
  enum class Absent : uint8_t { Number, Real, Numbers, Reals, Texts };
  // Any other has the type of its default.
  struct Attribute {
    llvm::StringRef name;
    std::variant<RequiredInteger, Absent, int, double, const char *> otherwise;
  };

  static Types floats(llvm::StringRef name = "T") {
    return {name, {Element::F32, Element::F16, Element::BF16}};
  }
  static Types bytes(llvm::StringRef name = "TB") { return {name, {Element::U8, Element::I8}}; }
  static Types only(Element type) { return {nameOf(type), {type}}; }
  // An input that the operator has, and that mlc refuses by name.
  static Input unsupported(llvm::StringRef name) { return {name, {"none", {}}, Optional}; }

  List<Input> inputs;
  // All but the first are optional.
  int outputCount = 1;
  List<Attribute> attributes;
};

// The schema is not registered, since a host program may share libonnx's registry.
std::shared_ptr<const onnx::OpSchema> schemaOf(llvm::StringRef name, const Signature &signature);

} // namespace mlc::importer

#endif // MLC_FRONTEND_ONNX_SIGNATURE_H
