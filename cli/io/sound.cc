#include "cli/io/sound.h"

#include "cli/io/error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"

#include <samplerate.h>
#include <sndfile.h>

#include <numeric>

using namespace llvm;

namespace mlc::io {
namespace {

constexpr int64_t maxSamples = int64_t{1} << 31;

struct Recording {
  std::vector<float> samples;
  int rate = 0;
};

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

SoundFile open(StringRef path, SF_INFO &info) {
  return {sf_open(path.str().c_str(), SFM_READ, &info), sf_close};
}

// Opens the file anew, since a seek that fails can leave a decoder unusable.
bool hasSampleAt(StringRef path, int64_t position) {
  SF_INFO info{};
  SoundFile file = open(path, info);
  std::vector<float> channels(info.channels);
  return file && sf_seek(file.get(), position, SEEK_SET) == position &&
         sf_readf_float(file.get(), channels.data(), 1) == 1;
}

// Refuses what would be past the limit as it is, or at `wantedRate` unless that is 0.
Expected<Recording> decode(StringRef path, int wantedRate) {
  SF_INFO info{};
  SoundFile file = open(path, info);
  if (!file)
    return failure("cannot read it as sound: {0}", sf_strerror(nullptr));
  if (wantedRate != 0 && !src_is_valid_ratio(static_cast<double>(wantedRate) / info.samplerate))
    return failure("cannot resample from {0} Hz to {1} Hz", info.samplerate, wantedRate);
  int highestRate = std::max(info.samplerate, wantedRate);
  int64_t limit = maxSamples * info.samplerate / highestRate;
  auto tooLong = [&] {
    return failure("the recording has more than {0} samples at {1} Hz", maxSamples, highestRate);
  };
  // The length in the header is not trusted: a recorder that writes to a pipe cannot fill it in.
  if (info.frames > limit && sys::fs::is_regular_file(path) && hasSampleAt(path, limit))
    return tooLong();

  constexpr int64_t blockLength = 4096;
  Recording recording{.rate = info.samplerate};
  std::vector<float> block(blockLength * info.channels);
  while (sf_count_t length = sf_readf_float(file.get(), block.data(), blockLength)) {
    if (std::ssize(recording.samples) + length > limit)
      return tooLong();
    for (sf_count_t index = 0; index < length; ++index) {
      const float *channels = &block[index * info.channels];
      recording.samples.push_back(std::accumulate(channels, channels + info.channels, 0.0F) /
                                  static_cast<float>(info.channels));
    }
  }
  if (sf_error(file.get()))
    return failure("the recording is damaged: {0}", sf_strerror(file.get()));
  if (recording.samples.empty())
    return failure("the recording has no samples");
  return recording;
}

// Gives a sample for each instant of the new rate that lies within the recording.
Error resample(Recording &recording, int rate) {
  std::vector<float> samples(divideCeil(recording.samples.size() * rate, recording.rate));
  // libsamplerate stops up to one of its steps short of the input's end.
  recording.samples.resize(recording.samples.size() + 2 * divideCeil(recording.rate, rate));
  SRC_DATA job{.data_in = recording.samples.data(),
               .data_out = samples.data(),
               .input_frames = static_cast<long>(recording.samples.size()),
               .output_frames = static_cast<long>(samples.size()),
               .src_ratio = static_cast<double>(rate) / recording.rate};
  if (int error = src_simple(&job, SRC_SINC_MEDIUM_QUALITY, 1))
    return failure("cannot resample: {0}", src_strerror(error));
  recording = {std::move(samples), rate};
  return Error::success();
}

} // namespace

Expected<Tensor> readSound(StringRef path, const TensorSpec &wanted, const ReadOptions &options) {
  if (!isFloat(wanted.type) || wanted.shape.empty())
    return failure("sound does not fit {0}, which needs floats along its last axis",
                   describe(wanted.shape, wanted.type));
  if (std::min(options.frame, options.frameContext) < 0 ||
      std::max(options.frame, options.frameContext) > maxSamples)
    return failure("a frame and its context take 0 to {0} samples each", maxSamples);
  Expected<Recording> recording = decode(path, options.sampleRate);
  if (!recording)
    return recording.takeError();
  if (options.sampleRate != 0 && options.sampleRate != recording->rate)
    if (Error error = resample(*recording, options.sampleRate))
      return error;

  ArrayRef<float> samples = recording->samples;
  auto length = static_cast<int64_t>(samples.size());
  int64_t frame = options.frame > 0 ? options.frame : length;
  int64_t width = options.frameContext + frame;
  if (options.frame == 0 && wanted.shape.back() >= 0 && wanted.shape.back() != width)
    return failure("its {0} samples do not fit {1}; cut them with --frame", length,
                   describe(wanted.shape, wanted.type));
  int64_t frames = divideCeilSigned(length, frame);
  std::vector<int64_t> shape(wanted.shape.size() + 1, 1);
  shape.front() = frames;
  shape.back() = width;
  Expected<Tensor> result = Tensor::create(f32Type, shape);
  if (!result)
    return result;
  for (int64_t index = 0; index < frames; ++index) {
    int64_t start = index * frame - options.frameContext;
    int64_t first = std::max<int64_t>(start, 0);
    copy(samples.slice(first, std::min(start + width, length) - first),
         &result->elements<float>()[index * width + first - start]);
  }
  return (options.frame > 0 ? *result : result->slice(0)).convertTo(wanted.type);
}

} // namespace mlc::io
