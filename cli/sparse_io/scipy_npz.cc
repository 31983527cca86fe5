#include "cli/io/npy.h"
#include "cli/io/print.h"
#include "cli/sparse_io/entries.h"

#include "llvm/ADT/STLExtras.h"

namespace mlc::io {
namespace {

llvm::Error readIndices(llvm::StringRef bytes, llvm::StringRef name,
                        std::vector<int64_t> &indices) {
  llvm::Expected<Tensor> array = parseNpz(bytes, name);
  if (!array)
    return array.takeError();
  if (array->type().code != kDLInt && array->type().code != kDLUInt)
    return llvm::createStringError("'" + name + "' does not hold integers");
  for (int64_t i = 0, count = array->elementCount(); i < count; ++i)
    indices.push_back(array->integer(i));
  return llvm::Error::success();
}

llvm::Error outOfRange(size_t entry, int64_t index, int64_t size) {
  return llvm::createStringError("entry " + llvm::Twine(entry) + " has the index " +
                                 llvm::Twine(index) + ", out of range for size " +
                                 llvm::Twine(size));
}

bool hasMember(llvm::StringRef bytes, llvm::StringRef name) {
  std::optional<std::vector<std::string>> names = llvm::expectedToOptional(listNpz(bytes));
  return names && llvm::is_contained(*names, name);
}

// A matrix has "row" and "col"; any other rank has "coords", with one row a dimension.
llvm::Error readCoo(llvm::StringRef bytes, Entries &entries) {
  std::vector<int64_t> byDim;
  std::vector<llvm::StringRef> names = {"row", "col"};
  if (hasMember(bytes, "coords"))
    names = {"coords"};
  size_t count = entries.values.elementCount(), rank = entries.shape.size();
  for (auto [index, name] : llvm::enumerate(names)) {
    if (llvm::Error error = readIndices(bytes, name, byDim))
      return error;
    if (byDim.size() * names.size() != count * rank * (index + 1))
      return llvm::createStringError("'" + name + "' and 'data' differ in length");
  }
  for (size_t i = 0; i < count; ++i) {
    for (size_t dim = 0; dim < rank; ++dim) {
      int64_t index = entries.coordinates.emplace_back(byDim[dim * count + i]);
      if (index < 0 || index >= entries.shape[dim])
        return outOfRange(i, index, entries.shape[dim]);
    }
  }
  return llvm::Error::success();
}

// CSR, CSC and BSR. A one-dimensional CSR array is stored as one row.
llvm::Error readCompressed(llvm::StringRef bytes, llvm::StringRef format, Entries &entries) {
  std::vector<int64_t> starts, indices;
  if (llvm::Error error = llvm::joinErrors(readIndices(bytes, "indptr", starts),
                                           readIndices(bytes, "indices", indices)))
    return error;
  llvm::ArrayRef<int64_t> data = entries.values.shape();
  bool blocked = format == "bsr", byColumn = format == "csc";
  bool isVector = format == "csr" && entries.shape.size() == 1;
  if (data.size() != (blocked ? 3 : 1) || data[0] != std::ssize(indices) ||
      (!isVector && entries.shape.size() != 2))
    return llvm::createStringError("'data', 'indices' and 'shape' do not fit together");
  int64_t height = blocked ? data[1] : 1, width = blocked ? data[2] : 1;
  int64_t majors = std::ssize(starts) - 1;
  if (majors < 0 || majors * height != (isVector ? 1 : entries.shape[byColumn]) ||
      starts.front() != 0 || starts.back() != data[0] || !llvm::is_sorted(starts))
    return llvm::createStringError("'indptr' must rise from 0 to the number of entries, with one "
                                   "step for each row or column");
  int64_t minors =
      (byColumn ? entries.shape[0] : entries.shape.back()) / std::max<int64_t>(width, 1);
  for (int64_t major = 0; major < majors; ++major) {
    for (int64_t i = starts[major]; i < starts[major + 1]; ++i) {
      if (indices[i] < 0 || indices[i] >= minors)
        return outOfRange(i, indices[i], minors);
      for (int64_t k = 0; k < height * width; ++k) {
        int64_t outer = major * height + k / width, inner = indices[i] * width + k % width;
        if (!isVector)
          entries.coordinates.push_back(byColumn ? inner : outer);
        entries.coordinates.push_back(byColumn ? outer : inner);
      }
    }
  }
  entries.values = entries.values.reshaped({entries.values.elementCount()});
  return llvm::Error::success();
}

// data[d][j] stands in column j, offsets[d] to the right of the main diagonal.
llvm::Error readDiagonals(llvm::StringRef bytes, Entries &entries) {
  std::vector<int64_t> offsets;
  if (llvm::Error error = readIndices(bytes, "offsets", offsets))
    return error;
  Tensor data = entries.values;
  if (data.rank() != 2 || data.shape()[0] != std::ssize(offsets) || entries.shape.size() != 2)
    return llvm::createStringError("'data', 'offsets' and 'shape' do not fit together");
  std::string values;
  int64_t length = data.shape()[1], elementBytes = data.type().bits / 8;
  for (int64_t d = 0; d < std::ssize(offsets); ++d) {
    for (int64_t column = 0; column < std::min(length, entries.shape[1]); ++column) {
      llvm::StringRef value =
          data.bytes().substr((d * length + column) * elementBytes, elementBytes);
      if (offsets[d] > column || offsets[d] <= column - entries.shape[0] ||
          value.find_first_not_of('\0') == llvm::StringRef::npos)
        continue;
      entries.coordinates.insert(entries.coordinates.end(), {column - offsets[d], column});
      values += value;
    }
  }
  return Tensor::fromBytes(data.type(), {std::ssize(values) / elementBytes}, values)
      .moveInto(entries.values);
}

llvm::Error readCoordinates(llvm::StringRef bytes, llvm::StringRef format, Entries &entries) {
  if (format == "coo" && entries.values.rank() == 1)
    return readCoo(bytes, entries);
  if (format == "csr" || format == "csc" || format == "bsr")
    return readCompressed(bytes, format, entries);
  if (format == "dia")
    return readDiagonals(bytes, entries);
  return llvm::createStringError("cannot read a sparse matrix in the format '" + printable(format) +
                                 "' with 'data' of " + entries.values.describe());
}

} // namespace

bool isScipyNpz(llvm::StringRef bytes) {
  return hasMember(bytes, "format") && hasMember(bytes, "shape") && hasMember(bytes, "data");
}

llvm::Expected<Entries> parseScipyNpz(llvm::StringRef bytes) {
  Entries entries;
  llvm::Expected<Tensor> format = parseNpz(bytes, "format");
  if (!format)
    return format.takeError();
  if (llvm::Error error = readIndices(bytes, "shape", entries.shape))
    return error;
  if (entries.shape.empty() || *llvm::min_element(entries.shape) < 0)
    return llvm::createStringError("'shape' is empty or has a negative size");
  if (llvm::Error error = parseNpz(bytes, "data").moveInto(entries.values))
    return error;
  if (llvm::Error error = readCoordinates(bytes, format->bytes(), entries))
    return error;
  return entries;
}

} // namespace mlc::io
