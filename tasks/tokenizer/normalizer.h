// The "normalizer" of a tokenizer.json, which rewrites text before it is cut into words.
#ifndef MLC_TASKS_TOKENIZER_NORMALIZER_H
#define MLC_TASKS_TOKENIZER_NORMALIZER_H

#include "io/fields.h"

#include <functional>
#include <string>
#include <vector>

namespace mlc::tasks {

class Pattern;

class Normalizer {
public:
  // Appends steps. A kind that it does not know is refused by name.
  llvm::Error add(const io::Fields &fields);

  // Takes and gives valid UTF-8.
  llvm::Expected<std::string> apply(llvm::StringRef text) const;

private:
  void addFunction(const std::function<std::string(llvm::StringRef)> &function);
  llvm::Error addReplacement(llvm::Expected<Pattern> pattern, llvm::StringRef replacement);
  void addBuiltInReplacement(llvm::StringRef expression, llvm::StringRef replacement);
  void addBert(const io::Fields &fields);
  llvm::Error addCharacterMap(const io::Fields &fields);

  std::vector<std::function<llvm::Error(std::string &)>> steps;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_NORMALIZER_H
