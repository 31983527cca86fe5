// A folder's tokenizer, with what its other files say about using it.
#ifndef MLC_TASKS_MODELS_TEXT_SETUP_H
#define MLC_TASKS_MODELS_TEXT_SETUP_H

#include "tasks/models/folder.h"
#include "tasks/tokenizer/chat_template.h"
#include "tasks/tokenizer/tokenizer.h"

namespace mlc::tasks {

struct TextSetup {
  static llvm::Expected<std::shared_ptr<const TextSetup>> load(const Folder &folder);

  // In a message, what looks like a special token stays text.
  llvm::Expected<Ids> encodeChat(llvm::ArrayRef<Message> messages) const;

  Tokenizer tokenizer;
  ModelConfig config;
  // The most tokens that the model can take, and the most that it was trained on.
  int64_t positions = unlimited;
  int64_t maxTokens = unlimited;
  bool truncatesStart = false;
  bool removesStraySpaces = false;
  std::optional<ChatTemplate> chatTemplate;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_MODELS_TEXT_SETUP_H
