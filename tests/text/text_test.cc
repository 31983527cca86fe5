#include "cli/io/json.h"
#include "cli/io/print.h"
#include "cli/text/encode.h"
#include "cli/text/model_folder.h"
#include "cli/text/sampler.h"
#include "tests/io/support.h"

#include <cmath>

using namespace mlc;
using namespace mlc::testing;
using namespace mlc::text;

namespace {

const std::string data = "tests/text/data/";

Tokenizer load(const std::string &kind) {
  return valueOf(loadTokenizerBeside(data + kind + "/model.onnx"));
}

std::string refusalOf(const std::string &file) {
  return errorOf(Tokenizer::create(valueOf(io::parseJson(file))));
}

// The share of draws that each token gets.
std::vector<double> sharesOf(Sampler sampler, const std::vector<float> &logits) {
  constexpr int draws = 20000;
  std::vector<double> shares(logits.size());
  for (int draw = 0; draw < draws; ++draw)
    shares.at(sampler.choose(logits).value()) += 1.0 / draws;
  return shares;
}

} // namespace

TEST_CASE("ids equal Hugging Face's") {
  std::string kind = GENERATE("gpt2", "roberta", "split", "bert");
  Tokenizer tokenizer = load(kind);
  llvm::json::Value cases = valueOf(io::readJsonFile(data + kind + "/expected.json"));
  for (Fields expected : *cases.getAsArray()) {
    std::string text = expected.text("text").str();
    CAPTURE(kind, text);
    std::vector<int64_t> ids;
    for (const llvm::json::Value &id : expected.list("ids"))
      ids.push_back(id.getAsInteger().value());
    CHECK(valueOf(tokenizer.encode(text)) == ids);
  }
}

TEST_CASE("decoding restores the bytes, without special tokens") {
  Tokenizer tokenizer = load("gpt2");
  std::string text;
  for (int64_t id : valueOf(tokenizer.encode("<s>Café  编译 tensor 👩\n</s>")))
    text += tokenizer.decode(id);
  CHECK(text == "Café  编译 tensor 👩\n");
  CHECK(tokenizer.decode(1000000).empty());
  CHECK_THAT(errorOf(tokenizer.encode("caf\xE9")), ContainsSubstring("not UTF-8 at byte 3"));
}

TEST_CASE("other tokenizers are refused by name") {
  CHECK_THAT(refusalOf(R"({"model": {"type": "Unigram"}})"), ContainsSubstring("is Unigram"));
  CHECK_THAT(refusalOf(R"({"model": {"type": "BPE"}, "pre_tokenizer": {"type": "Metaspace"}})"),
             ContainsSubstring("SentencePiece"));
  CHECK_THAT(refusalOf(R"({"model": {"type": "WordPiece", "vocab": {"[UNK]": 0}},
                           "normalizer": {"type": "Precompiled"}})"),
             ContainsSubstring("'Precompiled'"));
}

TEST_CASE("a damaged tokenizer gives valid ids or an error") {
  std::string kind = GENERATE("roberta", "split", "bert");
  std::string file = contentsOf(data + kind + "/tokenizer.json");
  int usable = 0;
  for (int seed = 0; seed < fuzzRounds(); ++seed) {
    CAPTURE(kind, seed);
    auto root = llvm::expectedToOptional(io::parseJson(mutate(file, seed)));
    auto tokenizer = root ? llvm::expectedToOptional(Tokenizer::create(*root)) : std::nullopt;
    if (!tokenizer)
      continue;
    ++usable;
    std::string text = mutate("The  <mask> Café's tensor<end> 编译 1024;\n", seed);
    if (auto ids = llvm::expectedToOptional(tokenizer->encode(text)))
      REQUIRE(llvm::all_of(*ids, [](int64_t id) { return id >= 0; }));
  }
  CHECK(usable > 0);
}

TEST_CASE("texts become a padded batch") {
  std::string model = data + "bert/model.onnx";
  std::vector<io::TensorSpec> inputs = {{"input_ids", io::i64Type, {-1, -1}},
                                        {"attention_mask", io::f32Type, {-1, -1}},
                                        {"token_type_ids", io::i64Type, {-1, -1}},
                                        {"other", io::f32Type, {}}};
  auto values = valueOf(encodeInputs(model, {"</s></s>", ""}, inputs));
  CHECK(values.size() == 3);
  CHECK(io::formatTensor(values["input_ids"]) == "2x4xi64=[0 1 1 3][0 3 0 0]");
  CHECK(io::formatTensor(values["attention_mask"]) == "2x4xf32=[1 1 1 1][1 1 0 0]");
  CHECK(io::formatTensor(values["token_type_ids"]) == "2x4xi64=[0 0 0 0][0 0 0 0]");

  inputs[0].shape = {1, 3};
  CHECK(io::formatTensor(valueOf(encodeInputs(model, {""}, inputs))["input_ids"]) ==
        "1x3xi64=[0 3 0]");
  CHECK(errorOf(encodeInputs(model, {"</s></s>"}, inputs)) ==
        "text 1 has 4 tokens, but the model takes at most 3");
}

TEST_CASE("sampling follows the temperature and the nucleus") {
  std::vector<float> logits = {std::log(0.1F), std::log(0.6F), -INFINITY, std::log(0.3F)};
  auto [temperature, topP, expected] = GENERATE(table<double, double, std::vector<double>>({
      {0, 1, {0, 1, 0, 0}},
      {1, 1, {0.1, 0.6, 0, 0.3}},
      {0.5, 1, {1 / 46.0, 36 / 46.0, 0, 9 / 46.0}},
      {1, 0.8, {0, 2 / 3.0, 0, 1 / 3.0}},
      {1, 0.01, {0, 1, 0, 0}},
  }));
  std::vector<double> shares = sharesOf(Sampler(temperature, topP, 7), logits);
  for (size_t id = 0; id < logits.size(); ++id)
    CHECK(std::abs(shares[id] - expected[id]) <= (expected[id] == 0 ? 0 : 0.01));
}

TEST_CASE("broken logits choose nothing") {
  Sampler sampler(0, 1, 0);
  CHECK_FALSE(sampler.choose({1, NAN, 2}));
  CHECK_FALSE(sampler.choose({-INFINITY, -INFINITY}));
  CHECK_FALSE(sampler.choose({}));
}
