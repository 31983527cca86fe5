#include "compiler/quantize/weights.h"

#include "compiler/constants/constants.h"
#include "compiler/target/machine.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace mlc {

// A task reads about this much of a weight and then lets go of it, so that a large one is never
// resident beside all of its narrow twin.
constexpr int64_t taskBytes = 4 << 20;

ArrayRef<char> WeightNarrower::toBf16(ArrayRef<char> source) {
  ArrayRef<char> &result = rounded[{source.data(), source.size()}];
  if (!result.empty())
    return result;
  MutableArrayRef<char> bytes = allocateConstantBytes(context, source.size() / 2);
  for (size_t offset = 0; offset < source.size(); offset += taskBytes)
    tasks.emplace_back(
        [from = source.drop_front(offset).take_front(taskBytes), to = &bytes[offset / 2]] {
          roundToBf16(from.data(), {reinterpret_cast<uint16_t *>(to), from.size() / floatBytes});
          releaseMappedPages(from);
        });
  return result = bytes;
}

WeightNarrower::Quantized WeightNarrower::toInt8(ArrayRef<char> source,
                                                 const std::vector<WeightDim> &dims) {
  Quantized &result = quantized[{source.data(), dims}];
  if (!result.codes.empty())
    return result;
  int64_t elements = std::ssize(source) / floatBytes, channels = 1;
  for (const WeightDim &dim : dims)
    channels *= dim.isChannel ? dim.size : 1;
  MutableArrayRef<char> codes = allocateConstantBytes(context, elements);
  MutableArrayRef<char> scales = allocateConstantBytes(context, channels * sizeof(float));
  MutableArrayRef<char> sums = allocateConstantBytes(context, channels * sizeof(int32_t));

  // A task takes whole channels, so only a weight whose first dimension is one can be cut.
  int64_t slices = dims.front().size, sliceElements = elements / slices;
  int64_t slicesPerTask = dims.front().isChannel
                              ? llvm::divideCeilSigned(taskBytes, sliceElements * floatBytes)
                              : slices;
  for (int64_t first = 0; first < slices; first += slicesPerTask) {
    std::vector<WeightDim> part = dims;
    part.front().size = std::min(slicesPerTask, slices - first);
    int64_t element = first * sliceElements, channel = first * channels / slices;
    ArrayRef<char> from =
        source.slice(element * floatBytes, part.front().size * sliceElements * floatBytes);
    tasks.emplace_back([=] {
      ChannelScales found =
          quantizeChannels(from.data(), part, reinterpret_cast<int8_t *>(&codes[element]));
      llvm::copy(found.scales, reinterpret_cast<float *>(scales.data()) + channel);
      llvm::copy(found.sums, reinterpret_cast<int32_t *>(sums.data()) + channel);
      releaseMappedPages(from);
    });
  }
  return result = {codes, scales, sums};
}

void WeightNarrower::finish() {
  parallelForEach(context, tasks, [](const std::function<void()> &task) { task(); });
  tasks.clear();
}

} // namespace mlc
