// How the importer gives up. It throws, as libonnx does, and no exception leaves the frontend.
#ifndef MLC_FRONTEND_BUILDER_ERRORS_H
#define MLC_FRONTEND_BUILDER_ERRORS_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/ErrorHandling.h"

#include <cstdint>
#include <exception>
#include <optional>
#include <string>

namespace mlc::importer {

struct ImportError : std::exception {
  enum class Kind : uint8_t {
    // The model is malformed, unsupported or past a limit.
    Refused,
    // Sizes, ranks or axes disagree. In a branch, that matters only if the branch is taken.
    Mismatch,
    // `unknown` decides a rank or an axis, but is known only during a call.
    NotConstant,
  };

  ImportError(Kind kind, const llvm::Twine &message, mlir::Value unknown = {})
      : kind(kind), message(message.str()), unknown(unknown) {}
  [[nodiscard]] const char *what() const noexcept override { return message.c_str(); }

  Kind kind;
  std::string message;
  mlir::Value unknown;
  // Whether the message names its node yet.
  bool located = false;
};

[[noreturn]] inline void refuse(const llvm::Twine &message) {
  throw ImportError(ImportError::Kind::Refused, message);
}

[[noreturn]] inline void mismatch(const llvm::Twine &message) {
  throw ImportError(ImportError::Kind::Mismatch, message);
}

// The value of an optional that the importer's own checks have filled. Otherwise it is at fault
// itself, and stops.
template <typename T>
const T &expect(const std::optional<T> &value, const char *invariant) {
  if (!value)
    llvm::report_fatal_error(llvm::Twine("expected that ") + invariant);
  return *value;
}

// Text from a model, cut short and made safe for a terminal.
std::string printable(llvm::StringRef text);
inline std::string quote(llvm::StringRef name) { return "'" + printable(name) + "'"; }

} // namespace mlc::importer

#endif // MLC_FRONTEND_BUILDER_ERRORS_H
