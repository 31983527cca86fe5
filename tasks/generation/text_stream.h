// Turns tokens into text as they come, and holds back only what a later one could change.
#ifndef MLC_TASKS_GENERATION_TEXT_STREAM_H
#define MLC_TASKS_GENERATION_TEXT_STREAM_H

#include "tasks/tokenizer/tokenizer.h"

namespace mlc::tasks {

class TextStream {
public:
  struct Settings {
    // Whether the tokens go on from a text, so that the first keeps its space.
    bool continues = false;
    bool removesStraySpaces = false;
    // The text ends before the first of these.
    std::vector<std::string> stops;
  };

  TextStream(const Tokenizer &tokenizer, Settings settings);

  llvm::Error add(int64_t id);
  // The UTF-8 that has become final. With `isLast`, all that is left.
  std::string take(bool isLast);
  // Whether `take` has met a stop string.
  bool isStopped() const { return stopped; }

private:
  const Tokenizer &tokenizer;
  Settings settings;
  bool started;
  bool stopped = false;
  // These wait for the rest of a character or of a stray space, and for that of a stop string.
  std::string raw, clean;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_GENERATION_TEXT_STREAM_H
