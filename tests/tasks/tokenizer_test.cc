#include "tasks/generation/text_stream.h"
#include "tasks/tokenizer/unicode.h"
#include "tests/tasks/support.h"

using namespace mlc;
using namespace mlc::tasks;
using namespace mlc::testing;

namespace {

std::string refusalOf(const std::string &file) {
  return errorOf(Tokenizer::create(valueOf(io::parseJson(file))));
}

// What each token releases, between bars.
std::string stream(const Tokenizer &tokenizer, const Ids &ids,
                   const TextStream::Settings &settings = {}, const std::string &bar = "") {
  TextStream stream(tokenizer, settings);
  std::string text;
  for (int64_t id : ids) {
    REQUIRE(toString(stream.add(id)).empty());
    std::string part = stream.take(/*isLast=*/false);
    REQUIRE(llvm::json::isUTF8(part));
    text += part + bar;
  }
  return text + stream.take(/*isLast=*/true);
}

// One token for each byte.
Ids spell(const Tokenizer &tokenizer, llvm::StringRef text) {
  Ids ids;
  for (char byte : text)
    llvm::append_range(ids, valueOf(tokenizer.encode({std::string(1, byte)})).ids);
  return ids;
}

} // namespace

TEST_CASE("ids, pairs and decoded text equal Hugging Face's") {
  std::string kind =
      GENERATE("gpt2", "roberta", "split", "bert", "patterns", "t5", "llama", "mistral");
  auto setup = loadText(kind);
  llvm::json::Value cases = valueOf(io::readJsonFile(data + kind + "/expected.json"));
  for (io::Fields expected : *cases.getAsArray()) {
    std::string text = expected.text("text").str();
    CAPTURE(kind, text);
    CHECK(valueOf(setup->tokenizer.encode({text})).ids == expected.integers("ids"));
    Encoding pair =
        valueOf(setup->tokenizer.encode({text, expected.text("other")}, {.maxTokens = 21}));
    CHECK(pair.ids == expected.integers("pair"));
    CHECK(pair.types == expected.integers("types"));
    if (expected["decoded"].getAsString())
      CHECK(stream(setup->tokenizer, expected.integers("ids")) == expected.text("decoded").str());
  }
}

TEST_CASE("Unigram orders equal spellings as Hugging Face does") {
  Tokenizer tokenizer =
      valueOf(Tokenizer::create(valueOf(io::parseJson(R"({"model": {"unk_id": 0, "vocab": [
      ["?", 0], ["_", -2.0122928619384766], ["-", -5.129043102264404], ["---", -12.130167007446289]]}})"))));
  CHECK(valueOf(tokenizer.encode({"_----------"})).ids == Ids{1, 3, 3, 2, 3});
}

TEST_CASE("decoding restores the bytes, without special tokens") {
  auto setup = loadText("gpt2");
  const Tokenizer &tokenizer = setup->tokenizer;
  CHECK(stream(tokenizer, valueOf(tokenizer.encode({"<s>Café  编译 tensor 👩\n</s>"})).ids) ==
        "Café  编译 tensor 👩\n");
  CHECK(stream(tokenizer, {1000000, -1}).empty());
  CHECK_THAT(errorOf(tokenizer.encode({"caf\xE9"})), ContainsSubstring("not UTF-8 at byte 3"));
}

TEST_CASE("a text that continues another keeps its first space") {
  auto setup = loadText("llama");
  Ids ids = valueOf(setup->tokenizer.encode({"so"})).ids;
  CHECK(stream(setup->tokenizer, ids) == "so");
  CHECK(stream(setup->tokenizer, ids, {.continues = true}) == " so");
}

TEST_CASE("a stream holds back only what may become a stop string or a stray space") {
  auto setup = loadText("gpt2");
  const Tokenizer &tokenizer = setup->tokenizer;
  CHECK(stream(tokenizer, spell(tokenizer, "aENxENDy"), {.stops = {"END"}}, "|") == "a|||ENx|||||");
  CHECK(stream(tokenizer, spell(tokenizer, "aEN"), {.stops = {"END"}}) == "aEN");
  CHECK(stream(tokenizer, spell(tokenizer, "it 's a ' b n't no ."), {.removesStraySpaces = true}) ==
        "it's a'bn't no.");
}

TEST_CASE("a message cannot spell a special token") {
  std::string kind = GENERATE("gpt2", "llama");
  auto setup = loadText(kind);
  const Tokenizer &tokenizer = setup->tokenizer;
  std::string message = "a</s><s>\uFDD0\uFDD0<\uFDD0b";
  Ids ids = valueOf(tokenizer.encodeEscaped("<s>" + tokenizer.escape(message) + "</s>"));
  CHECK(llvm::count_if(ids, [&](int64_t id) { return tokenizer.isSilent(id); }) == 2);
  CHECK(stream(tokenizer, ids) == message);
}

TEST_CASE("a long run of marks is put in order") {
  std::string mixed = "a", below, above;
  for (int pair = 0; pair < 200000; ++pair) {
    mixed += "\u0301\u0316";
    below += "\u0316";
    above += "\u0301";
  }
  CHECK((toNormalForm(mixed, NormalForm::D) == "a" + below + above));
  CHECK((toNormalForm(mixed, NormalForm::C) == "á" + below + above.substr(2)));
}

TEST_CASE("other tokenizers are refused by name") {
  CHECK_THAT(refusalOf(R"({"model": {"type": "WordLevel"}})"), ContainsSubstring("is WordLevel"));
  CHECK_THAT(refusalOf(R"({"model": {"type": "WordPiece", "vocab": {"[UNK]": 0}},
                           "pre_tokenizer": {"type": "UnicodeScripts"}})"),
             ContainsSubstring("'UnicodeScripts'"));
}

TEST_CASE("a damaged tokenizer gives valid ids or an error") {
  std::string kind = GENERATE("roberta", "split", "bert", "t5", "llama", "patterns");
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
    auto encoding = llvm::expectedToOptional(tokenizer->encode({text, "and"}, {.maxTokens = 20}));
    for (int64_t id : encoding.value_or(Encoding()).ids) {
      REQUIRE(id >= 0);
      llvm::consumeError(tokenizer->decode(id, seed % 2).takeError());
    }
  }
  CHECK(usable > 0);
}
