#include "frontend/mlir/hex_resources.h"

#include "frontend/support/mapped_file.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

namespace mlc {
namespace {

// A resource starts with its alignment, in four bytes.
constexpr size_t kAlignmentDigits = 8;

// Free of branches, so that it vectorises; llvm::tryGetFromHex is not, and needs a further copy.
bool decodeHex(llvm::StringRef digits, char *__restrict bytes) {
  const auto *text = digits.bytes_begin();
  uint8_t malformed = 0;
  auto nibble = [&](uint8_t digit) {
    malformed |= static_cast<uint8_t>(static_cast<uint8_t>(digit - '0') > 9) &
                 static_cast<uint8_t>(static_cast<uint8_t>((digit | 0x20) - 'a') > 5);
    return static_cast<uint8_t>((digit & 15) + (digit > '9' ? 9 : 0));
  };
  for (size_t i = 0, count = digits.size() / 2; i < count; ++i)
    bytes[i] = static_cast<char>(nibble(text[2 * i]) << 4 | nibble(text[2 * i + 1]));
  return malformed == 0;
}

// The section that holds resources, if it starts a line and so is neither a comment nor a string.
size_t findMetadata(llvm::StringRef text) {
  size_t start = text.find("{-#");
  while (start != llvm::StringRef::npos && !text.take_front(start).rtrim(" \t").ends_with("\n"))
    start = text.find("{-#", start + 1);
  return start;
}

} // namespace

HexResources::HexResources(const llvm::MemoryBuffer &file) : file(file) {
  llvm::StringRef rest = file.getBuffer();
  rest.consume_front("\xEF\xBB\xBF");
  auto keep = [&](size_t count) {
    shortened += rest.take_front(count);
    rest = rest.substr(count);
  };
  keep(findMetadata(rest));
  for (size_t start = rest.find("\"0x");
       start != llvm::StringRef::npos && !rest.take_front(start).contains("#-}");
       start = rest.find("\"0x")) {
    keep(start + 3);
    llvm::StringRef resource = rest.take_front(rest.find('"'));
    releasePages(file, resource);
    rest = rest.drop_front(resource.size());
    std::array<uint8_t, 8> stub{};
    llvm::support::endian::write64le(stub.data(), digits.size());
    shortened += "01000000" + llvm::toHex(stub);
    digits.push_back(resource);
  }
  keep(rest.size());
}

std::optional<mlir::AsmResourceBlob> HexResources::decode(llvm::ArrayRef<char> stub) const {
  if (stub.size() != 8 || llvm::support::endian::read64le(stub.data()) >= digits.size())
    return std::nullopt;
  llvm::StringRef resource = digits[llvm::support::endian::read64le(stub.data())];
  if (resource.size() < kAlignmentDigits || resource.size() % 2 != 0)
    return std::nullopt;
  resource = resource.drop_front(kAlignmentDigits);
  mlir::AsmResourceBlob blob = mlir::HeapAsmResourceBlob::allocate(resource.size() / 2, 64);
  bool wellFormed = decodeHex(resource, blob.getMutableData().data());
  releasePages(file, resource);
  if (!wellFormed)
    return std::nullopt;
  return blob;
}

} // namespace mlc
