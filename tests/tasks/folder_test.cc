#include "tasks/encoding/batches.h"
#include "tasks/media/preprocessor.h"
#include "tasks/media/sound.h"
#include "tasks/speech/log_mel.h"
#include "tasks/speech/timestamps.h"
#include "tests/tasks/support.h"

#include <filesystem>

using namespace mlc;
using namespace mlc::tasks;
using namespace mlc::testing;

TEST_CASE("a folder's configuration is read as transformers reads it") {
  std::filesystem::create_directory(scratchPath("config"));
  scratchFile("config/config.json",
              R"({"limit": [0, Infinity, -Infinity, NaN], "name": "NaN", "eos_token_id": 2,
      "text_config": {"max_position_embeddings": 77, "eos_token_id": 1, "pad_token_id": 5}})");
  ModelConfig config = valueOf(Folder(scratchPath("config")).readConfig());
  CHECK(config.contextLength == 77);
  CHECK(config.paddingToken == 5);
  CHECK(config.endTokens == Ids{2});
  CHECK(io::Fields(config.generation).text("name").str() == "NaN");
  CHECK(io::Fields(config.generation).list("limit")[2].getAsNumber() == -INFINITY);
  scratchFile("config/genai_config.json",
              R"({"model": {"eos_token_id": [2, 7], "decoder": {"filename": "m.so"}}})");
  CHECK(valueOf(Folder(scratchPath("config")).readConfig()).endTokens == Ids{2, 7});
  CHECK_THAT(errorOf(Folder(scratchPath("config")).findModel()),
             ContainsSubstring("no .onnx file"));
  scratchFile("config/generation_config.json", R"({"eos_token_id": [3, 4]})");
  CHECK(valueOf(Folder(scratchPath("config")).readConfig()).endTokens == Ids{3, 4});
}

TEST_CASE("the files beside a model come before those above it") {
  std::filesystem::create_directories(scratchPath("nested/onnx"));
  scratchFile("nested/onnx/model.onnx", "");
  scratchFile("nested/onnx/config.json",
              R"({"n_positions": 9, "relative_attention_num_buckets": 4})");
  scratchFile("nested/config.json", R"({"n_positions": 5})");
  scratchFile("nested/generation_config.json", R"({"eos_token_id": 3})");
  ModelConfig config = valueOf(Folder(scratchPath("nested")).readConfig());
  CHECK(config.contextLength == unlimited);
  CHECK(config.endTokens == Ids{3});
}

TEST_CASE("a model's parts are found by their names") {
  std::vector<std::string> names;
  for (std::string part :
       {"encoder_model", "decoder_model", "decoder_with_past_model", "decoder_model_merged"})
    llvm::append_values(names, "onnx/" + part + ".onnx", "onnx/" + part + "_q4.onnx");
  auto choose = [&](llvm::StringRef wanted) {
    ModelFiles files = valueOf(chooseModelFiles(names, wanted));
    return files.encoder + " " + files.first + " " + files.main;
  };
  CHECK(choose("") == "onnx/encoder_model.onnx  onnx/decoder_model_merged.onnx");
  CHECK(choose("onnx/encoder_model_q4.onnx") ==
        "onnx/encoder_model_q4.onnx  onnx/decoder_model_merged_q4.onnx");
  CHECK(choose("onnx/decoder_model.onnx") ==
        "onnx/encoder_model.onnx onnx/decoder_model.onnx onnx/decoder_with_past_model.onnx");
  CHECK(errorOf(chooseModelFiles({"b.onnx", "a.onnx"}, "")) ==
        "has no model.onnx, so name one of its files: a.onnx, b.onnx");
}

TEST_CASE("pictures are prepared as by transformers' processors") {
  llvm::json::Value cases = valueOf(io::readJsonFile(data + "pictures/answers.json"));
  for (io::Fields expected : *cases.getAsArray()) {
    INFO(llvm::formatv("{0}", expected["config"]).str());
    io::Tensor values = valueOf(valueOf(PicturePreprocessor::create(expected["config"]))
                                    .apply(contentsOf(data + "pictures/noise.png")));
    CHECK(distanceOf(values.elements<float>(), expected.list("values")) < 1e-4);
  }
  CHECK_THAT(errorOf(PicturePreprocessor::create(
                 valueOf(io::parseJson(R"({"image_processor_type": "Odd"})")))),
             ContainsSubstring("'Odd' is not supported"));
}

TEST_CASE("the spectrogram is that of transformers") {
  SpectrogramSizes sizes = valueOf(
      SpectrogramSizes::read(valueOf(io::readJsonFile(data + "whisper/preprocessor_config.json"))));
  std::vector<float> bands =
      valueOf(valueOf(LogMel::compile(sizes, nullptr, 1))
                  .compute(valueOf(readRecording(data + "whisper/short.wav", 0))));
  CHECK(distanceOf(bands, io::Fields(valueOf(io::readJsonFile(data + "whisper/answers.json")))
                              .list("bands")) < 1e-3);
}

TEST_CASE("a segment that a window cuts off is left to the next") {
  Timestamps timestamps{.zero = 100};
  auto split = [&](const Ids &ids) {
    int64_t frames = 80;
    Ids times;
    for (const TimedTokens &segment : timestamps.split(ids, frames))
      llvm::append_values(times, segment.start, segment.end);
    times.push_back(frames);
    return times;
  };
  CHECK(split({101, 7, 110, 112, 8, 130}) == Ids{2, 20, 24, 60, 80});
  CHECK(split({101, 7, 110, 112, 8}) == Ids{2, 20, 20});
  CHECK(split({101, 7, 110, 110}) == Ids{2, 20, 20});
  CHECK(split({100, 7}) == Ids{0, 80, 80});
}

TEST_CASE("a call holds texts of about one length, and a batch so many tokens") {
  using Batches = std::vector<Batch>;
  Ids lengths = {10, 400, 11, 400, 10, 40};
  CHECK(planBatches(lengths, {.maxRows = 9, .mayPad = true}) ==
        Batches{{{1}}, {{3}, {5}, {2, 0, 4}}});
  CHECK(planBatches(lengths, {.maxRows = 2, .mayPad = true}) ==
        Batches{{{1}}, {{3}, {5}, {2, 0}, {4}}});
  CHECK(planBatches(lengths, {.maxRows = 9, .mayPad = false}) ==
        Batches{{{1}}, {{3}, {5}, {2}, {0, 4}}});
  CHECK(planBatches(Ids(maxCallsPerBatch + 1, 1), {.maxRows = 1}).size() == 2);
}
