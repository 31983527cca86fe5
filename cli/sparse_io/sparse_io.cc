#include "cli/sparse_io/sparse_io.h"

#include "cli/io/output_file.h"
#include "cli/io/print.h"
#include "cli/sparse_io/entries.h"
#include "io/files.h"
#include "runtime/sparse/coo.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <array>
#include <cstring>

namespace mlc::io {
namespace {

DLDataType elementOf(const MlcSparseType &type) {
  return {type.element.code, type.element.bits, 1};
}

llvm::Expected<MlcSparseType> parseType(llvm::StringRef text) {
  MlcSparseType type;
  if (!mlcSparseParseType(text.str().c_str(), &type))
    return llvm::createStringError("'" + printable(text) + "' is not a sparse type");
  return type;
}

llvm::Expected<Entries> readEntries(llvm::StringRef path) {
  auto inFile = [&](llvm::Expected<Entries> entries) -> llvm::Expected<Entries> {
    if (!entries)
      return llvm::createFileError(path, entries.takeError());
    return entries;
  };
  if (extensionOf(path) == ".npz") {
    llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> file = readFile(path);
    if (!file)
      return file.takeError();
    return inFile(parseScipyNpz((*file)->getBuffer()));
  }
  llvm::Expected<std::string> text = readTextFile(path);
  if (!text)
    return text.takeError();
  return inFile(extensionOf(path) == ".mtx" ? parseMatrixMarket(std::move(*text))
                                            : parseFrostt(*text));
}

// Reads a file for a value that should have the given shape and type. A matrix of one row or column
// serves as a vector, and a file without a shape takes the sizes that are known.
llvm::Expected<Entries> readEntriesFor(llvm::StringRef value, const TensorSpec &wanted) {
  llvm::StringRef path = value.drop_front();
  llvm::Expected<Entries> entries = readEntries(path);
  if (!entries)
    return entries;
  std::vector<int64_t> &shape = entries->shape, &coordinates = entries->coordinates;
  if (wanted.shape.size() == 1 && shape.size() == 2 && llvm::is_contained(shape, 1)) {
    for (size_t i = 0; i < coordinates.size() / 2; ++i)
      coordinates[i] = coordinates[2 * i] + coordinates[2 * i + 1];
    coordinates.resize(coordinates.size() / 2);
    shape = {shape[0] * shape[1]};
  }
  if (entries->shapeIsLeast && shape.size() == wanted.shape.size())
    for (auto [size, known] : llvm::zip(shape, wanted.shape))
      size = std::max(size, known);
  if (llvm::Error error = entries->values.convertTo(wanted.type).moveInto(entries->values))
    return llvm::createFileError(path, std::move(error));
  return entries;
}

bool isZero(const Tensor &tensor, int64_t index) {
  if (tensor.type().code != kDLComplex)
    return tensor.number(index) == 0;
  Tensor parts = tensor.parts();
  return parts.number(2 * index) == 0 && parts.number(2 * index + 1) == 0;
}

llvm::Expected<Entries> nonzerosOf(const Tensor &dense) {
  Entries entries{.shape = dense.shape().vec()};
  std::string values;
  std::vector<int64_t> at(dense.rank());
  llvm::StringRef bytes = dense.bytes();
  int64_t elementBytes = dense.type().bits / 8;
  for (int64_t i : llvm::seq(dense.elementCount())) {
    if (!isZero(dense, i)) {
      llvm::append_range(entries.coordinates, at);
      values += bytes.substr(i * elementBytes, elementBytes);
    }
    for (int64_t dim = dense.rank() - 1; dim >= 0 && ++at[dim] == entries.shape[dim]; --dim)
      at[dim] = 0;
  }
  if (llvm::Error error =
          Tensor::fromBytes(dense.type(), {std::ssize(values) / elementBytes}, values)
              .moveInto(entries.values))
    return error;
  return entries;
}

llvm::Expected<Entries> storedEntriesOf(const Tensor &sparse) {
  const MlcSparseTensor *tensor = mlcSparseOpen(sparse.data(), sparse.byteSize());
  if (!tensor)
    return llvm::createStringError(mlcSparseStatusText(MLC_SPARSE_WRONG_TYPE));
  const MlcSparseType &type = tensor->type;
  Entries entries{.shape = llvm::ArrayRef(type.shape, type.rank).vec()};
  std::string values;
  int64_t elementBytes = type.element.bits / 8;
  const char *stored = static_cast<const char *>(mlcSparseData(tensor, tensor->values));
  auto add = [&](const int64_t *levels, int64_t position) {
    entries.coordinates.resize(entries.coordinates.size() + type.rank);
    mlcSparseLevelsToDims(&type, levels, &*(entries.coordinates.end() - type.rank));
    values.append(stored + position * elementBytes, elementBytes);
  };
  mlcSparseVisit(
      tensor,
      [](void *state, const int64_t *levels, int64_t position) {
        (*static_cast<decltype(add) *>(state))(levels, position);
      },
      &add);
  if (llvm::Error error =
          Tensor::fromBytes(elementOf(type), {std::ssize(values) / elementBytes}, values)
              .moveInto(entries.values))
    return error;
  return entries;
}

llvm::Expected<Tensor> scatter(llvm::Expected<Entries> entries) {
  if (!entries)
    return entries.takeError();
  DLDataType type = entries->values.type();
  llvm::Expected<Tensor> dense = Tensor::create(type, entries->shape);
  if (!dense)
    return dense;
  const int64_t *coordinate = entries->coordinates.data();
  const char *values = entries->values.bytes().data();
  for (int64_t i : llvm::seq(entries->values.elementCount())) {
    int64_t index = 0;
    for (int64_t size : entries->shape)
      index = index * size + *coordinate++;
    mlcSparseAdd({type.code, type.bits},
                 static_cast<char *>(dense->data()) + index * (type.bits / 8),
                 values + i * (type.bits / 8));
  }
  return dense;
}

llvm::Expected<Tensor> pack(llvm::Expected<Entries> entries, llvm::StringRef typeText) {
  if (!entries)
    return entries.takeError();
  llvm::Expected<MlcSparseType> type = parseType(typeText);
  if (!type)
    return type.takeError();
  auto refuse = [&](MlcSparseStatus status) {
    return llvm::createStringError("cannot make " + typeText + " from " +
                                   describe(entries->shape, entries->values.type()) + ": " +
                                   mlcSparseStatusText(status));
  };
  if (entries->values.type() != elementOf(*type))
    return refuse(MLC_SPARSE_WRONG_TYPE);
  std::array<int64_t, MLC_MAX_RANK> levelSizes{};
  if (entries->shape.size() != type->rank ||
      mlcSparseLevelSizes(&*type, entries->shape.data(), levelSizes.data()) != MLC_SPARSE_OK)
    return refuse(MLC_SPARSE_BAD_SHAPE);

  std::unique_ptr<MlcCoo, decltype(&mlcCooRelease)> coo(
      mlcCooCreate(mlcCooHeap(), &*type, levelSizes.data()), mlcCooRelease);
  if (!coo)
    return refuse(MLC_SPARSE_NO_MEMORY);
  const char *values = entries->values.bytes().data();
  mlcCooReserve(coo.get(), entries->values.elementCount());
  for (int64_t i : llvm::seq(entries->values.elementCount()))
    mlcCooAppendAt(coo.get(), &entries->coordinates[i * type->rank],
                   values + i * (type->element.bits / 8));
  if (MlcSparseStatus status = mlcCooFinish(coo.get()); status != MLC_SPARSE_OK)
    return refuse(status);
  llvm::Expected<Tensor> bytes = Tensor::create({kDLInt, 8, 1}, {coo->header.byteSize});
  if (bytes)
    mlcCooPack(coo.get(), static_cast<MlcSparseTensor *>(bytes->data()));
  return bytes;
}

llvm::Error writeEntries(llvm::StringRef path, llvm::Expected<Entries> entries) {
  if (!entries)
    return entries.takeError();
  return writeFile(path, [&](llvm::raw_ostream &out) {
    return extensionOf(path) == ".mtx" ? writeMatrixMarket(out, *entries)
                                       : writeFrostt(out, *entries);
  });
}

} // namespace

bool isSparseFile(llvm::StringRef value) {
  if (!value.consume_front("@"))
    return false;
  if (extensionOf(value) != ".npz")
    return isSparseOutputPath(value);
  // The dense reader reports a file that cannot be read.
  auto file = llvm::expectedToOptional(readFile(value));
  return file && isScipyNpz((*file)->getBuffer());
}

llvm::Expected<Tensor> readSparseValue(llvm::StringRef value, llvm::StringRef type,
                                       const ReadOptions &options) {
  ReadOptions fitted = options;
  if (llvm::Error error = denseSpecOf(type).moveInto(fitted.wanted))
    return error;
  if (isSparseFile(value))
    return pack(readEntriesFor(value, *fitted.wanted), type);
  if (options.wanted)
    fitted.wanted->name = options.wanted->name;
  llvm::Expected<Tensor> dense = readValue(value, fitted);
  if (!dense)
    return dense;
  return toSparse(*dense, type);
}

llvm::Expected<Tensor> readSparseFileAsDense(llvm::StringRef value, const ReadOptions &options) {
  return scatter(options.wanted ? readEntriesFor(value, *options.wanted)
                                : readEntries(value.drop_front()));
}

llvm::Expected<TensorSpec> denseSpecOf(llvm::StringRef type) {
  llvm::Expected<MlcSparseType> parsed = parseType(type);
  if (!parsed)
    return parsed.takeError();
  return TensorSpec{.type = elementOf(*parsed),
                    .shape = llvm::ArrayRef(parsed->shape, parsed->rank).vec()};
}

llvm::Expected<Tensor> toSparse(const Tensor &dense, llvm::StringRef type) {
  return pack(nonzerosOf(dense), type);
}

llvm::Expected<Tensor> toDense(const Tensor &sparse) { return scatter(storedEntriesOf(sparse)); }

bool isSparseOutputPath(llvm::StringRef path) {
  return extensionOf(path) == ".mtx" || extensionOf(path) == ".tns";
}

llvm::Error writeSparseFile(llvm::StringRef path, const Tensor &sparse) {
  return writeEntries(path, storedEntriesOf(sparse));
}

llvm::Error writeDenseAsSparseFile(llvm::StringRef path, const Tensor &dense) {
  return writeEntries(path, nonzerosOf(dense));
}

llvm::Expected<std::string> formatSparse(const Tensor &sparse) {
  constexpr int64_t mostElements = 128, mostEntries = 8;
  llvm::Expected<Entries> entries = storedEntriesOf(sparse);
  if (!entries)
    return entries.takeError();
  double elements = 1;
  for (int64_t size : entries->shape)
    elements *= static_cast<double>(size);
  if (elements <= mostElements) {
    llvm::Expected<Tensor> dense = scatter(std::move(entries));
    if (!dense)
      return dense.takeError();
    return formatTensor(*dense);
  }
  std::string text;
  llvm::raw_string_ostream out(text);
  int64_t count = entries->values.elementCount();
  size_t rank = entries->shape.size();
  out << describe(entries->shape, entries->values.type()) << " with " << count << " stored entries";
  for (int64_t i : llvm::seq(std::min(count, mostEntries))) {
    out << (i == 0 ? ": (" : " (");
    llvm::interleave(llvm::ArrayRef(entries->coordinates).slice(i * rank, rank), out, ",");
    out << ")=" << formatElement(entries->values, i);
  }
  return count > mostEntries ? text + " ..." : text;
}

} // namespace mlc::io
