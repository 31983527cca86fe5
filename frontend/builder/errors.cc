#include "frontend/builder/errors.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

namespace mlc::importer {

std::string printable(llvm::StringRef text) {
  constexpr size_t kMaxLength = 300;
  std::string result;
  const llvm::UTF8 *next = text.bytes_begin();
  while (next != text.bytes_end() && result.size() < kMaxLength) {
    const llvm::UTF8 *start = next;
    llvm::UTF32 code = 0;
    if (convertUTF8Sequence(&next, text.bytes_end(), &code, llvm::strictConversion) ==
            llvm::conversionOK &&
        llvm::sys::unicode::isPrintable(static_cast<int>(code))) {
      result.append(start, next);
    } else {
      result += "\\x" + llvm::toHex(*start);
      next = start + 1;
    }
  }
  return next == text.bytes_end() ? result : result + "...";
}

} // namespace mlc::importer
