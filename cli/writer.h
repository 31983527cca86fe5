// What `generate` and `chat` share: a language model that writes to standard output.
#ifndef MLC_CLI_WRITER_H
#define MLC_CLI_WRITER_H

#include "cli/task_commands.h"
#include "cli/task_results.h"

namespace mlc::cli {

struct Turn {
  std::string role, content;
};

// What a Writer wrote after one prompt.
struct Passage {
  std::vector<int64_t> prompt, tokens;
  std::string text;
  MlcStop stop = MLC_STOP_NONE;
  // Of the prompt's tokens, those that were not in the cache.
  int64_t promptTokensRead = 0;
  // Until the first token is chosen, and from then on.
  double prefillMilliseconds = 0, decodeMilliseconds = 0;
};

class Writer {
public:
  // Does what needs no compilation. Only --prompt-ids can do without a tokenizer.
  static llvm::Expected<Writer> open(const ModelFlags &model, const GenerateFlags &flags,
                                     int64_t defaultMaxTokens);

  // These two refuse what the model's context cannot hold.
  llvm::Expected<std::vector<int64_t>> encode(llvm::StringRef text) const;
  llvm::Expected<std::vector<int64_t>> encode(llvm::ArrayRef<Turn> turns) const;
  bool hasChatTemplate() const { return mlcTokenizerHasChatTemplate(tokenizer.get()); }

  llvm::Error compile();
  // Writes once without printing, and forgets it.
  llvm::Error warmUp(llvm::ArrayRef<int64_t> prompt);
  // Prints the text as it comes, or at its end as one line of JSON.
  llvm::Expected<Passage> write(llvm::ArrayRef<int64_t> prompt);

private:
  llvm::Error createSampling(int64_t defaultMaxTokens);
  llvm::Expected<std::vector<int64_t>>
  takeIds(llvm::function_ref<MlcStatus(DLTensor **)> make) const;
  llvm::Expected<Passage> run(llvm::ArrayRef<int64_t> prompt, bool prints) const;
  void printJson(const Passage &passage) const;

  ModelFlags model;
  GenerateFlags flags;
  uint64_t seed = 0;
  double compileMilliseconds = 0;
  Owned<MlcTokenizer> tokenizer;
  Owned<MlcSampling> sampling;
  Owned<MlcGenerator> generator;
  Owned<MlcSequence> sequence;
};

} // namespace mlc::cli

#endif // MLC_CLI_WRITER_H
