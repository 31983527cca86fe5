#include "tasks/tokenizer/chat_template.h"

#include "io/error.h"

#include <jinja/parser.h>

using namespace llvm;

namespace mlc::tasks {
namespace {

using jinja::mk_val;

jinja::value convert(ArrayRef<Message> messages) {
  auto list = mk_val<jinja::value_array>();
  for (const Message &message : messages) {
    auto item = mk_val<jinja::value_object>();
    item->insert("role", mk_val<jinja::value_string>(message.role));
    item->insert("content", mk_val<jinja::value_string>(message.content));
    list->push_back(item);
  }
  return list;
}

} // namespace

Expected<std::string> ChatTemplate::render(ArrayRef<Message> messages) const {
  try {
    jinja::context context(source);
    for (const auto &[name, text] : variables)
      context.set_val(name, mk_val<jinja::value_string>(text));
    context.set_val("messages", convert(messages));
    context.set_val("add_generation_prompt", mk_val<jinja::value_bool>(true));
    for (const char *name : {"tools", "documents"})
      context.set_val(std::string(name), mk_val<jinja::value_none>());
    jinja::program program = jinja::parse_from_tokens(jinja::lexer().tokenize(source));
    return jinja::render_string_parts(
        jinja::runtime::gather_string_parts(jinja::runtime(context).execute(program)));
  } catch (const std::bad_alloc &) {
    throw;
  } catch (const std::exception &error) {
    return io::failure("the chat template failed: {0}", StringRef(error.what()).trim());
  }
}

} // namespace mlc::tasks
