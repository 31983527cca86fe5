// Mutated requests, straight into the service. Each must get an answer or a refusal in JSON.
#include "io/json.h"
#include "serve/service.h"
#include "tests/io/support.h"

#include <filesystem>

using namespace mlc::serve;
using namespace mlc::testing;
namespace json = llvm::json;

namespace {

std::string makeChatModel() {
  std::string folder = scratchPath("gpt2");
  std::filesystem::create_directory(folder);
  for (std::string name : {"/model.onnx", "/config.json", "/tokenizer.json"})
    scratchFile("gpt2" + name, contentsOf("tests/tasks/data/gpt2" + name));
  scratchFile("gpt2/chat_template.jinja", "{% for m in messages %}{{ m.content }}{% endfor %}");
  return folder;
}

Service &theService() {
  static Service service = [] {
    Settings settings;
    std::vector<std::unique_ptr<ServedModel>> models;
    for (const auto &[name, path] : {std::pair<std::string, std::string>("chat", makeChatModel()),
                                     {"bert", "tests/tasks/data/bert"},
                                     {"rank", "tests/tasks/data/classifier"},
                                     {"whisper", "tests/tasks/data/whisper"},
                                     {"types", "tests/serve/types.mlir"}})
      models.push_back(valueOf(ServedModel::load(name, path, nullptr, settings)));
    return Service(settings, std::move(models));
  }();
  return service;
}

Status answer(Request request) {
  INFO(request.path << " " << request.body);
  request.method = "POST";
  Reply reply = theService().answer(request, [] { return llvm::Error::success(); });
  if (reply.stream)
    return reply.stream([](llvm::StringRef) { return true; });
  REQUIRE(reply.status < Status::Bug);
  if (reply.contentType == "application/json")
    REQUIRE(errorOf(json::parse(reply.body)).empty());
  return reply.status;
}

void listValues(json::Value &value, std::vector<json::Value *> &all) {
  all.push_back(&value);
  if (json::Array *array = value.getAsArray())
    for (json::Value &item : *array)
      listValues(item, all);
  if (json::Object *object = value.getAsObject())
    for (auto &[key, member] : *object)
      listValues(member, all);
}

// Most changes of bytes only break the syntax. This puts an odd value, or another of the document's
// own, in some value's place.
std::string transplant(const std::string &text, unsigned seed) {
  static const json::Array odd = *valueOf(json::parse(R"([null, true, -1, 0, 1.5, 129, 1e19, -1e300,
      9223372036854775807, 18446744073709551615, -9223372036854775808, "", "\u0000", "NaN", [], [[]],
      [null], [0, 4294967296], {}, {"": {}}])"))
                                      .getAsArray();
  std::mt19937 random(seed);
  json::Value root = valueOf(json::parse(text));
  for (unsigned change = 0; change <= seed % 3; ++change) {
    std::vector<json::Value *> all;
    listValues(root, all);
    json::Value graft = random() % 3 ? odd[random() % odd.size()] : *all[random() % all.size()];
    *all[random() % all.size()] = std::move(graft);
  }
  return toText(root);
}

} // namespace

TEST_CASE("mutated JSON requests") {
  auto [path, body] = GENERATE(table<std::string, std::string>({
      {"/v1/embeddings",
       R"({"model": "bert", "input": ["a", "\ud83d\ude00"], "encoding_format": "float", "dimensions": 8})"},
      {"/v1/rerank", R"({"query": "a", "documents": ["b", {"text": "c"}], "top_n": 1,
                         "return_documents": true, "rank_fields": ["text"]})"},
      {"/v1/completions", R"({"model": "chat", "prompt": [[4, 5], "a"], "max_tokens": 2, "n": 2,
         "best_of": 2, "seed": 1, "stop": ["b"], "logit_bias": {"7": 1.5}, "top_p": 0.5, "top_k": 3,
         "temperature": 1, "repetition_penalty": 2, "presence_penalty": 1, "frequency_penalty": 1})"},
      {"/v1/chat/completions", R"({"model": "chat", "max_completion_tokens": 2, "stream": true,
         "stream_options": {"include_usage": true}, "response_format": {"type": "text"},
         "messages": [{"role": "user", "content": [{"type": "text", "text": "a"}]},
                      {"role": "assistant", "content": "b", "tool_calls": []}]})"},
      {"/v2/models/types/infer", R"({"id": "a", "parameters": {"binary_data_output": false},
         "outputs": [{"name": "result0", "parameters": {"binary_data": false}}],
         "inputs": [{"name": "real", "datatype": "FP32", "shape": [1, 2], "data": [[1.5, "NaN"]]},
                    {"name": "half", "datatype": "FP16", "shape": [0], "data": []},
                    {"name": "whole", "datatype": "INT64", "shape": [2], "data": [1, -2]},
                    {"name": "flags", "datatype": "BOOL", "shape": [1], "data": [true]}]})"},
  }));
  REQUIRE(answer({.path = path, .body = body}) == Status::Ok);
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    answer({.path = path, .body = mutate(body, seed)});
    answer({.path = path, .body = transplant(body, seed)});
    answer({.path = mutate(path, seed), .body = body});
  }
}

TEST_CASE("mutated binary tensors") {
  std::string head = R"({"parameters": {"binary_data_output": true}, "inputs": [
      {"name": "real", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}},
      {"name": "half", "datatype": "FP16", "shape": [1], "parameters": {"binary_data_size": 2}},
      {"name": "whole", "datatype": "INT64", "shape": [0], "parameters": {"binary_data_size": 0}},
      {"name": "flags", "datatype": "BOOL", "shape": [3], "parameters": {"binary_data_size": 3}}]})";
  auto call = [](const std::string &head, const std::string &length) {
    return answer({.path = "/v2/models/types/infer",
                   .headers = {{"inference-header-content-length", length}},
                   .body = head + std::string(13, '\x7F')});
  };
  REQUIRE(call(head, std::to_string(head.size())) == Status::Ok);
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    for (const std::string &changed : {mutate(head, seed), transplant(head, seed)})
      call(changed, std::to_string(changed.size()));
    call(head, mutate(std::to_string(head.size()), seed));
  }
}

TEST_CASE("mutated forms") {
  // Little but the header, so that most changes hit that.
  std::string sound = contentsOf("tests/tasks/data/whisper/short.wav").substr(0, 100);
  Request request{.path = "/v1/audio/transcriptions",
                  .form = {{"file", sound},
                           {"model", "whisper"},
                           {"language", "de"},
                           {"temperature", "0"},
                           {"response_format", "verbose_json"},
                           {"timestamp_granularities[]", "segment"}}};
  REQUIRE(answer(request) == Status::Ok);
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    Request changed = request;
    FormPart &part = changed.form[seed % 2 ? 0 : seed / 2 % changed.form.size()];
    std::string &text = seed % 5 ? part.content : part.name;
    text = mutate(text, seed);
    if (seed % 7 == 0)
      changed.form.push_back(request.form[seed % request.form.size()]);
    answer(changed);
  }
}
