// OpenAI's embeddings, and Cohere's reranking.
#include "serve/protocols/fields.h"
#include "serve/protocols/routes.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using namespace llvm;

namespace mlc::serve {
namespace {

struct Text {
  StringRef content;
  std::string path;
};

struct Encoded {
  std::vector<std::vector<float>> rows;
  int64_t tokens = 0;
};

Expected<Owned<DLTensor>> tokenize(const Context &context, const ServedModel &model,
                                   MlcEncoderJob kind, StringRef query, StringRef text) {
  if (Error error = context.checkTextSize(query.size() + text.size()))
    return error;
  Expected<Owned<DLTensor>> tokens = take<DLTensor>([&](DLTensor **out) {
    return mlcEncoderTokenize(model.encoding->getEncoder(), kind, textOf(query), textOf(text), out);
  });
  if (tokens && (*tokens)->shape[1] > context.settings.maxContext)
    return refuse(refusalFor(MLC_TOO_LONG,
                             formatv("the text has {0} tokens, but the server takes at most {1}",
                                     (*tokens)->shape[1], context.settings.maxContext)
                                 .str()));
  return tokens;
}

Expected<Encoded> encode(Context &context, ServedModel &model, MlcEncoderJob kind, StringRef query,
                         ArrayRef<Text> texts) {
  if (std::ssize(query) * std::ssize(texts) > context.settings.maxBodyBytes)
    return refuse(Status::TooLarge,
                  formatv("the query, once for each document, has more than {0} bytes",
                          context.settings.maxBodyBytes));
  auto job = std::make_shared<EncodingJob>();
  job->kind = kind;
  Encoded encoded;
  for (const Text &text : texts) {
    if (!job->texts.empty() && context.request.hasLeft())
      return clientLeft();
    if (Error error =
            tokenize(context, model, kind, query, text.content).moveInto(job->texts.emplace_back()))
      return blame(text.path, std::move(error));
    encoded.tokens += job->texts.back()->shape[1];
    if (encoded.tokens > maxTokensPerRequest)
      return refuse(Status::TooLarge,
                    formatv("the texts have more than {0} tokens in all", maxTokensPerRequest));
  }
  if (Error error = context.engine.submit(*model.encoding, job)->wait(context.request.hasLeft))
    return error;
  model.promptTokens += encoded.tokens;
  encoded.rows = std::move(job->rows);
  return encoded;
}

void writeVector(json::OStream &out, ArrayRef<float> vector, bool inBase64) {
  // Neither needs the escaping or the 17 digits that OStream would give it.
  out.rawValue([&](raw_ostream &raw) {
    if (inBase64) {
      StringRef bytes(reinterpret_cast<const char *>(vector.data()), vector.size() * sizeof(float));
      raw << '"' << encodeBase64(bytes) << '"';
      return;
    }
    raw << '[';
    interleave(vector, raw, [&](float value) { raw << io::formatFloat(value, io::f32Type); }, ",");
    raw << ']';
  });
}

} // namespace

Expected<Reply> embed(Context &context) {
  Document document(context.request.body);
  Field root = document.root();
  StringRef name = root["model"].required().text().value_or("");
  std::vector<Text> texts;
  for (const Field &input : root["input"].required().listOrOne(1, maxTextsPerRequest)) {
    // Clients that send ids take them from the tokenizer of OpenAI's own models.
    if (input.is(json::Value::Number) || input.is(json::Value::Array))
      input.refuse("must be a text, since token ids may be another tokenizer's");
    texts.push_back({input.text().value_or(""), input.getPath()});
  }
  bool inBase64 = root["encoding_format"].oneOf({"float", "base64"}) == "base64";
  std::optional<int64_t> dimensions = root["dimensions"].integer(1);
  root.ignore({"user"});
  if (Error error = document.finish())
    return error;
  Expected<ServedModel &> model =
      context.queueFor(name, "embed", std::mem_fn(&ServedModel::embeds));
  if (!model)
    return model.takeError();
  if (dimensions && dimensions != model->dimensions)
    return refuse(
        {.message = formatv("dimensions is not supported, except as {0}", model->dimensions),
         .field = "dimensions"});

  Expected<Encoded> encoded = encode(context, *model, MLC_JOB_EMBED, "", texts);
  if (!encoded)
    return encoded.takeError();
  Reply reply;
  raw_string_ostream text(reply.body);
  json::OStream out(text);
  out.object([&] {
    out.attribute("object", "list");
    out.attribute("model", model->name);
    out.attribute("usage", json::Object{{"prompt_tokens", encoded->tokens},
                                        {"total_tokens", encoded->tokens}});
    out.attributeArray("data", [&] {
      for (size_t index : seq(texts.size()))
        out.object([&] {
          out.attribute("object", "embedding");
          out.attribute("index", index);
          out.attributeBegin("embedding");
          writeVector(out, encoded->rows[index], inBase64);
          out.attributeEnd();
        });
    });
  });
  return reply;
}

Expected<Reply> rerank(Context &context) {
  auto reranks = std::mem_fn(&ServedModel::reranks);
  Document document(context.request.body);
  Field root = document.root();
  StringRef name = root["model"].text().value_or(context.findOnlyName(reranks));
  if (name.empty())
    root["model"].required();
  StringRef query = root["query"].required().text().value_or("");
  std::vector<Text> texts;
  for (const Field &item : root["documents"].required().list(1, maxTextsPerRequest)) {
    Field text = item.is(json::Value::Object) ? item["text"].required() : item;
    texts.push_back({text.text().value_or(""), text.getPath()});
  }
  int64_t top = root["top_n"].integer(1).value_or(INT64_MAX);
  bool returnsDocuments = root["return_documents"].flag().value_or(false);
  root["rank_fields"].allowOnly({json::Value(json::Array{"text"})});
  if (Error error = document.finish())
    return error;
  Expected<ServedModel &> model = context.queueFor(name, "rerank", reranks);
  if (!model)
    return model.takeError();

  Expected<Encoded> encoded = encode(context, *model, MLC_JOB_RERANK, query, texts);
  if (!encoded)
    return encoded.takeError();
  auto order = to_vector(seq(texts.size()));
  auto logitOf = [&](size_t index) { return double{encoded->rows[index].front()}; };
  sort(order,
       [&](size_t a, size_t b) { return std::pair(logitOf(b), a) < std::pair(logitOf(a), b); });
  json::Array results;
  for (size_t index : ArrayRef(order).take_front(top)) {
    json::Object result{{"index", index}, {"relevance_score", 1 / (1 + std::exp(-logitOf(index)))}};
    if (returnsDocuments)
      result["document"] = json::Object{{"text", texts[index].content}};
    results.push_back(std::move(result));
  }
  return replyWith(json::Object{
      {"id", createId("")},
      {"results", std::move(results)},
      {"meta", json::Object{{"tokens", json::Object{{"input_tokens", encoded->tokens}}}}}});
}

} // namespace mlc::serve
