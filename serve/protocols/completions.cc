// Reads the requests for OpenAI's completions and chat completions.
#include "serve/protocols/completion_reply.h"
#include "serve/protocols/routes.h"
#include "serve/protocols/sampling.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace mlc::serve {
namespace {

using Ids = std::vector<int64_t>;

// The ids are the last axis of the first row.
Expected<Ids> takeIds(function_ref<MlcStatus(DLTensor **)> encode) {
  Expected<Owned<DLTensor>> tokens = take(encode);
  if (!tokens)
    return tokens.takeError();
  const auto *ids = static_cast<const int64_t *>((*tokens)->data);
  return Ids(ids, ids + (*tokens)->shape[(*tokens)->ndim - 1]);
}

// For what is generated.
int64_t roomAfter(const ServedModel &model, const Ids &prompt) {
  int64_t left = model.contextLength - std::ssize(prompt);
  return model.hasEncoder && left >= 0 ? model.contextLength : left;
}

Expected<Ids> checkLength(const ServedModel &model, Expected<Ids> prompt) {
  if (!prompt || roomAfter(model, *prompt) > 0)
    return prompt;
  return refuse(refusalFor(MLC_TOO_LONG,
                           formatv("it has {0} tokens, which leaves no room in a context of {1}",
                                   prompt->size(), model.contextLength)));
}

Expected<Reply> generate(Context &context, ServedModel &model, MlcPromptKind kind,
                         ArrayRef<Ids> prompts, const SamplingFields &sampling, int64_t maxTokens) {
  auto job = std::make_shared<GenerationJob>();
  job->kind = kind;
  job->streams = sampling.streams;
  for (const Ids &prompt : prompts)
    for (int64_t number = 0; number < sampling.choicesPerPrompt; ++number) {
      int64_t room = roomAfter(model, prompt);
      if (Error error = sampling.create(std::min(maxTokens, room), number)
                            .moveInto(job->choices.emplace_back(prompt).sampling))
        return error;
    }
  job = context.engine.submit(*model.generation, job);
  return replyTo(
      {&model, job, sampling.choicesPerPrompt, sampling.streamsUsage, context.request.hasLeft});
}

struct Prompt {
  std::string path;
  // It is given as one of these.
  std::optional<StringRef> text;
  Ids ids;
};

// A text or a list of ids, or a list of either.
std::vector<Prompt> readPrompts(const Field &field, int64_t most, int64_t maxIds) {
  const json::Array *list = field ? field.get()->getAsArray() : nullptr;
  bool isIds = list && !list->empty() && list->front().kind() == json::Value::Number;
  std::vector<Prompt> prompts;
  for (const Field &given : isIds ? std::vector{field} : field.listOrOne(1, most)) {
    Prompt &prompt = prompts.emplace_back(given.getPath());
    if (!given.is(json::Value::Array))
      prompt.text = given.text();
    else
      for (const Field &id : given.list(1, maxIds))
        prompt.ids.push_back(id.integer(0).value_or(0));
  }
  return prompts;
}

Expected<Ids> tokenize(const Context &context, const ServedModel &model, const Prompt &prompt) {
  if (!prompt.text)
    return prompt.ids;
  if (Error error = context.checkTextSize(prompt.text->size()))
    return error;
  MlcText text = textOf(*prompt.text);
  return takeIds(
      [&](DLTensor **out) { return mlcTokenizerEncode(model.tokenizer.get(), &text, 1, -1, out); });
}

struct Message {
  StringRef role;
  std::string content;
};

Message readMessage(const Field &field) {
  StringRef role =
      field["role"].required().oneOf({"system", "developer", "user", "assistant"}).value_or("");
  Message message{role == "developer" ? "system" : role};
  Field content = field["content"].required();
  if (!content.is(json::Value::Array))
    message.content = content.text().value_or("");
  else
    for (const Field &part : content.list(1, maxMessagesPerRequest)) {
      part["type"].required().oneOf({"text"});
      message.content += message.content.empty() ? "" : "\n";
      message.content += part["text"].required().text().value_or("");
    }
  // A client may send a reply back as it came.
  for (StringRef list : {"tool_calls", "annotations"})
    field[list].allowOnly({json::Value(json::Array())});
  return message;
}

Expected<Ids> tokenize(const Context &context, const ServedModel &model,
                       ArrayRef<Message> messages) {
  std::vector<MlcMessage> views;
  size_t bytes = 0;
  for (const Message &message : messages) {
    views.push_back({textOf(message.role), textOf(message.content)});
    bytes += message.content.size();
  }
  if (Error error = context.checkTextSize(bytes))
    return error;
  return takeIds([&](DLTensor **out) {
    return mlcTokenizerEncodeChat(model.tokenizer.get(), views.data(), std::ssize(views), out);
  });
}

void refuseWhatChatLacks(const Field &root) {
  root["logprobs"].allowOnly({false});
  root["top_logprobs"].allowOnly({0});
  root["store"].allowOnly({false});
  root["modalities"].allowOnly({json::Value(json::Array{"text"})});
  root["response_format"]["type"].oneOf({"text"});
  root["tools"].allowOnly({json::Value(json::Array())});
  root["tool_choice"].allowOnly({"none", "auto"});
  root.ignore({"metadata", "parallel_tool_calls", "prediction", "prompt_cache_key",
               "prompt_cache_options", "prompt_cache_retention", "safety_identifier",
               "service_tier"});
}

} // namespace

Expected<Reply> complete(Context &context) {
  constexpr int64_t usualMaxTokens = 16;
  Document document(context.request.body);
  Field root = document.root();
  StringRef name = root["model"].required().text().value_or("");
  SamplingFields sampling(root);
  std::vector<Prompt> prompts =
      readPrompts(root["prompt"].required(), maxChoicesPerRequest / sampling.choicesPerPrompt,
                  context.settings.maxContext);
  int64_t maxTokens = root["max_tokens"].integer(1).value_or(usualMaxTokens);
  root["best_of"].allowOnly({sampling.choicesPerPrompt});
  root["echo"].allowOnly({false});
  root["suffix"].allowOnly({""});
  if (Error error = document.finish())
    return error;
  Expected<ServedModel &> model = context.queueFor(
      name, "generate", [](const ServedModel &served) { return served.generation != nullptr; });
  if (!model)
    return model.takeError();
  std::vector<Ids> ids;
  for (const Prompt &prompt : prompts)
    if (Error error =
            checkLength(*model, tokenize(context, *model, prompt)).moveInto(ids.emplace_back()))
      return blame(prompt.path, std::move(error));
  return generate(context, *model, MLC_PROMPT_TEXT, ids, sampling, maxTokens);
}

Expected<Reply> completeChat(Context &context) {
  Document document(context.request.body);
  Field root = document.root();
  StringRef name = root["model"].required().text().value_or("");
  SamplingFields sampling(root);
  std::vector<Message> messages;
  for (const Field &message : root["messages"].required().list(1, maxMessagesPerRequest))
    messages.push_back(readMessage(message));
  int64_t maxTokens = std::min(root["max_completion_tokens"].integer(1).value_or(INT64_MAX),
                               root["max_tokens"].integer(1).value_or(INT64_MAX));
  refuseWhatChatLacks(root);
  if (Error error = document.finish())
    return error;
  Expected<ServedModel &> model = context.queueFor(name, "chat", std::mem_fn(&ServedModel::chats));
  if (!model)
    return model.takeError();
  Expected<Ids> ids = checkLength(*model, tokenize(context, *model, messages));
  if (!ids)
    return blame("messages", ids.takeError());
  return generate(context, *model, MLC_PROMPT_CHAT, *ids, sampling, maxTokens);
}

} // namespace mlc::serve
