#include "frontend/onnx/signature.h"

#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/schema.h>

namespace mlc::importer {
namespace {

using onnx::OpSchema;

OpSchema::Attribute declare(const Signature::Attribute &attribute) {
  std::string name = attribute.name.str();
  if (const auto *integer = std::get_if<int>(&attribute.otherwise))
    return {name, "", onnx::MakeAttribute(name, int64_t{*integer})};
  if (const auto *real = std::get_if<double>(&attribute.otherwise))
    return {name, "", onnx::MakeAttribute(name, static_cast<float>(*real))};
  if (const auto *text = std::get_if<const char *>(&attribute.otherwise))
    return {name, "", onnx::MakeAttribute(name, std::string(*text))};
  if (const auto *absent = std::get_if<Signature::Absent>(&attribute.otherwise)) {
    using Proto = onnx::AttributeProto;
    constexpr std::array kTypes{Proto::INT, Proto::FLOAT, Proto::INTS, Proto::FLOATS,
                                Proto::STRINGS};
    return {name, "", kTypes[static_cast<size_t>(*absent)], /*required_=*/false};
  }
  return {name, "", onnx::AttributeProto::INT, /*required_=*/true};
}

// libonnx keeps a type's own name for that type.
std::string parameterOf(const Signature::Types &types) { return "Of_" + types.name.str(); }

} // namespace

std::shared_ptr<const OpSchema> schemaOf(llvm::StringRef name, const Signature &signature) {
  auto schema = std::make_shared<OpSchema>();
  schema->SetName(name.str()).SinceVersion(1);
  std::map<std::string, List<Element>> parameters;
  for (int i = 0; i < signature.inputs.size(); ++i) {
    const Signature::Input &input = signature.inputs[i];
    parameters.emplace(parameterOf(input.types), input.types.allowed);
    schema->Input(i, input.name.str(), "", parameterOf(input.types),
                  input.presence == Signature::Optional ? OpSchema::Optional : OpSchema::Single);
  }
  for (const auto &[parameter, allowed] : parameters)
    schema->TypeConstraint(
        parameter, allowed.map([](Element type) { return "tensor(" + nameOf(type).str() + ")"; }),
        "");
  // Nothing reads the names or the types of outputs.
  for (int i = 0; i < signature.outputCount; ++i)
    schema->Output(i, "output" + std::to_string(i), "", parameters.begin()->first,
                   i == 0 ? OpSchema::Single : OpSchema::Optional);
  for (const Signature::Attribute &attribute : signature.attributes)
    schema->Attr(declare(attribute));
  schema->Finalize();
  return schema;
}

} // namespace mlc::importer
