// mlc_tasks.h, through the shared library.
#include "tasks/handles.h"

#include <catch2/catch_test_macros.hpp>

#include <cstring>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

using mlc::Owned;

namespace {

using Ids = std::vector<int64_t>;

Ids generate(MlcSequence *sequence, const Ids &prompt, int64_t *tokensRead = nullptr) {
  Ids tokens;
  const MlcStep *step = nullptr;
  mlcSequenceStart(sequence, prompt.data(), std::ssize(prompt), MLC_PROMPT_TEXT, nullptr);
  while (tokens.size() < 4 && mlcSequenceStep(sequence, &step) == MLC_OK) {
    if (tokensRead && tokens.empty())
      *tokensRead = step->tokensRead;
    tokens.push_back(step->token);
  }
  return tokens;
}

Owned<MlcSequence> createSequence(const MlcGenerator *generator) {
  MlcSequence *sequence = nullptr;
  REQUIRE(mlcSequenceCreate(generator, &sequence) == MLC_OK);
  return Owned<MlcSequence>(sequence);
}

} // namespace

TEST_CASE("a sequence reads only what is new, and others may run beside it") {
  MlcGenerator *generator = nullptr;
  MlcOptions *options = nullptr;
  REQUIRE(mlcOptionsCreate(&options) == MLC_OK);
  REQUIRE(mlcOptionsSetThreads(options, 2) == MLC_OK);
  REQUIRE(mlcGeneratorLoad("tests/tasks/data/gpt2", nullptr, options, &generator) == MLC_OK);
  mlcOptionsFree(options);
  Owned<MlcSequence> used = createSequence(generator), fresh = createSequence(generator);
  mlcGeneratorFree(generator);
  const MlcStep *step = nullptr;
  CHECK(mlcSequenceStep(used.get(), &step) == MLC_INVALID_ARGUMENT);

  Ids expected, prompt = {315, 294, 330, 20, 21};
  std::thread other([&] { expected = generate(fresh.get(), prompt); });
  CHECK(generate(used.get(), {315, 294, 330, 326, 273}) == Ids{312, 96, 94, 260});
  other.join();
  int64_t read = 0;
  CHECK(generate(used.get(), prompt, &read) == expected);
  CHECK(read == 2);
  CHECK(generate(used.get(), prompt, &read) == expected);
  CHECK(read == 1);

  Ids tooLong(25, 1);
  CHECK(mlcSequenceStart(used.get(), tooLong.data(), 25, MLC_PROMPT_TEXT, nullptr) == MLC_TOO_LONG);
}

TEST_CASE("sequences step together, a part of a prompt at a time, and fail alone") {
  MlcGenerator *generator = nullptr;
  REQUIRE(mlcGeneratorLoad("tests/tasks/data/gpt2", nullptr, nullptr, &generator) == MLC_OK);
  Owned<MlcSequence> good = createSequence(generator), cancelled = createSequence(generator);
  mlcGeneratorFree(generator);
  Ids prompt = {315, 294, 330, 326, 273};
  MlcSequence *both[] = {cancelled.get(), good.get()};
  for (MlcSequence *sequence : both)
    REQUIRE(mlcSequenceStart(sequence, prompt.data(), 5, MLC_PROMPT_TEXT, nullptr) == MLC_OK);
  const MlcStep *steps[2];
  MlcStatus statuses[2];
  REQUIRE(mlcSequenceStepBatch(both, 2, 3, steps, statuses) == MLC_OK);
  CHECK((!steps[0] && !steps[1]));

  mlcSequenceSetCancelled(cancelled.get(), true);
  CHECK(mlcSequenceStepBatch(both, 2, 3, steps, statuses) == MLC_CANCELLED);
  CHECK(std::string(mlcSequenceError(cancelled.get())).find("cancel") != std::string::npos);
  REQUIRE(statuses[1] == MLC_OK);
  CHECK(Ids{steps[1]->token, steps[1]->tokensRead} == Ids{312, 5});

  mlcSequenceSetCancelled(cancelled.get(), false);
  REQUIRE(mlcSequenceCopyCache(cancelled.get(), good.get()) == MLC_OK);
  const int64_t *cached = nullptr;
  REQUIRE(mlcSequenceCachedTokens(cancelled.get(), &cached) == 5);
  CHECK(Ids(cached, cached + 5) == prompt);
  int64_t read = 0;
  CHECK(generate(cancelled.get(), prompt, &read) == Ids{312, 96, 94, 260});
  CHECK(read == 1);

  both[0] = both[1];
  CHECK(mlcSequenceStepBatch(both, 2, 3, steps, statuses) == MLC_INVALID_ARGUMENT);
  CHECK(statuses[1] == MLC_INVALID_ARGUMENT);
}

TEST_CASE("sound is decoded from bytes as from a file, up to a limit") {
  const char *path = "tests/tasks/data/whisper/short.wav";
  std::string bytes(std::istreambuf_iterator(std::ifstream(path).rdbuf()), {});
  DLTensor *read = nullptr, *decoded = nullptr;
  REQUIRE(mlcSoundRead(path, 8000, &read) == MLC_OK);
  Owned<DLTensor> first(read);
  int64_t count = read->shape[0];
  CHECK(mlcSoundDecode(bytes.data(), bytes.size(), 8000, count / 2, &decoded) == MLC_TOO_LONG);
  REQUIRE(mlcSoundDecode(bytes.data(), bytes.size(), 8000, count, &decoded) == MLC_OK);
  Owned<DLTensor> second(decoded);
  REQUIRE(decoded->shape[0] == count);
  CHECK(std::memcmp(read->data, decoded->data, count * sizeof(float)) == 0);
}

TEST_CASE("an encoder names the text at fault, and can be stopped") {
  MlcEncoder *encoder = nullptr;
  REQUIRE(mlcEncoderLoad("tests/tasks/data/bert", nullptr, &encoder) == MLC_OK);
  Owned<MlcEncoder> owner(encoder);
  std::string dots(99, '.');
  MlcText texts[] = {{nullptr, 0}, {dots.data(), dots.size()}};
  DLTensor *vectors = nullptr;
  CHECK(mlcEncoderEmbed(encoder, texts, 2, &vectors) == MLC_TOO_LONG);
  CHECK(mlcTaskFailedInput() == 1);
  CHECK(vectors == nullptr);

  mlcEncoderSetTruncation(encoder, true);
  REQUIRE(mlcEncoderEmbed(encoder, texts, 2, &vectors) == MLC_OK);
  CHECK(Ids(vectors->shape, vectors->shape + vectors->ndim) == Ids{2, 8});
  mlcTaskFree(vectors);

  mlcEncoderSetProgress(
      encoder, [](void *, const char *, int64_t, int64_t) { return false; }, nullptr);
  CHECK(mlcEncoderEmbed(encoder, texts, 2, &vectors) == MLC_CANCELLED);
}

TEST_CASE("a null argument is an error") {
  MlcTokenizer *tokenizer = nullptr;
  DLTensor *tensor = nullptr;
  CHECK(mlcTokenizerLoad(nullptr, &tokenizer) == MLC_INVALID_ARGUMENT);
  CHECK(mlcTokenizerLoad("tests/tasks/data/bert", nullptr) == MLC_INVALID_ARGUMENT);
  CHECK(mlcEncoderEmbed(nullptr, nullptr, 0, &tensor) == MLC_INVALID_ARGUMENT);
  CHECK(mlcSamplingSetTopK(nullptr, 1) == MLC_INVALID_ARGUMENT);
  CHECK(mlcTokenizerLoad("tests", &tokenizer) == MLC_INVALID_MODEL);
  CHECK(mlcTaskLastError() == std::string("there is no tokenizer.json in tests"));
}
