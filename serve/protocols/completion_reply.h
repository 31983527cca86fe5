// Words a generation's pieces as OpenAI's completion or chat completion, whole or as events.
#ifndef MLC_SERVE_PROTOCOLS_COMPLETION_REPLY_H
#define MLC_SERVE_PROTOCOLS_COMPLETION_REPLY_H

#include "serve/protocols/context.h"

namespace mlc::serve {

struct Completion {
  ServedModel *model;
  // As the engine gave it.
  std::shared_ptr<GenerationJob> job;
  // The job has so many choices for its first prompt, then as many for the next.
  int64_t choicesPerPrompt;
  bool streamsUsage;
  HasLeft hasLeft;
};

llvm::Expected<Reply> replyTo(const Completion &completion);

} // namespace mlc::serve

#endif // MLC_SERVE_PROTOCOLS_COMPLETION_REPLY_H
