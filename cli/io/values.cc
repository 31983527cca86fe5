#include "cli/io/values.h"

#include "cli/io/literal.h"
#include "cli/io/npy.h"
#include "cli/io/output_file.h"
#include "cli/io/picture.h"
#include "cli/io/safetensors.h"
#include "cli/io/sound.h"
#include "cli/io/table.h"
#include "cli/io/tensor_proto.h"
#include "io/error.h"
#include "io/files.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace mlc::io {
namespace {

constexpr StringLiteral pictureExtensions[] = {".jpg", ".jpeg", ".png"};
constexpr StringLiteral soundExtensions[] = {".wav", ".flac", ".ogg", ".opus", ".mp3"};
constexpr StringLiteral archiveExtensions[] = {".npz", ".safetensors"};
constexpr StringLiteral tableExtensions[] = {".csv", ".tsv"};
constexpr StringLiteral tensorExtensions[] = {"", ".npy", ".pb", ".bin"};

bool startsValue(StringRef text) {
  return text == "-" || text.starts_with("@") || parseTensorType(text.split('=').first);
}

// One dynamic size follows from the length.
Expected<Tensor> parseRaw(StringRef bytes, TensorSpec spec) {
  if (count(spec.shape, -1) > 1)
    return failure("raw bytes do not tell the sizes of {0}; give them, as in 2x3xf32=@FILE",
                   describe(spec.shape, spec.type));
  if (auto dynamic = find(spec.shape, -1); dynamic != spec.shape.end()) {
    *dynamic = 1;
    Expected<int64_t> unit = byteSizeOf(spec.shape, spec.type);
    if (!unit)
      return unit.takeError();
    *dynamic = static_cast<int64_t>(divideCeil(bytes.size(), std::max<int64_t>(*unit, 1)));
  }
  return Tensor::fromBytes(spec.type, spec.shape, bytes);
}

// Without a `member`, the archive's only tensor, or else the one with the wanted name.
Expected<Tensor> parseArchive(StringRef bytes, bool isNpz, StringRef member, StringRef wanted) {
  Expected<std::vector<std::string>> names = isNpz ? listNpz(bytes) : listSafetensors(bytes);
  if (!names)
    return names.takeError();
  if (names->empty())
    return failure("it holds no tensors");
  if (member.empty())
    member = names->size() == 1 ? StringRef(names->front()) : wanted;
  if (!is_contained(*names, member)) {
    constexpr size_t shown = 8;
    return failure("it has no tensor named '{0}'; choose with @FILE:NAME among {1}{2}", member,
                   join(ArrayRef(*names).take_front(shown), ", "),
                   names->size() > shown ? ", ..." : "");
  }
  return isNpz ? parseNpz(bytes, member) : parseSafetensors(bytes, member);
}

std::pair<StringRef, StringRef> splitMember(StringRef text) {
  for (StringRef extension : concat<const StringLiteral>(archiveExtensions, tableExtensions))
    if (size_t at = text.find_insensitive((extension + ":").str()); at != StringRef::npos)
      return {text.take_front(at + extension.size()), text.substr(at + extension.size() + 1)};
  return {text, ""};
}

Expected<Tensor> parseFile(StringRef bytes, StringRef extension, StringRef member,
                           const ReadOptions &options) {
  if (is_contained(pictureExtensions, extension))
    return parsePicture(bytes, options.wanted.value_or(TensorSpec{.shape = {1, 3, -1, -1}}),
                        options.normalize);
  if (is_contained(archiveExtensions, extension))
    return parseArchive(bytes, extension == ".npz", member,
                        options.wanted.value_or(TensorSpec{}).name);
  if (extension == ".pb")
    return parseTensorProto(bytes);
  if (extension == ".bin" && !options.wanted)
    return failure("raw bytes need a type, as in 2x3xf32=@FILE");
  if (extension == ".bin")
    return parseRaw(bytes, *options.wanted);
  if (extension.empty() || extension == ".npy")
    return parseNpy(bytes);
  return failure("the format is none of .npy, .pb, .bin, .csv, .tsv, {0}, {1}, {2}",
                 join(ArrayRef(archiveExtensions), ", "), join(ArrayRef(pictureExtensions), ", "),
                 join(ArrayRef(soundExtensions), ", "));
}

// A file without an extension, such as a pipe, is read as `byDefault`.
Expected<Tensor> readTensorFile(StringRef text, StringRef byDefault, const ReadOptions &options) {
  auto [path, member] = splitMember(text);
  std::string extension = extensionOf(path);
  if (is_contained(soundExtensions, extension))
    return about(path, readSound(expandTilde(path),
                                 options.wanted.value_or(TensorSpec{.shape = {-1}}), options));
  if (is_contained(tableExtensions, extension)) {
    Expected<std::string> table = readTextFile(path);
    return table ? about(path, parseTable(*table, member,
                                          options.wanted.value_or(TensorSpec{.shape = {-1, -1}})))
                 : table.takeError();
  }
  auto file = readFile(path);
  if (!file)
    return file.takeError();
  return about(
      path == "-" ? "standard input" : path,
      parseFile((*file)->getBuffer(), extension.empty() ? byDefault : extension, member, options));
}

Expected<Tensor> readTypedFile(StringRef path, TensorSpec spec, ReadOptions options) {
  spec.name = options.wanted.value_or(TensorSpec{}).name;
  options.wanted = spec;
  Expected<Tensor> tensor = readTensorFile(path, ".bin", options);
  if (!tensor)
    return tensor;
  ArrayRef<int64_t> shape = tensor->shape();
  if (options.frame > 0 && shape.size() == spec.shape.size() + 1)
    shape = shape.drop_front();
  if (!equal(spec.shape, shape, [](int64_t want, int64_t got) { return want < 0 || want == got; }))
    return failure("{0} holds {1}, not {2}", path, tensor->describe(),
                   describe(spec.shape, spec.type));
  return about(path, tensor->convertTo(spec.type));
}

} // namespace

NamedValue splitName(StringRef argument) {
  if (argument.starts_with("@"))
    return {"", argument.str()};
  // "2x2xf32=@FILE" has no name, but "index=@FILE" has one.
  auto [head, rest] = argument.split('=');
  if (std::optional<TensorSpec> spec = parseTensorType(head))
    if (!spec->shape.empty() || !startsValue(rest))
      return {"", argument.str()};
  for (size_t at = argument.find('='); at != StringRef::npos; at = argument.find('=', at + 1))
    if (startsValue(argument.substr(at + 1)))
      return {argument.take_front(at).str(), argument.substr(at + 1).str()};
  if (rest.contains('='))
    return {head.str(), rest.str()};
  return {"", argument.str()};
}

Expected<Tensor> readValue(StringRef value, const ReadOptions &options) {
  if (value == "-" || value.consume_front("@"))
    return readTensorFile(value, ".npy", options);
  auto [head, rest] = value.split('=');
  std::optional<TensorSpec> spec = parseTensorType(head);
  if (!spec)
    return failure("'{0}' is neither a tensor, such as 2x2xf32=1,2,3,4 or i64=7, nor a file, such "
                   "as @input.npy",
                   value.take_front(60));
  if (rest.consume_front("@"))
    return readTypedFile(rest, *spec, options);
  return parseElements(value.contains('=')             ? rest
                       : spec->type.code == kDLComplex ? "0 0"
                                                       : "0",
                       *spec);
}

Expected<std::vector<std::string>> listArchive(StringRef value) {
  std::string extension = extensionOf(value);
  if (!value.consume_front("@") || !is_contained(archiveExtensions, extension))
    return std::vector<std::string>();
  auto file = readFile(value);
  if (!file)
    return file.takeError();
  return about(value, (extension == ".npz" ? listNpz : listSafetensors)((*file)->getBuffer()));
}

Error checkOutputPath(StringRef path, int sampleRate) {
  if (extensionOf(path) == ".wav")
    return sampleRate > 0 ? Error::success()
                          : failure("cannot write '{0}' without its --sample-rate", path);
  if (path.empty() || !is_contained(tensorExtensions, extensionOf(path)))
    return failure("cannot write '{0}': a tensor is saved as .npy, .pb, .bin or .wav", path);
  return Error::success();
}

Error writeTensor(StringRef path, const Tensor &tensor, StringRef name, int sampleRate) {
  if (Error error = checkOutputPath(path, sampleRate))
    return error;
  std::string extension = extensionOf(path);
  return writeFile(path, [&](raw_ostream &out) -> Error {
    if (extension == ".pb")
      return writeTensorProto(out, tensor, name);
    if (extension == ".wav")
      return writeWav(out, tensor, sampleRate);
    if (extension != ".bin")
      return writeNpy(out, tensor);
    out << tensor.bytes();
    return Error::success();
  });
}

} // namespace mlc::io
