#include "serve/served_model.h"

#include "io/error.h"
#include "llvm/ADT/StringExtras.h"

#include <ctime>

using namespace llvm;

namespace mlc::serve {
namespace {

struct Loader {
  Error loadTranscriber() const {
    Expected<Owned<MlcTranscriber>> transcriber = take<MlcTranscriber>(
        [&](MlcTranscriber **out) { return mlcTranscriberLoad(path, options, out); });
    if (transcriber)
      model.speech = std::make_unique<SpeechLane>(std::move(*transcriber));
    return transcriber.takeError();
  }

  Error loadGenerator() const {
    Expected<Owned<MlcGenerator>> generator = take<MlcGenerator>([&](MlcGenerator **out) {
      return mlcGeneratorLoad(path, model.tokenizer.get(), options, out);
    });
    if (!generator)
      return generator.takeError();
    model.contextLength =
        std::min(settings.maxContext, mlcGeneratorContextLength(generator->get()));
    model.hasEncoder = mlcGeneratorHasEncoder(generator->get());
    return GenerationLane::create(generator->get(), settings.maxSequences)
        .moveInto(model.generation);
  }

  Error loadEncoder() const {
    Expected<Owned<MlcEncoder>> encoder =
        take<MlcEncoder>([&](MlcEncoder **out) { return mlcEncoderLoad(path, options, out); });
    if (!encoder)
      return encoder.takeError();
    auto findWidth = [&](MlcEncoderJob job) -> Expected<int64_t> {
      Expected<Owned<DLTensor>> none = take<DLTensor>(
          [&](DLTensor **out) { return mlcEncoderRun(encoder->get(), job, nullptr, 0, out); });
      if (!none)
        return none.takeError();
      return (*none)->shape[1];
    };
    // A classifier of more classes is no reranker.
    model.reranks = expectedToOptional(findWidth(MLC_JOB_RERANK)).value_or(3) <= 2;
    Error whyNot = findWidth(MLC_JOB_EMBED).moveInto(model.dimensions);
    model.embeds = !whyNot;
    if (!model.embeds && !model.reranks)
      return whyNot;
    consumeError(std::move(whyNot));
    mlcEncoderSetTruncation(encoder->get(), settings.truncates);
    const MlcModel *plain = mlcEncoderModel(encoder->get());
    model.encoding = std::make_unique<EncodingLane>(std::move(*encoder));
    return TensorLane::create(plain).moveInto(model.tensors);
  }

  // False if the model suits none of them. A failure of another kind is an error.
  Expected<bool> loadTextJob() const {
    if (Error error = take<MlcTokenizer>([&](MlcTokenizer **out) {
                        return mlcTokenizerLoad(path, out);
                      }).moveInto(model.tokenizer)) {
      model.remarks = {"it does no job with text: " + toString(std::move(error))};
      return false;
    }
    for (auto [job, load] : {std::pair("transcribe", &Loader::loadTranscriber),
                             std::pair("generate", &Loader::loadGenerator),
                             std::pair("embed or rerank", &Loader::loadEncoder)}) {
      Error error = (this->*load)();
      if (!error) {
        model.remarks.clear();
        return true;
      }
      Refusal refusal = describe(std::move(error));
      if (refusal.status != Status::BadRequest)
        return refuse(refusal);
      model.remarks.push_back(formatv("it cannot {0}: {1}", job, refusal.message));
    }
    return false;
  }

  Error loadPlain() const {
    Expected<Owned<char>> file =
        take<char>([&](char **out) { return mlcFindModelFile(path, out); });
    if (!file)
      return io::failure("{0}", join(model.remarks, "\n") + "\n" + toString(file.takeError()));
    MlcModel *loaded = nullptr;
    if (Error error = check(mlcModelLoad(file->get(), options, &loaded)))
      return error;
    return TensorLane::create(Model(loaded).get()).moveInto(model.tensors);
  }

  ServedModel &model;
  const char *path;
  const MlcOptions *options;
  const Settings &settings;
};

} // namespace

Expected<std::unique_ptr<ServedModel>> ServedModel::load(std::string name, const std::string &path,
                                                         const MlcOptions *options,
                                                         const Settings &settings) {
  auto model = std::make_unique<ServedModel>();
  model->name = std::move(name);
  model->loadedAt = std::time(nullptr);
  Loader loader{*model, path.c_str(), options, settings};
  Expected<bool> isLoaded = loader.loadTextJob();
  if (!isLoaded)
    return isLoaded.takeError();
  if (!*isLoaded)
    if (Error error = loader.loadPlain())
      return error;
  return model;
}

} // namespace mlc::serve
