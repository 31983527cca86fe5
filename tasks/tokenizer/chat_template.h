// The Jinja template that lays a conversation out as a model was trained to read it.
#ifndef MLC_TASKS_TOKENIZER_CHAT_TEMPLATE_H
#define MLC_TASKS_TOKENIZER_CHAT_TEMPLATE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <map>
#include <string>

namespace mlc::tasks {

struct Message {
  std::string role;
  std::string content;
};

struct ChatTemplate {
  // The conversation, and then the start of the assistant's next turn.
  llvm::Expected<std::string> render(llvm::ArrayRef<Message> messages) const;

  std::string source;
  // Such as "bos_token".
  std::map<std::string, std::string> variables;
};

} // namespace mlc::tasks

#endif // MLC_TASKS_TOKENIZER_CHAT_TEMPLATE_H
