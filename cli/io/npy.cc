#include "cli/io/npy.h"

#include "io/error.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

#include <zip.h>

using namespace llvm;

namespace mlc::io {
namespace {

constexpr StringLiteral magic = "\x93NUMPY";
constexpr std::pair<char, uint8_t> kinds[] = {
    {'f', kDLFloat}, {'i', kDLInt}, {'u', kDLUInt}, {'b', kDLBool}, {'c', kDLComplex}};

struct Header {
  DLDataType type = ui8Type;
  std::vector<int64_t> shape;
  bool bigEndian = false;
  bool columnMajor = false;
};

// The text that follows a key of the header, which is a Python dictionary.
StringRef valueOf(StringRef dictionary, StringRef key) {
  return dictionary.split(key).second.ltrim("'\": ");
}

Expected<Header> parseHeader(StringRef dictionary) {
  Header header;
  StringRef order = valueOf(dictionary, "fortran_order");
  StringRef shape = valueOf(dictionary, "shape");
  header.columnMajor = order.starts_with("True");
  if ((!header.columnMajor && !order.starts_with("False")) || !shape.consume_front("(") ||
      !shape.contains(')'))
    return failure("the .npy header is malformed");
  SmallVector<StringRef> sizes;
  SplitString(shape.split(')').first, sizes, ", L");
  for (StringRef size : sizes)
    if (size.getAsInteger(10, header.shape.emplace_back()))
      return failure("the .npy header has '{0}' as a size", size);

  StringRef descr = valueOf(dictionary, "descr");
  if (descr.starts_with("["))
    return failure("arrays of records are not supported");
  descr = descr.take_until([](char c) { return c == '\'' || c == '"'; });
  header.bigEndian = descr.starts_with(">");
  StringRef kind = descr.ltrim("<>|=");
  uint32_t width = 0;
  if (!kind.empty() && !kind.drop_front().getAsInteger(10, width)) {
    if (kind[0] == 'S' && !header.columnMajor) {
      header.shape.push_back(width);
      return header;
    }
    for (auto [letter, code] : kinds) {
      header.type = {code, static_cast<uint8_t>(width * 8), 1};
      if (letter == kind[0] && width <= 16 && parseTypeName(typeName(header.type)))
        return header;
    }
  }
  return failure("NumPy's type '{0}' is not supported; save numbers or booleans", descr);
}

void swapBytes(const Tensor &tensor) {
  MutableArrayRef<char> bytes = tensor.elements<char>();
  size_t width = tensor.parts().type().bits / 8;
  for (char *number = bytes.begin(); number != bytes.end(); number += width)
    std::reverse(number, number + width);
}

// The elements of `stored` are in column-major order.
Expected<Tensor> toRowMajor(const Tensor &stored) {
  std::vector<int64_t> strides;
  int64_t stride = 1;
  for (int64_t size : stored.shape()) {
    strides.push_back(stride);
    stride *= size;
  }
  DLTensor view = stored.view();
  view.strides = strides.data();
  return Tensor::copyOf(view);
}

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Expected<Archive> openArchive(StringRef bytes) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  if (zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr)
    return Archive(archive, zip_discard);
  zip_source_free(source);
  Error result = failure("not a .npz file: {0}", zip_error_strerror(&error));
  zip_error_fini(&error);
  return result;
}

} // namespace

Expected<Tensor> parseNpy(StringRef bytes) {
  if (!bytes.consume_front(magic) || bytes.size() < 6)
    return failure("not a .npy file: it does not start as numpy.save writes them");
  int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3)
    return failure("version {0} of .npy is not supported", version);
  size_t length = version == 1 ? support::endian::read16le(bytes.data() + 2)
                               : support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (length > bytes.size())
    return failure("the .npy header is cut short");
  Expected<Header> header = parseHeader(bytes.take_front(length));
  if (!header)
    return header.takeError();
  Expected<Tensor> tensor = Tensor::fromBytes(header->type, header->shape, bytes.substr(length));
  if (!tensor)
    return tensor;
  if (header->bigEndian)
    swapBytes(*tensor);
  if (header->columnMajor)
    return toRowMajor(*tensor);
  return tensor;
}

Error writeNpy(raw_ostream &out, const Tensor &tensor) {
  if (tensor.type().code == kDLBfloat) {
    Expected<Tensor> wide = tensor.convertTo(f32Type);
    return wide ? writeNpy(out, *wide) : wide.takeError();
  }
  writeNpyHeader(out, tensor.type(), tensor.shape());
  out << tensor.bytes();
  return Error::success();
}

void writeNpyHeader(raw_ostream &out, DLDataType type, ArrayRef<int64_t> shape) {
  const auto *kind = find_if(kinds, [&](auto kind) { return kind.second == type.code; });
  std::string header = type.bits == 8 ? "{'descr': '|" : "{'descr': '<";
  header += kind->first + std::to_string(type.bits / 8) + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : shape)
    header += std::to_string(size) + ", ";
  header += "), }";
  // The elements start on a 64-byte boundary.
  size_t before = magic.size() + 4;
  header.resize(alignTo(before + header.size() + 1, 64) - before - 1, ' ');
  header += '\n';
  out << magic << '\x01' << '\x00';
  support::endian::write(out, static_cast<uint16_t>(header.size()), endianness::little);
  out << header;
}

Expected<std::vector<std::string>> listNpz(StringRef bytes) {
  Expected<Archive> archive = openArchive(bytes);
  if (!archive)
    return archive.takeError();
  std::vector<std::string> names;
  for (int64_t index = 0; index < zip_get_num_entries(archive->get(), 0); ++index)
    if (StringRef name = zip_get_name(archive->get(), index, 0); name.consume_back(".npy"))
      names.push_back(name.str());
  return names;
}

Expected<Tensor> parseNpz(StringRef bytes, StringRef name) {
  Expected<Archive> archive = openArchive(bytes);
  if (!archive)
    return archive.takeError();
  zip_stat_t entry;
  if (zip_stat(archive->get(), (name + ".npy").str().c_str(), 0, &entry) != 0)
    return failure("there is no array named '{0}'", name);
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen_index(archive->get(), entry.index, 0), zip_fclose);
  if (!file)
    return failure("{0}: {1}", name, zip_strerror(archive->get()));
  Expected<Tensor> contents = Tensor::create(ui8Type, static_cast<int64_t>(entry.size));
  if (!contents)
    return about(name, std::move(contents));
  // The checksum is compared only by a read that meets the end.
  char beyond = 0;
  if (zip_fread(file.get(), contents->data(), entry.size) != contents->byteSize() ||
      zip_fread(file.get(), &beyond, 1) != 0)
    return failure("the array '{0}' is damaged", name);
  return about(name, parseNpy(contents->bytes()));
}

} // namespace mlc::io
