#include "cli/io/sound.h"

#include "cli/task_results.h"
#include "io/error.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <sndfile.h>
#include <sys/mman.h>
#include <unistd.h>

using namespace llvm;

namespace mlc::io {

static constexpr int64_t maxSamples = int64_t{1} << 31;

Expected<Tensor> readSound(StringRef path, const TensorSpec &wanted, const ReadOptions &options) {
  if (!isFloat(wanted.type) || wanted.shape.empty())
    return failure("sound does not fit {0}, which needs floats along its last axis",
                   describe(wanted.shape, wanted.type));
  if (std::min(options.frame, options.frameContext) < 0 ||
      std::max(options.frame, options.frameContext) > maxSamples)
    return failure("a frame and its context take 0 to {0} samples each", maxSamples);
  Expected<Tensor> recording = cli::takeTensor([&](DLTensor **result) {
    return mlcSoundRead(path.str().c_str(), options.sampleRate, result);
  });
  if (!recording)
    return recording;

  ArrayRef<float> samples = recording->elements<float>();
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

// As samples x channels.
static Expected<Tensor> interleave(const Tensor &sound) {
  SmallVector<int64_t> shape(sound.shape());
  erase(shape, 1);
  if (!isFloat(sound.type()) || shape.size() > 2 || (shape.size() == 2 && !is_contained(shape, 2)))
    return failure("{0} is not sound, which is floats along one axis, or along two for stereo",
                   sound.describe());
  Expected<Tensor> floats = sound.convertTo(f32Type);
  if (!floats)
    return floats;
  if (shape.size() < 2 || shape[1] == 2)
    return floats->reshaped(shape.size() < 2 ? SmallVector<int64_t>{sound.elementCount(), 1}
                                             : shape);
  int64_t sizes[] = {shape[1], 2}, strides[] = {1, shape[1]};
  return Tensor::copyOf(
      {.data = floats->data(), .ndim = 2, .dtype = f32Type, .shape = sizes, .strides = strides});
}

Error writeWav(raw_ostream &out, const Tensor &sound, int rate) {
  constexpr int64_t maxBytes = UINT32_MAX - 1024;
  Expected<Tensor> frames = interleave(sound);
  if (!frames)
    return frames.takeError();
  if (frames->byteSize() > maxBytes)
    return failure("a .wav file holds under 4 GB");
  // libsndfile goes back to finish the header, which a pipe would not allow.
  int descriptor = memfd_create("sound", MFD_CLOEXEC);
  scope_exit release([&] { close(descriptor); });
  SF_INFO info{.samplerate = rate,
               .channels = static_cast<int>(frames->shape()[1]),
               .format = SF_FORMAT_WAV | SF_FORMAT_FLOAT};
  SNDFILE *file = sf_open_fd(descriptor, SFM_WRITE, &info, /*close_desc=*/0);
  if (!file)
    return failure("{0}", sf_strerror(nullptr));
  // That chunk holds the time, so no two runs would write the same bytes.
  sf_command(file, SFC_SET_ADD_PEAK_CHUNK, nullptr, SF_FALSE);
  sf_count_t written = sf_writef_float(file, frames->elements<float>().data(), frames->shape()[0]);
  if (sf_close(file) != 0 || written != frames->shape()[0])
    return failure("there is no memory for the sound");
  auto bytes = MemoryBuffer::getOpenFile(descriptor, "sound", /*FileSize=*/-1,
                                         /*RequiresNullTerminator=*/false);
  if (!bytes)
    return errorCodeToError(bytes.getError());
  out << (*bytes)->getBuffer();
  return Error::success();
}

} // namespace mlc::io
