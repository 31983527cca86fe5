#include "tasks/speech/log_mel.h"

#include "io/error.h"
#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <numbers>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr StringLiteral program =
#include "tasks/log_mel.inc"
    ;

constexpr int64_t framesPerCall = 256;
// In powers of ten: the energy of silence, and how far below the loudest any band can be.
constexpr float silence = -10, dynamicRange = 8;
// The bands reach up to 8 kHz.
constexpr double highestMels = 45.245640471924965;

int64_t samplesPerCall(const SpectrogramSizes &sizes) {
  return (framesPerCall - 1) * sizes.hop + sizes.window;
}

std::string writeProgram(const SpectrogramSizes &sizes) {
  auto ratio = [](double a, int64_t b) {
    return "0x" + utohexstr(bit_cast<uint64_t>(a / static_cast<double>(b)));
  };
  std::pair<StringRef, std::string> values[] = {
      {"$SAMPLES", itostr(samplesPerCall(sizes))},
      {"$FRAMES", itostr(framesPerCall)},
      {"$WINDOW", itostr(sizes.window)},
      {"$HOP", itostr(sizes.hop)},
      {"$BINS", itostr(sizes.window / 2 + 1)},
      {"$BANDS", itostr(sizes.bands)},
      {"$RADIANS_A_SAMPLE", ratio(2 * std::numbers::pi, sizes.window)},
      {"$HERTZ_A_BIN", ratio(static_cast<double>(sizes.rate) / 2, sizes.window / 2)},
      {"$MELS_A_BAND", ratio(highestMels, sizes.bands + 1)}};
  std::string text(program);
  for (const auto &[name, value] : values)
    text = join(split(text, name), value);
  return text;
}

} // namespace

Expected<SpectrogramSizes> SpectrogramSizes::read(const io::Fields &config) {
  SpectrogramSizes sizes{.rate = config.integer("sampling_rate").value_or(16000),
                         .window = config.integer("n_fft").value_or(400),
                         .hop = config.integer("hop_length").value_or(160),
                         .bands = config.integer("feature_size").value_or(80)};
  int64_t seconds = config.integer("chunk_length").value_or(30);
  auto within = [](int64_t value, int64_t most) { return value >= 1 && value <= most; };
  if (!within(sizes.rate, 192000) || !within(sizes.window / 2, 2048) ||
      !within(sizes.hop, sizes.window) || !within(sizes.bands, 1024) || !within(seconds, 600) ||
      seconds * sizes.rate < 2 * sizes.window)
    return io::failure("the sizes of its spectrogram are out of range");
  sizes.frames = seconds * sizes.rate / sizes.hop;
  return sizes;
}

Expected<LogMel> LogMel::compile(const SpectrogramSizes &sizes, const MlcOptions *options,
                                 int32_t threads) {
  MlcOptions *own = nullptr;
  if (Error error = check(mlcOptionsCreate(&own)))
    return error;
  Options owner(own);
  mlcOptionsSetThreads(own, threads);
  mlcOptionsSetCache(own, mlcOptionsUsesCache(options));
  std::string text = writeProgram(sizes);
  MlcModel *model = nullptr;
  if (Error error =
          check(mlcModelLoadFromMemory(text.data(), text.size(), "log_mel.mlir", own, &model)))
    return error;
  LogMel result;
  result.sizes = sizes;
  result.model.reset(model);
  if (Error error = Caller::create(model).moveInto(result.caller))
    return error;
  return result;
}

Expected<std::vector<float>> LogMel::compute(ArrayRef<float> samples) {
  int64_t length = std::max(std::ssize(samples), sizes.frames * sizes.hop);
  int64_t frames = length / sizes.hop;
  std::vector<float> bands(frames * sizes.bands, silence);
  Expected<io::Tensor> block = io::Tensor::create(io::f32Type, samplesPerCall(sizes));
  if (!block)
    return block.takeError();
  for (int64_t frame = 0; frame < frames; frame += framesPerCall) {
    // A window is centred on its frame, and the sound is mirrored at its ends.
    int64_t at = frame * sizes.hop - sizes.window / 2;
    if (at >= std::ssize(samples))
      break;
    for (float &sample : block->elements<float>()) {
      int64_t index = at < length ? std::abs(at) : 2 * (length - 1) - at;
      sample = index >= 0 && index < std::ssize(samples) ? samples[index] : 0;
      ++at;
    }
    if (Error error = caller.call([&](const MlcTensorInfo &) { return *block; }))
      return error;
    Expected<ArrayRef<float>> result = caller.floats(0);
    if (!result)
      return result.takeError();
    copy(result->take_front((frames - frame) * sizes.bands), &bands[frame * sizes.bands]);
  }
  float least = *max_element(bands) - dynamicRange;
  for (float &band : bands)
    band = (std::max(band, least) + 4) / 4;
  return bands;
}

} // namespace mlc::tasks
