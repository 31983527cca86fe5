#include "tasks/media/sound.h"

#include "io/error.h"
#include "tasks/support/failure.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MathExtras.h"

#include <samplerate.h>
#include <sndfile.h>

#include <deque>
#include <numeric>

using namespace llvm;

namespace mlc::tasks {
namespace {

constexpr int64_t maxSamples = int64_t{1} << 31;

using SoundFile = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

using Opener = function_ref<SoundFile(SF_INFO &)>;

// A file's bytes, as libsndfile reads them.
struct Cursor {
  static Cursor &of(void *user) { return *static_cast<Cursor *>(user); }

  SoundFile open(SF_INFO &info) {
    SF_VIRTUAL_IO functions = {
        .get_filelen = [](void *user) -> sf_count_t { return std::ssize(of(user).bytes); },
        .seek = [](sf_count_t offset, int from, void *user) { return of(user).seek(offset, from); },
        .read = [](void *to, sf_count_t count, void *user) { return of(user).read(to, count); },
        .tell = [](void *user) { return of(user).position; }};
    return {sf_open_virtual(&functions, SFM_READ, &info, this), sf_close};
  }

  sf_count_t seek(sf_count_t offset, int from) {
    sf_count_t base = from == SEEK_SET ? 0 : from == SEEK_CUR ? position : std::ssize(bytes);
    sf_count_t wanted = 0;
    return AddOverflow(base, offset, wanted) || wanted < 0 ? -1 : position = wanted;
  }

  sf_count_t read(void *to, sf_count_t count) {
    StringRef part = bytes.substr(position, std::max<sf_count_t>(count, 0));
    copy(part, static_cast<char *>(to));
    position += std::ssize(part);
    return std::ssize(part);
  }

  StringRef bytes;
  sf_count_t position = 0;
};

// Opens the file anew, since a seek that fails can leave a decoder unusable.
bool hasSampleAt(Opener open, int64_t position) {
  SF_INFO info{};
  SoundFile file = open(info);
  std::vector<float> channels(info.channels);
  return file && sf_seek(file.get(), position, SEEK_SET) == position &&
         sf_readf_float(file.get(), channels.data(), 1) == 1;
}

constexpr int64_t blockLength = 4096;

// The mean of a file's channels, a block at a time.
struct MonoReader {
  // Empty at the end of the file, and past the limit.
  MutableArrayRef<float> next() {
    sf_count_t length = count > limit ? 0 : sf_readf_float(file, block.data(), blockLength);
    for (sf_count_t index = 0; index < length; ++index) {
      const float *own = &block[index * channels];
      block[index] = std::accumulate(own, own + channels, 0.0F) / static_cast<float>(channels);
    }
    count += length;
    return MutableArrayRef(block).take_front(length);
  }

  SNDFILE *file;
  int channels;
  int64_t limit;
  int64_t count = 0;
  std::vector<float> block = std::vector<float>(blockLength * channels);
};

std::vector<float> readWhole(MonoReader &reader) {
  std::vector<float> samples;
  for (ArrayRef<float> block; !(block = reader.next()).empty();)
    append_range(samples, block);
  return samples;
}

// Gives a sample for each instant of the new rate that lies within the recording.
Expected<std::vector<float>> readResampled(MonoReader &reader, int from, int to) {
  // libsamplerate stops short of its input's end, so silence follows without end.
  struct Source {
    MonoReader &reader;
    bool hasEnded = false;
    float silence[64] = {};
  } source{reader};
  auto supply = [](void *user, float **data) -> long {
    Source &source = *static_cast<Source *>(user);
    MutableArrayRef<float> block =
        source.hasEnded ? MutableArrayRef<float>() : source.reader.next();
    source.hasEnded = block.empty();
    block = source.hasEnded ? MutableArrayRef(source.silence) : block;
    *data = block.data();
    return std::ssize(block);
  };
  int error = 0;
  std::unique_ptr<SRC_STATE, decltype(&src_delete)> state(
      src_callback_new(supply, SRC_SINC_MEDIUM_QUALITY, 1, &error, &source), src_delete);
  std::vector<float> samples;
  auto countWanted = [&] { return divideCeilSigned(reader.count * to, int64_t{from}); };
  while (!error && (!source.hasEnded || std::ssize(samples) < countWanted())) {
    samples.resize(samples.size() + blockLength);
    src_callback_read(state.get(), static_cast<double>(to) / from, blockLength,
                      &samples[samples.size() - blockLength]);
    error = src_error(state.get());
  }
  if (error)
    return io::failure("cannot resample: {0}", src_strerror(error));
  samples.resize(countWanted());
  return samples;
}

Expected<std::vector<float>> read(Opener open, bool opensAgain, int wantedRate, int64_t maxWanted) {
  SF_INFO info{};
  SoundFile file = open(info);
  if (!file)
    return io::failure("cannot read it as sound: {0}", sf_strerror(nullptr));
  if (wantedRate != 0 && !src_is_valid_ratio(static_cast<double>(wantedRate) / info.samplerate))
    return io::failure("cannot resample from {0} Hz to {1} Hz", info.samplerate, wantedRate);
  int64_t limit = std::min(maxSamples, std::min(maxSamples, maxWanted) * info.samplerate /
                                           (wantedRate == 0 ? info.samplerate : wantedRate));
  auto tooLong = [&] {
    return fail(MLC_TOO_LONG,
                formatv("the recording is longer than {0} s", limit / info.samplerate));
  };
  // The length in the header is not trusted: a recorder that writes to a pipe cannot fill it in.
  if (info.frames > limit && opensAgain && hasSampleAt(open, limit))
    return tooLong();

  MonoReader reader{file.get(), info.channels, limit};
  Expected<std::vector<float>> samples = wantedRate == 0 || wantedRate == info.samplerate
                                             ? readWhole(reader)
                                             : readResampled(reader, info.samplerate, wantedRate);
  if (!samples)
    return samples;
  if (reader.count > limit)
    return tooLong();
  if (sf_error(file.get()))
    return io::failure("the recording is damaged: {0}", sf_strerror(file.get()));
  if (samples->empty())
    return io::failure("the recording has no samples");
  return samples;
}

} // namespace

Expected<std::vector<float>> readRecording(StringRef path, int wantedRate) {
  auto open = [&](SF_INFO &info) {
    return SoundFile(sf_open(path.str().c_str(), SFM_READ, &info), sf_close);
  };
  return read(open, sys::fs::is_regular_file(path), wantedRate, maxSamples);
}

Expected<std::vector<float>> decodeRecording(StringRef bytes, int wantedRate, int64_t maxWanted) {
  std::deque<Cursor> cursors;
  return read([&](SF_INFO &info) { return cursors.emplace_back(bytes).open(info); },
              /*opensAgain=*/true, wantedRate, maxWanted);
}

} // namespace mlc::tasks
