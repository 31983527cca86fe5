#include "cli/io/safetensors.h"

#include "io/error.h"
#include "io/json.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace mlc::io {
namespace {

struct Contents {
  json::Object header;
  StringRef data;
};

// The file is the header's length, the header in JSON, and the tensors' bytes.
Expected<Contents> split(StringRef bytes) {
  if (bytes.size() < 8 || support::endian::read64le(bytes.data()) > bytes.size() - 8)
    return failure("not a .safetensors file, or one that is cut short");
  uint64_t length = support::endian::read64le(bytes.data());
  Expected<json::Value> header = parseJson(bytes.substr(8, length));
  if (!header)
    return header.takeError();
  json::Object *entries = header->getAsObject();
  if (!entries)
    return failure("the header is not a JSON object");
  entries->erase("__metadata__");
  return Contents{std::move(*entries), bytes.substr(8 + length)};
}

} // namespace

Expected<std::vector<std::string>> listSafetensors(StringRef bytes) {
  Expected<Contents> contents = split(bytes);
  if (!contents)
    return contents.takeError();
  std::vector<std::string> names;
  for (const auto &entry : contents->header)
    names.push_back(entry.first.str());
  sort(names);
  return names;
}

Expected<Tensor> parseSafetensors(StringRef bytes, StringRef name) {
  Expected<Contents> contents = split(bytes);
  if (!contents)
    return contents.takeError();
  const json::Value *entry = contents->header.get(name);
  if (!entry)
    return failure("there is no tensor named '{0}'", name);

  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<uint64_t> offsets;
  json::Path::Root root(name);
  json::ObjectMapper fields(*entry, root);
  if (!fields || !fields.map("dtype", dtype) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", offsets))
    return root.getError();
  if (offsets.size() != 2 || offsets[0] > offsets[1] || offsets[1] > contents->data.size())
    return failure("the bytes of '{0}' lie outside the file", name);
  std::optional<DLDataType> type = parseTypeName(dtype == "C64" ? "complex<f32>" : dtype);
  if (!type)
    return failure("'{0}' has the type {1}, which is not supported", name, dtype);
  return about(name, Tensor::fromBytes(*type, shape, contents->data.slice(offsets[0], offsets[1])));
}

} // namespace mlc::io
