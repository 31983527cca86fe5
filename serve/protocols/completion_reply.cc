#include "serve/protocols/completion_reply.h"

#include "serve/protocols/errors.h"

#include <ctime>

using namespace llvm;

namespace mlc::serve {
namespace {

class Writer : Completion {
public:
  explicit Writer(const Completion &completion)
      : Completion(completion), isChat(job->kind == MLC_PROMPT_CHAT),
        id(createId(isChat ? "chatcmpl-" : "cmpl-")) {}

  Reply writeWhole(ArrayRef<Piece> pieces) const {
    std::vector<Piece> whole(job->choices.size());
    for (const Piece &piece : pieces) {
      Piece &own = whole[piece.choice];
      own = {piece.choice, std::move(own.text) + piece.text, piece.stop};
    }
    json::Array choices;
    for (const Piece &piece : whole)
      choices.push_back(describeChoice(piece, /*isFirst=*/true));
    return replyWith(wrap(std::move(choices), countUsage()));
  }

  Status writeEvents(std::vector<Piece> pieces, Send send) const {
    auto event = [](const json::Value &value) { return "data: " + toText(value) + "\n\n"; };
    std::vector<bool> hasBegun(job->choices.size());
    while (!pieces.empty()) {
      std::string events;
      for (const Piece &piece : pieces) {
        events += event(wrap(json::Array{describeChoice(piece, !hasBegun[piece.choice])}, nullptr));
        hasBegun[piece.choice] = true;
      }
      if (!send(events))
        return Status::ClientLeft;
      if (Error error = job->next(hasLeft).moveInto(pieces)) {
        Refusal refusal = describe(std::move(error));
        send(event(wordForOpenAi(refusal)));
        return refusal.status;
      }
    }
    json::Value usage = countUsage();
    std::string last = streamsUsage ? event(wrap({}, std::move(usage))) : "";
    return send(last + "data: [DONE]\n\n") ? Status::Ok : Status::ClientLeft;
  }

private:
  static json::Value describeStop(MlcStop stop) {
    if (stop == MLC_STOP_NONE)
      return nullptr;
    return stop == MLC_STOP_END_TOKEN || stop == MLC_STOP_STRING ? "stop" : "length";
  }

  json::Value describeChoice(const Piece &piece, bool isFirst) const {
    json::Object choice{{"index", piece.choice},
                        {"logprobs", nullptr},
                        {"finish_reason", describeStop(piece.stop)}};
    if (!isChat) {
      choice["text"] = piece.text;
      return choice;
    }
    json::Object message{{"content", piece.text}};
    if (isFirst) {
      message["role"] = "assistant";
      message["refusal"] = nullptr;
    }
    choice[job->streams ? "delta" : "message"] = std::move(message);
    return choice;
  }

  json::Value wrap(json::Array choices, json::Value usage) const {
    StringRef chatKind = job->streams ? "chat.completion.chunk" : "chat.completion";
    json::Object whole{{"id", id},
                       {"object", isChat ? chatKind : "text_completion"},
                       {"created", created},
                       {"model", model->name},
                       {"choices", std::move(choices)}};
    if (!job->streams || streamsUsage)
      whole["usage"] = std::move(usage);
    return whole;
  }

  // Once the job is finished. It also adds to the model's totals.
  json::Value countUsage() const {
    int64_t prompt = 0, cached = 0, generated = 0;
    for (auto [index, choice] : enumerate(job->choices)) {
      generated += choice.generatedTokens;
      if (index % choicesPerPrompt == 0) {
        prompt += std::ssize(choice.prompt);
        cached += choice.cachedTokens;
      }
    }
    model->promptTokens += prompt;
    model->cachedTokens += cached;
    model->generatedTokens += generated;
    return json::Object{{"prompt_tokens", prompt},
                        {"completion_tokens", generated},
                        {"total_tokens", prompt + generated},
                        {"prompt_tokens_details", json::Object{{"cached_tokens", cached}}}};
  }

  bool isChat;
  std::string id;
  int64_t created = std::time(nullptr);
};

} // namespace

Expected<Reply> replyTo(const Completion &completion) {
  Writer writer(completion);
  // A stream begins only with its first piece, so that an early failure has its own status.
  Expected<std::vector<Piece>> pieces = completion.job->next(completion.hasLeft);
  if (!pieces)
    return pieces.takeError();
  if (!completion.job->streams)
    return writer.writeWhole(*pieces);
  return Reply{.contentType = "text/event-stream",
               // The second keeps nginx from holding events back.
               .headers = {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}},
               .stream = [writer, first = std::move(*pieces)](Send send) {
                 return writer.writeEvents(first, send);
               }};
}

} // namespace mlc::serve
