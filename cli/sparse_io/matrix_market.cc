#include "cli/sparse_io/entries.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include <fast_matrix_market/fast_matrix_market.hpp>

#include <complex>
#include <sstream>

namespace fmm = fast_matrix_market;

namespace mlc::io {
namespace {

constexpr DLDataType complexType{kDLComplex, 128, 1};
constexpr DLDataType ui64Type{kDLUInt, 64, 1};

// The library ignores whatever follows a value, so that "1,5" would be 1. It finds the functions
// below by argument-dependent lookup.
template <typename T>
struct WholeValue {
  T value;
  WholeValue operator-() const { return {T() - value}; }
};

template <typename T>
// NOLINTNEXTLINE(readability-identifier-naming): the library's name.
WholeValue<T> complex_conjugate(const WholeValue<T> &whole) {
  return {fmm::complex_conjugate(whole.value)};
}

template <typename T>
// NOLINTNEXTLINE(readability-identifier-naming): the library's name.
const char *read_value(const char *position, const char *end, WholeValue<T> &whole,
                       const fmm::read_options &options) {
  position = fmm::skip_spaces(fmm::read_value(position, end, whole.value, options));
  if (*position != '\n')
    throw fmm::invalid_mm("Unexpected text after the value.");
  return position;
}

template <typename T>
struct Collector {
  // NOLINTBEGIN(readability-identifier-naming): the library's names.
  using coordinate_type = int64_t;
  using value_type = WholeValue<T>;
  static constexpr int flags = fmm::kAppending;
  // NOLINTEND(readability-identifier-naming)

  void handle(int64_t row, int64_t column, value_type whole) {
    ++*seen;
    if (dropsZeros && whole.value == T())
      return;
    coordinates->insert(coordinates->end(), {row, column});
    values->push_back(whole.value);
  }
  void handle(int64_t row, int64_t column, fmm::pattern_placeholder_type) {
    handle(row, column, {T(row < column && skew ? -1 : 1)});
  }

  std::vector<int64_t> *coordinates;
  std::vector<T> *values;
  int64_t *seen;
  bool dropsZeros;
  bool skew;
};

template <typename T>
llvm::Expected<Entries> readBody(std::istream &in, const fmm::matrix_market_header &header,
                                 DLDataType type) {
  Entries entries{.shape = {header.nrows, header.ncols}};
  std::vector<T> values;
  int64_t seen = 0;
  bool isArray = header.format == fmm::array, skew = header.symmetry == fmm::skew_symmetric;
  Collector<T> collector{&entries.coordinates, &values, &seen, isArray, skew};
  if (isArray)
    fmm::read_array_body_sequential(in, header, collector);
  else
    seen = fmm::read_coordinate_body_sequential(in, header, collector).element_num;
  int64_t expected = header.nnz - (isArray && skew ? header.nrows : 0);
  if (seen != expected)
    throw fmm::invalid_mm("This line announces " + std::to_string(expected) +
                              " entries, but the file has " + std::to_string(seen) + ".",
                          header.header_line_count);
  if (llvm::Error error = tensorOf(type, values).moveInto(entries.values))
    return error;
  return entries;
}

// Rewrites in place what files have and the library does not take: a banner in another case,
// carriage returns, plus signs, Fortran's exponents, and comments among the entries.
void normalize(std::string &text) {
  if (llvm::StringRef(text).starts_with_insensitive(fmm::kMatrixMarketBanner))
    text.replace(0, fmm::kMatrixMarketBanner.size(), fmm::kMatrixMarketBanner);
  text += '\n';
  bool inBanner = true, inComment = false;
  char before = '\n';
  for (size_t i = 0; i < text.size(); before = text[i++]) {
    char &c = text[i];
    if (llvm::isDigit(c) && !inComment)
      continue;
    if (c == '\r')
      c = text[i + 1] == '\n' ? ' ' : '\n';
    if (c == '\n')
      inBanner = inComment = false;
    else if (inBanner)
      continue;
    else if ((inComment = inComment || c == '%') || (c == '+' && llvm::isSpace(before)))
      c = ' ';
    else if (c == 'D' || c == 'd')
      c = 'e';
    else if (c == '\0')
      c = '?';
  }
}

fmm::field_type fieldOf(DLDataType type) {
  if (type.code == kDLComplex)
    return fmm::complex;
  if (type.code == kDLFloat || type.code == kDLBfloat)
    return fmm::real;
  return type == ui64Type ? fmm::unsigned_integer : fmm::integer;
}

} // namespace

llvm::Expected<Entries> parseMatrixMarket(std::string text) {
  normalize(text);
  std::istringstream in(std::move(text));
  fmm::matrix_market_header header;
  try {
    fmm::read_header(in, header);
    if (header.symmetry != fmm::general && header.nrows != header.ncols)
      throw fmm::invalid_mm("A matrix with symmetry must be square.", header.header_line_count);
    if (header.format == fmm::array && header.field == fmm::pattern)
      throw fmm::invalid_mm("An array cannot be a pattern.", 1);
    if (header.format == fmm::array && !llvm::checkedMul(header.nrows, header.ncols))
      throw fmm::invalid_mm("No file can hold an array of this size.", header.header_line_count);
    if (header.field == fmm::complex)
      return readBody<std::complex<double>>(in, header, complexType);
    if (header.field == fmm::unsigned_integer)
      return readBody<uint64_t>(in, header, ui64Type);
    if (header.field == fmm::integer || header.field == fmm::pattern)
      return readBody<int64_t>(in, header, i64Type);
    return readBody<double>(in, header, f64Type);
  } catch (const fmm::fmm_error &error) {
    return llvm::createStringError(llvm::Twine(error.what()));
  }
}

llvm::Error writeMatrixMarket(llvm::raw_ostream &out, const Entries &entries) {
  DLDataType type = entries.values.type();
  if (entries.shape.empty() || entries.shape.size() > 2)
    return llvm::createStringError("a .mtx file holds a matrix or a vector, not " +
                                   describe(entries.shape, type) + "; use .tns");
  bool isMatrix = entries.shape.size() == 2;
  fmm::matrix_market_header header(entries.shape[0], isMatrix ? entries.shape[1] : 1);
  header.nnz = entries.values.elementCount();
  header.field = fieldOf(type);
  std::ostringstream text;
  fmm::write_header(text, header);
  out << text.view();
  const int64_t *coordinate = entries.coordinates.data();
  for (int64_t i = 0; i < header.nnz; ++i) {
    out << *coordinate++ + 1 << ' ';
    out << (isMatrix ? *coordinate++ + 1 : 1) << ' ';
    writeValue(out, entries.values, i);
  }
  return llvm::Error::success();
}

} // namespace mlc::io
