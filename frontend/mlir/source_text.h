// Places in the text of an MLIR file, and how errors show them.
#ifndef MLC_FRONTEND_MLIR_SOURCE_TEXT_H
#define MLC_FRONTEND_MLIR_SOURCE_TEXT_H

#include "mlir/IR/Location.h"

#include <optional>
#include <string>
#include <vector>

namespace mlc {

class SourceText {
public:
  // It keeps no copy of either.
  SourceText(llvm::StringRef path, llvm::StringRef text);

  // The text from a location's column to the end of its line, if that is a place in this file.
  llvm::StringRef restOfLine(mlir::Location location) const;
  // The location's line with a caret under it, or nothing. A long line is cut down to the part
  // round the column, and what a terminal would not print is escaped.
  std::string quote(mlir::Location location) const;

  // Where brackets first nest deeper than `limit`.
  std::optional<mlir::Location> findNesting(mlir::MLIRContext *context, int limit) const;
  // The text with spaces for each `loc(...)` that would stand in for the true place of an operation
  // or an argument, if there is one.
  std::optional<std::string> withoutLocations() const;

  // The text with spaces for each sequence of the transform dialect, if there is one. Those say how
  // to compile the program, and change no result.
  std::optional<std::string> withoutSchedules() const;

private:
  struct Place {
    llvm::StringRef line;
    size_t offset;
  };
  std::optional<Place> find(mlir::Location location) const;

  llvm::StringRef path;
  llvm::StringRef text;
  std::vector<size_t> lineStarts = {0};
};

} // namespace mlc

#endif // MLC_FRONTEND_MLIR_SOURCE_TEXT_H
